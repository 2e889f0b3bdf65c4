//! Failures that a test asks for, and hooks around requests.

use serde_json::json;

use super::http::Reply;
use super::limits;
use crate::clock::Time;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Answer with this status and do nothing.
    Status(u16),
    /// Answer with this status and message, and do nothing.
    Message(u16, &'static str),
    /// Answer 403 or 429 with `Retry-After`, and do nothing.
    SecondaryLimit { status: u16, seconds: u64 },
    /// Answer 403 with no requests remaining for this long, and do nothing.
    PrimaryLimit { seconds: u64 },
    /// Answer `[]`, as a look-up that lags does.
    EmptyList,
    /// Break the connection and do nothing.
    Disconnect,
    /// Do what was asked, then break the connection.
    ReplyLost,
    /// Do what was asked, then answer with this status.
    StatusAfter(u16),
}

impl Failure {
    pub(super) fn lets_through(self) -> bool {
        matches!(self, Self::ReplyLost | Self::StatusAfter(_))
    }

    pub(super) fn reply(self, now: Time) -> Option<Reply> {
        Some(match self {
            Self::Disconnect | Self::ReplyLost => return None,
            Self::Message(status, message) => Refusal::new(status, message).into(),
            Self::EmptyList => Reply::json(200, &json!([])),
            Self::SecondaryLimit { status, seconds } => limits::secondary(status, seconds).into(),
            Self::PrimaryLimit { seconds } => limits::exhausted(now, seconds),
            // These come from GitHub's proxies, which do not speak JSON.
            Self::Status(status @ 502..) | Self::StatusAfter(status @ 502..) => {
                Reply::bytes(status, "text/html", b"<html><h1>Unicorn!</h1></html>".to_vec())
            }
            Self::Status(status) | Self::StatusAfter(status) => {
                let status_code = axum::http::StatusCode::from_u16(status).ok();
                let reason = status_code.and_then(|code| code.canonical_reason());
                Refusal::new(status, reason.unwrap_or_default()).into()
            }
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    /// The next so many matching requests.
    Times(u32),
    /// This share of them, drawn from the seed.
    Rate(f64),
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

pub type Hook = Box<dyn FnOnce() + Send>;

pub type Interceptor = Box<dyn FnMut(&str) -> Option<Failure> + Send>;

pub struct Faults {
    pub failures: Vec<(String, Failure, When)>,
    pub hooks: Vec<(Moment, String, Hook)>,
    pub random: fastrand::Rng,
}

impl Default for Faults {
    fn default() -> Self {
        Self { failures: Vec::new(), hooks: Vec::new(), random: fastrand::Rng::with_seed(0) }
    }
}

impl Faults {
    /// The first failure that is due for this request.
    pub fn draw(&mut self, line: &str) -> Option<Failure> {
        let mut matching = self.failures.iter_mut().filter(|(pattern, ..)| matches(pattern, line));
        matching.find_map(|(_, failure, when)| {
            let due = match when {
                When::Times(0) => false,
                When::Times(left) => {
                    *left -= 1;
                    true
                }
                When::Rate(rate) => self.random.f64() < *rate,
                When::Always => true,
            };
            due.then_some(*failure)
        })
    }

    pub fn take_hooks(&mut self, now: Moment, line: &str) -> Vec<Hook> {
        let due =
            self.hooks.extract_if(.., |(at, pattern, _)| *at == now && matches(pattern, line));
        due.map(|(.., hook)| hook).collect()
    }
}

/// `*` stands for any text, slashes included.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|skip| rest.get(skip..)).any(|rest| matches(pattern, rest))
    })
}
