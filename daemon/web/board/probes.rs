//! The routes for supervisors and for Prometheus.

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use super::{Shared, failure};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// These tell nothing of any repository, so they need no password.
pub fn open_routes() -> Router<Shared> {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready))
}

pub fn guarded_routes() -> Router<Shared> {
    Router::new().route("/metrics", get(metrics))
}

/// GitHub's state is no part of it: while GitHub is down, deliveries must still be let in.
async fn ready(State(shared): State<Shared>) -> (StatusCode, &'static str) {
    match shared.look(|_, view| view.frame().and(view.devices()).map(drop)).await {
        Ok(()) => (StatusCode::OK, "ready\n"),
        Err(error) => {
            tracing::error!("not ready: {error:#}");
            (StatusCode::SERVICE_UNAVAILABLE, "a database cannot be read; the log says why\n")
        }
    }
}

async fn metrics(State(shared): State<Shared>) -> Response {
    let scrape = shared.look(|site, view| {
        let (mut registry, mut text) = (Registry::with_prefix("stablehand"), String::new());
        site.metrics.register(&mut registry);
        view.register_gauges(&mut registry)?;
        encode(&mut text, &registry)?;
        Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
    });
    scrape.await.unwrap_or_else(failure)
}
