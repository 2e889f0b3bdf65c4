//! What GitHub's refusals mean.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::clock::Time;

/// GitHub's advice when it limits a client and names no time.
const UNNAMED_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limits allow no more calls until {until}")]
    RateLimited { until: Time },
    #[error("{call} needs a permission that the GitHub App lacks: {permission}")]
    MissingPermission { call: String, permission: String },
    #[error("{call}: GitHub answered {status}: {message}")]
    Refused { call: String, status: StatusCode, message: String },
    /// A write that ends like this may have happened all the same.
    #[error("{call}: {cause}")]
    Unavailable { call: String, cause: String },
    #[error("{call} would write to GitHub, which shadow mode forbids")]
    Shadow { call: String },
}

impl Error {
    pub(super) fn from_answer(
        call: String,
        status: StatusCode,
        headers: &HeaderMap,
        message: String,
        now: Time,
    ) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if matches!(status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
            let told = header("retry-after")
                .and_then(|seconds| seconds.parse::<u32>().ok())
                .map(|seconds| now + Duration::from_secs(seconds.into()));
            let reset = header("x-ratelimit-reset")
                .filter(|_| header("x-ratelimit-remaining") == Some("0"))
                .and_then(|seconds| Time::from_timestamp_secs(seconds.parse().ok()?));
            let unnamed = (status == StatusCode::TOO_MANY_REQUESTS
                || message.contains("rate limit"))
            .then(|| now + UNNAMED_WAIT);
            if let Some(until) = told.or(reset).or(unnamed) {
                return Self::RateLimited { until: until.max(now + Duration::from_secs(1)) };
            }
        }
        if status == StatusCode::FORBIDDEN && message.contains("not accessible by integration") {
            let permission = header("x-accepted-github-permissions")
                .map_or_else(|| "GitHub did not name it".into(), |sets| sets.replace(';', " or"));
            return Self::MissingPermission { call, permission };
        }
        if status.is_client_error() {
            Self::Refused { call, status, message }
        } else {
            Self::Unavailable { call, cause: format!("GitHub answered {status}: {message}") }
        }
    }

    pub(super) fn unavailable(call: &str, cause: impl Into<String>) -> Self {
        Self::Unavailable { call: call.to_owned(), cause: cause.into() }
    }

    /// Whether it is not in this repository: it never was, was deleted or was transferred.
    pub fn is_not_found(&self) -> bool {
        use StatusCode as Code;
        matches!(
            self,
            Self::Refused { status: Code::NOT_FOUND | Code::GONE | Code::MOVED_PERMANENTLY, .. }
        )
    }

    pub(super) fn needs_upgrade(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::FORBIDDEN, message, .. }
            if message.starts_with("Upgrade to GitHub"))
    }

    /// Whether a merge that was refused like this may go through in a moment. GitHub works out
    /// mergeability in the background, and says no until it has.
    pub(crate) fn is_transient_for_merging(&self) -> bool {
        const SIGNS: [&str; 4] =
            ["try the merge again", "try again", "already in progress", "is not mergeable"];
        let Self::Refused { status, message, .. } = self else { return false };
        match status.as_u16() {
            405 => SIGNS.iter().any(|sign| message.to_lowercase().contains(sign)),
            // The head has moved, or GitHub is throttling: the request itself is always valid.
            409 | 422 => true,
            _ => false,
        }
    }

    /// GitHub's reason, when it understood the call and will not do it as things stand.
    pub fn objection(&self) -> Option<&str> {
        match self {
            Self::Refused { status, message, .. } if *status != StatusCode::UNAUTHORIZED => {
                Some(message)
            }
            _ => None,
        }
    }
}

/// An error's message with its details, which is where a 422 gives its reason.
pub(super) fn message_of(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let details =
        body["errors"].as_array().into_iter().flatten().map(|detail| {
            detail["message"].as_str().map_or_else(|| detail.to_string(), str::to_owned)
        });
    let headline = body["message"].as_str().unwrap_or("no reason given").to_owned();
    std::iter::once(headline).chain(details).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, headers: &[(&'static str, &str)], message: &str) -> Error {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let status = StatusCode::from_u16(status).unwrap();
        let now = Time::from_timestamp_secs(1000).unwrap();
        Error::from_answer("GET /x".into(), status, &headers.collect(), message.into(), now)
    }

    #[test]
    fn a_limit_ends_when_github_says_or_after_a_minute() {
        let until = |error| match error {
            Error::RateLimited { until } => until.timestamp(),
            other => panic!("{other}"),
        };
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "4000")];
        let unspent = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "4000")];
        assert_eq!(until(answer(403, &[("retry-after", "7"), spent[0], spent[1]], "")), 1007);
        assert_eq!(until(answer(403, &spent, "")), 4000);
        assert_eq!(until(answer(403, &unspent, "You have exceeded a secondary rate limit")), 1060);
        assert_eq!(until(answer(429, &[], "")), 1060);
    }

    #[test]
    fn a_race_in_merging_is_told_from_a_rule() {
        for (status, message, expected) in [
            (405, "Base branch was modified. Review and try the merge again.", true),
            (405, "Merge already in progress", true),
            (405, "Pull Request is not mergeable", true),
            (409, "Head branch was modified. Review and try the merge again.", true),
            (422, "Validation Failed", true),
            (405, "Required status check \"CI\" is expected.", false),
            (405, "Squash merges are not allowed on this repository.", false),
            (403, "Forbidden", false),
        ] {
            assert_eq!(
                answer(status, &[], message).is_transient_for_merging(),
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn a_missing_permission_is_named() {
        let accepted = [("x-accepted-github-permissions", "issues=write; pull_requests=write")];
        let error = answer(403, &accepted, "Resource not accessible by integration");
        assert!(error.to_string().ends_with("issues=write or pull_requests=write"), "{error}");
    }
}
