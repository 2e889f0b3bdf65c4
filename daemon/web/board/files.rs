//! What is not a page: the style sheet, the script, the icon and jobs' logs.

use std::fs::File;
use std::io::{self, Read};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{Stream, stream};
use serde_json::json;
use stablehand_verify::verdict::LogRef;

use super::{Shared, failure};

const CHUNK: u64 = 64 << 10;
const ASSETS: [(&str, &str); 3] = [
    ("board.css", "text/css; charset=utf-8"),
    ("board.js", "text/javascript; charset=utf-8"),
    ("icon.svg", "image/svg+xml"),
];

/// No account on GitHub is called `-`, so these hide no repository.
pub fn routes() -> Router<Shared> {
    let mut router = Router::new().route("/-/logs/{job}/{name}", get(log));
    for (name, kind) in ASSETS {
        let asset = move |State(shared): State<Shared>| async move {
            let text = shared.site.templates.render(&format!("board/{name}"), &json!({}));
            text.map(|text| ([(header::CONTENT_TYPE, kind)], text)).map_err(failure)
        };
        router = router.route(&format!("/-/{name}"), get(asset));
    }
    router
}

async fn log(State(shared): State<Shared>, Path(log): Path<LogRef>) -> Response {
    match shared.look(move |site, _| Ok(site.board.records().log(&log)?)).await {
        Ok(Some(file)) => {
            let plain = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
            (plain, Body::from_stream(chunks(file))).into_response()
        }
        Ok(None) => {
            let advice =
                "There is no such log. Logs are kept for as long as `retention.logs` says.\n";
            (StatusCode::NOT_FOUND, advice).into_response()
        }
        Err(error) => failure(error),
    }
}

/// Reads a chunk only when the last has been sent, so a long log and a slow reader cost nothing.
fn chunks(file: File) -> impl Stream<Item = io::Result<Vec<u8>>> {
    stream::try_unfold(file, |file| async {
        let read = tokio::task::spawn_blocking(|| {
            let mut chunk = Vec::new();
            (&file).take(CHUNK).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, file)))
        });
        read.await?
    })
}
