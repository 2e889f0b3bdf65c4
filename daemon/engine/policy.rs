//! Reads the policy from the default branch, and checks pull requests that change it.

use std::sync::Arc;

use serde_json::json;

use super::{Context, Fault, Result};
use crate::config::{ConfigError, POLICY_PATH, Policy};
use crate::git;
use crate::github::{Annotation, CheckContent, CheckState};
use crate::ids::Sha;
use crate::store::KnownPull;

const CHECK: &str = "stablehand/policy";
const ALERT: &str = "policy";
const LAST_GOOD: &str = "policy";

/// The default branch's policy or, while that is broken, the last good one.
pub(super) fn in_force(cx: &Context<'_>) -> Result<Arc<Policy>> {
    let tip = cx.tip(&cx.repository.default_branch);
    if let Some((_, policy)) = cx.memo(|memo| memo.policy.clone()).filter(|(read, _)| *read == tip)
    {
        return Ok(policy);
    }
    let file = tip.map(|tip| file_at(cx, tip)).transpose()?.flatten();
    let last_good: Option<String> = cx.store.mark(LAST_GOOD)?;
    let had_one = last_good.as_ref().is_some_and(|text| !text.is_empty());
    let policy = match (parse(file.as_deref(), had_one), last_good) {
        (Ok(policy), last_good) => {
            let text = String::from_utf8(file.unwrap_or_default())?;
            if last_good.as_ref() != Some(&text) {
                cx.reconsider_everything()?;
                cx.store.set_mark(LAST_GOOD, &text)?;
            }
            cx.store.hasten_failed(cx.now())?;
            cx.store.clear(ALERT)?;
            policy
        }
        (Err(error), Some(last_good)) => {
            let message = format!("{error}. The last good policy stays in force.");
            cx.store.raise(ALERT, &message, cx.now())?;
            Policy::parse(POLICY_PATH, last_good.as_bytes())?
        }
        // Guessing could refuse a request for good. Waiting loses nothing.
        (Err(error), None) => {
            return Err(Fault::Operator(format!("{error}. Requests wait for a fix.")));
        }
    };
    let policy = Arc::new(policy);
    cx.memo(|memo| memo.policy = Some((tip, policy.clone())));
    Ok(policy)
}

/// Gives an open pull request a check if it changes the policy.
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

/// A file that goes missing may be an accident, and the defaults would refuse requests for good.
fn parse(file: Option<&[u8]>, had_one: bool) -> Result<Policy, ConfigError> {
    if file.is_none() && had_one {
        let message = "the file is gone; to return to the defaults, leave an empty one";
        return Err(ConfigError::new(POLICY_PATH, message));
    }
    Policy::parse(POLICY_PATH, file.unwrap_or_default())
}

fn annotation(error: &ConfigError) -> Annotation {
    let line = error.line.and_then(|line| line.try_into().ok()).unwrap_or(1);
    Annotation::failure(POLICY_PATH, line, &error.message)
}

fn file_at(cx: &Context<'_>, commit: Sha) -> Result<Option<Vec<u8>>> {
    Ok(git::read_file(cx.git(), commit.0, POLICY_PATH)?)
}
