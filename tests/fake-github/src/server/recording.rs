//! A record of the traffic, to be checked against GitHub's published descriptions.
//!
//! When `FAKE_GITHUB_RECORD` names a folder, each process writes one file of JSON lines there. It
//! keeps one message of each shape, so that a long simulation leaves a short record.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use serde_json::{Map, Value, json};

use super::http::{Reply, Request, form_pairs};
use crate::lock;

struct Record {
    file: File,
    shapes: HashSet<u64>,
}

static RECORD: LazyLock<Option<Mutex<Record>>> = LazyLock::new(|| {
    let folder = std::path::PathBuf::from(std::env::var_os("FAKE_GITHUB_RECORD")?);
    let path = folder.join(format!("{}.jsonl", std::process::id()));
    let file = File::options().create(true).append(true).open(path);
    let file = file.expect("FAKE_GITHUB_RECORD names a writable folder");
    Some(Mutex::new(Record { file, shapes: HashSet::new() }))
});

/// `route` is the path's template, or `None` if the fake has no such route.
pub fn call(route: Option<&str>, request: &Request, body: &Value, reply: &Reply) {
    append(|| {
        let query: Map<_, _> = form_pairs(&request.query).map(|(k, v)| (k, v.into())).collect();
        json!({
            "method": request.method, "route": route, "path": request.path, "query": query,
            "request": body, "status": reply.status,
            "response": serde_json::from_slice::<Value>(&reply.body).ok(),
        })
    });
}

pub fn webhook(event: &str, payload: &Value) {
    append(|| json!({"event": event, "payload": payload}));
}

fn append(entry: impl FnOnce() -> Value) {
    let Some(record) = &*RECORD else { return };
    let entry = entry();
    // A call to a route that does not exist is told from another by its path alone.
    let route = entry["route"].as_str().or(entry["path"].as_str());
    let mut hasher = DefaultHasher::new();
    (route, entry["status"].as_u64(), shape(&entry)).hash(&mut hasher);
    let mut record = lock(record);
    if record.shapes.insert(hasher.finish()) {
        record.file.write_all(format!("{entry}\n").as_bytes()).expect("a writable record");
    }
}

/// A hash of what a schema can tell apart: keys, types, and words that may belong to an enum.
fn shape(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    std::mem::discriminant(value).hash(&mut hasher);
    match value {
        Value::String(word) if word.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_') => {
            word.hash(&mut hasher);
        }
        Value::Array(items) => {
            items.iter().map(shape).collect::<std::collections::BTreeSet<_>>().hash(&mut hasher);
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| (key, shape(value)).hash(&mut hasher));
        }
        _ => {}
    }
    hasher.finish()
}
