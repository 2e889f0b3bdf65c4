//! Sends one call at a time, paced and paged, from synchronous code.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{HeaderMap, Method, Request, header};
use http_body_util::BodyExt;
use octocrab::Octocrab;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::error::{Error, message_of};
use super::pace::{Creation, Pace, Quota};
use crate::clock::Clock;
use crate::ids::RepositoryId;
use crate::metrics::Metrics;

/// Later versions drop `merge_commit_sha`.
const API_VERSION: &str = "2022-11-28";
/// Long enough for a fetch of a large repository to finish on the token that began it.
const TOKEN_MARGIN: Duration = Duration::from_secs(600);

/// What every client of one App shares.
pub(super) struct Shared {
    pub runtime: Runtime,
    pub clock: Arc<dyn Clock>,
    pub metrics: Arc<Metrics>,
    pub shadow: bool,
}

/// The App itself, an installation, or an installation in one repository. Routes of a
/// repository's client that do not start with `/` are relative to that repository.
#[derive(Clone)]
pub struct Client {
    pub(super) shared: Arc<Shared>,
    pub(super) octocrab: Arc<Octocrab>,
    pub(super) pace: Arc<Mutex<Pace>>,
    pub(super) repository: Option<(RepositoryId, String)>,
}

/// Escapes a name for a route's path or query.
pub fn segment(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, ESCAPED).to_string()
}

impl Client {
    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        parse(route, &self.send(Method::GET, route, None)?.1)
    }

    /// Like [`Self::get`], for something that may not exist.
    pub fn find<T: DeserializeOwned>(&self, route: &str) -> Result<Option<T>, Error> {
        match self.get(route) {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>, Error> {
        self.pages(route, |body| parse(route, body))
    }

    /// Every page of a list that GitHub wraps in an object, under `field`.
    pub fn list_in<T: DeserializeOwned>(&self, route: &str, field: &str) -> Result<Vec<T>, Error> {
        self.pages(route, |body| {
            let page: Value = parse(route, body)?;
            Vec::deserialize(&page[field]).map_err(|error| unreadable(route, &error))
        })
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.write(Method::POST, route, body)
    }

    pub fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = serde_json::to_vec(body).map_err(|error| unreadable(route, &error))?;
        parse(route, &self.send(method, route, Some(("application/json", body)))?.1)
    }

    /// The installation's token, for git. `renew` replaces one that git was refused with.
    pub fn token(&self, renew: bool) -> Result<SecretString, Error> {
        self.pace().admit(self.shared.clock.now()).map_err(|until| Error::RateLimited { until })?;
        let margin = if renew { Duration::from_secs(7200) } else { TOKEN_MARGIN };
        let margin = margin.try_into().expect("a short duration");
        let token =
            self.shared.runtime.block_on(self.octocrab.installation_token_with_buffer(margin));
        token.map_err(|error| self.noted(self.failure("getting a token".into(), error)))
    }

    /// Fails if a creation would, so that the reads that lead up to one are not wasted.
    pub fn expect_room_to_create(&self) -> Result<(), Error> {
        let admitted = self.pace().admit_creation(
            Creation::Other,
            self.repository_id(),
            self.shared.clock.now(),
        );
        admitted.map_err(|until| Error::RateLimited { until })
    }

    /// Waits now, so that the next write need not.
    pub fn wait_for_turn_to_write(&self) {
        let wait = self.pace().until_next_write(self.shared.clock.now());
        self.shared.clock.sleep(wait);
    }

    /// Sends `body`, given with its content type, and returns a successful answer.
    pub fn send(
        &self,
        method: Method,
        route: &str,
        body: Option<(&str, Vec<u8>)>,
    ) -> Result<(HeaderMap, Vec<u8>), Error> {
        let route = match &self.repository {
            Some((_, name)) if !route.starts_with('/') && !route.starts_with("http") => {
                format!("/repos/{name}/{route}")
            }
            _ => route.to_owned(),
        };
        let call = format!("{method} {}", route.split('?').next().unwrap_or_default());
        self.wait_for_turn(&method, &call)?;
        let mut request = Request::builder()
            .method(&method)
            .uri(&route)
            .header(header::ACCEPT, "application/vnd.github+json")
            .header("x-github-api-version", API_VERSION);
        let (content_type, body) = body.unzip();
        if let Some(content_type) = content_type {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let request = request
            .body(body.unwrap_or_default())
            .map_err(|error| Error::Unavailable { call: call.clone(), cause: error.to_string() })?;
        let answer = self.shared.runtime.block_on(async {
            let (head, body) = self.octocrab.execute(request).await?.into_parts();
            octocrab::Result::Ok((head, body.collect().await?.to_bytes().to_vec()))
        });
        let status = answer.as_ref().ok().map(|(head, _)| head.status);
        if let Some(quota) = answer.as_ref().ok().and_then(|(head, _)| Quota::of(&head.headers)) {
            self.pace().count_call(self.repository_id(), quota);
        }
        self.shared.metrics.count_api_call(&method, status);
        tracing::debug!(call, status = status.map(|status| status.as_u16()));
        let now = self.shared.clock.now();
        Err(self.noted(match answer {
            Ok((head, body)) if head.status.is_success() => return Ok((head.headers, body)),
            Ok((head, body)) => {
                Error::from_answer(call, head.status, &head.headers, message_of(&body), now)
            }
            Err(error) => self.failure(call, error),
        }))
    }

    fn wait_for_turn(&self, method: &Method, call: &str) -> Result<(), Error> {
        let limited = |until| Error::RateLimited { until };
        let now = self.shared.clock.now();
        let mut pace = self.pace();
        pace.admit_call(self.repository_id(), now).map_err(limited)?;
        let is_read = method == Method::GET;
        if self.shared.shadow && !is_read {
            return Err(Error::Shadow { call: call.to_owned() });
        }
        if method == Method::POST {
            let kind =
                if call.ends_with("/check-runs") { Creation::Check } else { Creation::Other };
            pace.admit_creation(kind, self.repository_id(), now).map_err(limited)?;
            pace.count_creation(self.repository_id(), now);
        }
        let wait = if is_read { pace.reserve_read(now) } else { pace.reserve_write(now) };
        drop(pace);
        self.shared.clock.sleep(wait);
        Ok(())
    }

    fn pages<T>(
        &self,
        route: &str,
        read: impl Fn(&[u8]) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let joint = if route.contains('?') { '&' } else { '?' };
        let mut next = Some(format!("{route}{joint}per_page=100"));
        let mut items = Vec::new();
        while let Some(page) = next {
            let (headers, body) = self.send(Method::GET, &page, None)?;
            items.extend(read(&body)?);
            next = next_page(&headers);
        }
        Ok(items)
    }

    /// Getting a token is a call of its own inside octocrab, and fails as any other does.
    fn failure(&self, call: String, error: octocrab::Error) -> Error {
        match error {
            octocrab::Error::GitHub { source, .. } => {
                let headers = source.headers.unwrap_or_default();
                let call = format!("{call} (signing in as the App)");
                let now = self.shared.clock.now();
                match Error::from_answer(call, source.status_code, &headers, source.message, now) {
                    // Callers must not take this for an answer about what they asked.
                    Error::Refused { call, status, message } => {
                        Error::Unavailable { call, cause: format!("{status}: {message}") }
                    }
                    other => other,
                }
            }
            other => {
                let root = anyhow::Chain::new(&other).next_back().map(ToString::to_string);
                Error::Unavailable { call, cause: root.unwrap_or_default() }
            }
        }
    }

    fn noted(&self, error: Error) -> Error {
        if let Error::RateLimited { until } = error {
            self.pace().limit(until);
        }
        error
    }

    fn repository_id(&self) -> Option<RepositoryId> {
        self.repository.as_ref().map(|(id, _)| *id)
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn next_page(headers: &HeaderMap) -> Option<String> {
    let links = headers.get(header::LINK)?.to_str().ok()?;
    let (before, _) = links.split_once(r#">; rel="next""#)?;
    Some(before.rsplit_once('<')?.1.to_owned())
}

fn parse<T: DeserializeOwned>(route: &str, body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| unreadable(route, &error))
}

fn unreadable(route: &str, error: &serde_json::Error) -> Error {
    Error::Unavailable { call: route.to_owned(), cause: format!("unexpected JSON: {error}") }
}
