//! The listener that GitHub reaches: verify, store, answer.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{mpsc, oneshot};

use crate::config::read_secret;
use crate::engine::Daemon;
use crate::github::webhook::{BODY_LIMIT, is_signed};
use crate::store::{Delivery, Store};

pub const ROUTE: &str = "/webhook";
/// Deliveries that arrive while the disk syncs share the next transaction.
const BATCH: usize = 256;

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
    Ok(Router::new()
        .route(ROUTE, post(receive))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .with_state(inbox))
}

async fn receive(
    State(inbox): State<Arc<Inbox>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let (status, outcome, answer) = accept(&inbox, &headers, body).await;
    inbox.daemon.metrics.count_delivery(outcome);
    (status, answer)
}

async fn accept(
    inbox: &Inbox,
    headers: &HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str, &'static str) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let signature = header("x-hub-signature-256").unwrap_or_default();
    if !is_signed(inbox.secret.expose_secret().as_bytes(), &body, signature) {
        return (
            StatusCode::UNAUTHORIZED,
            "unsigned",
            "X-Hub-Signature-256 does not match the webhook secret\n",
        );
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
