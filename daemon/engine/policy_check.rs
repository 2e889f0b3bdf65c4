//! Gives a pull request that changes the policy a check.

use serde_json::json;

use crate::config::{ConfigError, POLICY_PATH};
use crate::github::{Annotation, CheckContent, CheckState};
use crate::ids::Sha;
use crate::store::KnownPull;
use crate::task::policy::{file_at, parse};
use crate::task::{Context, Result};

const CHECK: &str = "stablehand/policy";

pub(super) fn check(cx: &Context<'_>, pull: &KnownPull) -> Result<()> {
    let Some(tip) = cx.tip(&pull.base) else { return Ok(()) };
    cx.fetch_commits_of(pull)?;
    let Ok(fork_point) = cx.git().merge_base(tip.0, pull.head.0) else { return Ok(()) };
    let proposed = file_at(cx, pull.head)?;
    let earlier = file_at(cx, Sha(fork_point))?;
    if proposed == earlier {
        return Ok(());
    }
    let error = parse(proposed.as_deref(), earlier.is_some_and(|text| !text.is_empty())).err();
    let values = json!({ "path": POLICY_PATH, "error": error.as_ref().map(ToString::to_string) });
    let summary = cx.render("policy/check.md", &values)?;
    let content = match error {
        None => CheckContent::new(CheckState::Success, "The policy is valid", summary),
        Some(error) => CheckContent {
            annotations: vec![annotation(&error)],
            ..CheckContent::new(CheckState::Failure, error.to_string(), summary)
        },
    };
    cx.show_check(CHECK, pull.head, &content)
}

fn annotation(error: &ConfigError) -> Annotation {
    let line = error.line.and_then(|line| line.try_into().ok()).unwrap_or(1);
    Annotation::failure(POLICY_PATH, line, &error.message)
}
