//! The board's listener. It only answers GET, and holds no way to write.

mod access;
mod files;
mod pages;
mod probes;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

pub use access::Access;
use access::Denial;

use crate::board::{Board, View};
use crate::clock::Clock;
use crate::metrics::Metrics;
use crate::templates::Templates;

/// However many people look, they take no more than this from the daemon's work.
const READERS: usize = 4;

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Site {
    pub board: Board,
    pub access: Access,
    pub templates: Templates,
    pub clock: Arc<dyn Clock>,
    pub metrics: Arc<Metrics>,
}

#[derive(Clone)]
struct Shared {
    site: Arc<Site>,
    readers: Arc<Semaphore>,
}

pub fn router(site: Site) -> Router {
    let shared = Shared { site: site.into(), readers: Semaphore::new(READERS).into() };
    Router::new()
        .merge(pages::routes())
        .merge(files::routes())
        .merge(probes::guarded_routes())
        .layer(from_fn_with_state(shared.clone(), admit))
        .merge(probes::open_routes())
        .layer(map_response(harden))
        .with_state(shared)
}

impl Shared {
    /// Reads the store off the threads that answer webhooks.
    async fn look<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Site, View<'_>) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (site, turn) = (self.site.clone(), self.readers.clone().acquire_owned().await?);
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            site.board.look(site.clock.now(), |view| read(&site, view))
        })
        .await?
    }
}

async fn admit(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    match shared.site.access.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(Denial::NoPassword) => {
            let ask = [(header::WWW_AUTHENTICATE, r#"Basic realm="Stablehand", charset="UTF-8""#)];
            (StatusCode::UNAUTHORIZED, ask, "Give the board's password, with any user name.\n")
                .into_response()
        }
        Err(Denial::ForeignHost) => {
            let advice = "The board answers only to localhost and to the host of `board.public_url`, \
                          unless it has a password.\n";
            (StatusCode::FORBIDDEN, advice).into_response()
        }
    }
}

async fn harden(mut response: Response) -> Response {
    response.headers_mut().extend(HEADERS.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

/// The cause goes to the log, since it may name the machine's files.
fn failure(error: anyhow::Error) -> Response {
    tracing::error!("the board cannot answer: {error:#}");
    let advice = "The board cannot answer; the daemon's log says why.\n";
    (StatusCode::INTERNAL_SERVER_ERROR, advice).into_response()
}
