//! The listener that GitHub reaches: verify, store, answer.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{mpsc, oneshot};

use crate::config::read_secret;
use crate::github::webhook::{BODY_LIMIT, is_signed};
use crate::store::{Delivery, Store};
use crate::task::Daemon;

pub const ROUTE: &str = "/webhook";
/// Deliveries that arrive while the disk syncs share the next transaction.
const BATCH: usize = 256;

/// A status, its name in the metrics, and its text.
type Answer = (StatusCode, &'static str, &'static str);

const UNSIGNED: Answer = (
    StatusCode::UNAUTHORIZED,
    "unsigned",
    "X-Hub-Signature-256 does not match the webhook secret\n",
);
const OVERSIZED: Answer =
    (StatusCode::PAYLOAD_TOO_LARGE, "oversized", "the body is over 25 MiB, or was cut short\n");

struct Inbox {
    daemon: Arc<Daemon>,
    secret: SecretString,
    queue: mpsc::Sender<(Delivery, oneshot::Sender<()>)>,
}

pub fn router(daemon: Arc<Daemon>) -> anyhow::Result<Router> {
    let secret = read_secret(&daemon.config.github.webhook_secret_file)?;
    let store = Store::open(&daemon.config.database())?;
    let (queue, mut queued) = mpsc::channel(BATCH);
    let writer = daemon.clone();
    std::thread::spawn(move || {
        let mut batch = Vec::new();
        while queued.blocking_recv_many(&mut batch, BATCH) > 0 {
            let (deliveries, waiting): (Vec<_>, Vec<oneshot::Sender<()>>) = batch.drain(..).unzip();
            match writer.receive(&store, &deliveries) {
                // A sender that has hung up has lost only its answer.
                Ok(()) => waiting.into_iter().for_each(|stored| _ = stored.send(())),
                Err(error) => tracing::error!("cannot store deliveries: {error}"),
            }
        }
    });
    let inbox = Arc::new(Inbox { daemon, secret, queue });
    Ok(Router::new().route(ROUTE, post(receive)).with_state(inbox))
}

async fn receive(
    State(inbox): State<Arc<Inbox>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let (status, outcome, answer) = accept(&inbox, &headers, body).await;
    inbox.daemon.metrics.count_delivery(outcome);
    (status, answer)
}

async fn accept(inbox: &Inbox, headers: &HeaderMap, body: Body) -> Answer {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    // What the headers give away is refused before any of the body is held in memory.
    let Some(signature) = header("x-hub-signature-256") else { return UNSIGNED };
    if body.size_hint().lower() > BODY_LIMIT as u64 {
        return OVERSIZED;
    }
    let Ok(body) = axum::body::to_bytes(body, BODY_LIMIT).await else { return OVERSIZED };
    if !is_signed(inbox.secret.expose_secret().as_bytes(), &body, signature) {
        return UNSIGNED;
    }
    let (Some(guid), Some(event)) = (header("x-github-delivery"), header("x-github-event")) else {
        return (
            StatusCode::BAD_REQUEST,
            "malformed",
            "X-GitHub-Delivery and X-GitHub-Event are required\n",
        );
    };
    let delivery = Delivery { guid: guid.into(), event: event.into(), body: body.into() };
    let (stored, confirmation) = oneshot::channel();
    if inbox.queue.send((delivery, stored)).await.is_err() || confirmation.await.is_err() {
        return (StatusCode::SERVICE_UNAVAILABLE, "unstored", "the delivery could not be stored\n");
    }
    (StatusCode::ACCEPTED, "stored", "stored\n")
}
