//! Fills `{{axis}}` in a lane's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{ *([A-Za-z_][A-Za-z0-9_-]*) *\}\}").expect("a valid pattern")
});

/// The names that the strings of `settings` ask for.
pub(super) fn names(settings: &impl Serialize) -> Result<BTreeSet<String>, String> {
    let (mut names, mut split) = (BTreeSet::new(), false);
    each_string(&mut tree(settings), &mut |text| {
        names.extend(PLACEHOLDER.captures_iter(text).map(|found| found[1].to_owned()));
        split |= text.ends_with("{{");
    });
    if split {
        return Err("a command is split at spaces, so write {{axis}} there without any".into());
    }
    Ok(names)
}

/// A name with no value is left as it is written; check with [`names`] first.
pub(super) fn fill<T: Serialize + DeserializeOwned>(
    settings: &T,
    values: &BTreeMap<String, String>,
) -> serde_json::Result<T> {
    let mut tree = tree(settings);
    each_string(&mut tree, &mut |text| {
        let value = |found: &Captures| values.get(&found[1]).cloned().unwrap_or(found[0].into());
        *text = PLACEHOLDER.replace_all(text, value).into_owned();
    });
    serde_json::from_value(tree)
}

fn tree(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).expect("settings have only string keys")
}

fn each_string(tree: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match tree {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        Value::Object(table) => table.values_mut().for_each(|item| each_string(item, visit)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
