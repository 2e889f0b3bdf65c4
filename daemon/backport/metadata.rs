//! Gives a new pull request what the policy copies from its source.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::clock::Time;
use crate::ids::Number;
use crate::records::Request;
use crate::task::{Context, Result, unless_refused};

const RULES_KEPT_FOR: Duration = Duration::from_secs(3600);

/// Copies what the policy lists, once. Each of these calls is safe to repeat.
pub fn copy(cx: &Context<'_>, request: &mut Request) -> Result<()> {
    let Some(pull) = request.work.pull.filter(|_| !request.work.furnished && !cx.is_shadow())
    else {
        return Ok(());
    };
    let policy = &cx.policy()?.backport;
    if !policy.copy.is_nothing()
        && let Some(source) = cx.github.pull(request.anchor)?
    {
        // A copied backport label would ask for a backport of the backport.
        let copied = |label: &&str| {
            policy.copy.labels.matches(label) && policy.label.branch(label).is_none()
        };
        let labels: Vec<_> =
            source.labels.iter().map(|label| &*label.name).filter(copied).collect();
        if !labels.is_empty() {
            unless_refused(cx.github.add_labels(pull, &labels))?;
        }
        if let Some(milestone) = source.milestone.as_ref().filter(|_| policy.copy.milestone) {
            unless_refused(cx.github.set_milestone(pull, milestone.number))?;
        }
        let assignees: Vec<_> =
            source.assignees.iter().flatten().map(|user| &*user.login).collect();
        if policy.copy.assignees && !assignees.is_empty() {
            unless_refused(cx.github.add_assignees(pull, &assignees))?;
        }
        if policy.copy.reviewers {
            copy_reviewers(cx, request, pull)?;
        }
    }
    if requires_signatures(cx, &request.target)? {
        warn_if_unverified(cx, request, pull)?;
    }
    request.work.furnished = true;
    Ok(cx.store.save_request(request)?)
}

fn warn_if_unverified(cx: &Context<'_>, request: &Request, pull: Number) -> Result<()> {
    let body = if cx.daemon.config.commits.signing_key_file.is_none() {
        cx.render("backport/unsigned.md", &json!({ "request": request }))?
    } else {
        let head = request.work.branch.as_ref().and_then(|branch| cx.tip(branch));
        let Some(head) = head.filter(|_| !request.work.touched) else { return Ok(()) };
        let Some(reason) = unless_refused(cx.github.why_unverified(head))?.flatten() else {
            return Ok(());
        };
        cx.render("backport/unverified.md", &json!({ "request": request, "reason": reason }))?
    };
    cx.post_once(pull, &format!("unsigned {pull}"), &body)
}

/// Those who approved the source. GitHub refuses the whole list if one of them cannot review.
fn copy_reviewers(cx: &Context<'_>, request: &Request, pull: Number) -> Result<()> {
    let reviews =
        cx.github.reviews(request.anchor)?.into_iter().filter(|review| review.state == "APPROVED");
    let approvers: BTreeSet<_> = reviews
        .filter_map(|review| review.user)
        .filter(|user| !user.is_bot())
        .map(|user| user.login)
        .collect();
    for login in approvers {
        unless_refused(cx.github.request_reviews(pull, &[&login]))?;
    }
    Ok(())
}

/// The answer is kept for a while, or a release day would ask hundreds of times.
fn requires_signatures(cx: &Context<'_>, branch: &str) -> Result<bool> {
    let mark = format!("signatures {branch}");
    let kept: Option<(bool, Time)> = cx.store.mark(&mark)?;
    if let Some((required, _)) = kept.filter(|(_, at)| cx.now() < *at + RULES_KEPT_FOR) {
        return Ok(required);
    }
    let required = unless_refused(cx.github.requires_signatures(branch))?.unwrap_or(false);
    cx.store.set_mark(&mark, &(required, cx.now()))?;
    Ok(required)
}
