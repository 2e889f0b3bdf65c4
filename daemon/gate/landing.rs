//! Merging by the daemon, where the policy asks for it.

use std::collections::BTreeMap;

use serde_json::json;

use super::backport::{Backport, Standing};
use super::plan::{self, Wanted};
use super::review::save;
use crate::backport::is_still_wanted;
use crate::commands;
use crate::engine::{Again, Context, Result, Subject};
use crate::github::Outcome;

/// Whether a release owner approved this very head, and none stands by a request for changes.
pub fn is_approved(cx: &Context<'_>, backport: &Backport) -> Result<bool> {
    let reviews = cx.github.reviews(backport.pull)?.into_iter();
    let verdicts = reviews.filter(|review| !matches!(&*review.state, "COMMENTED" | "PENDING"));
    let latest: BTreeMap<_, _> =
        verdicts.filter_map(|review| Some((review.user.clone()?.login, review))).collect();
    let mut approved = false;
    for (login, review) in latest {
        let approves = review.state == "APPROVED" && review.commit_id == Some(backport.head);
        let objects = review.state == "CHANGES_REQUESTED";
        if (approves || objects) && cx.is_release_owner(&login)? {
            if objects {
                return Ok(false);
            }
            approved = true;
        }
    }
    Ok(approved)
}

/// The checks that the gate requires, and those that a merge by the daemon does.
pub fn outside_checks(cx: &Context<'_>, wanted: &Wanted) -> Result<Vec<String>> {
    let landing = &cx.policy()?.landing;
    let for_merging = landing.checks.iter().filter(|_| landing.merge);
    Ok(wanted.plan.required_checks.iter().chain(for_merging).cloned().collect())
}

/// Judged on `backport` as given, which may be newer than the store.
pub fn is_next(cx: &Context<'_>, backport: &Backport) -> Result<bool> {
    let open = cx.store.open_backports(&backport.target)?;
    let others = open.iter().filter(|other| other.pull != backport.pull);
    Ok(plan::next_to_land(others.chain([backport])) == Some(backport.pull))
}

/// Merges the pull request if its turn has come.
pub fn land(cx: &Context<'_>, backport: &mut Backport, wanted: &Wanted) -> Result<Again> {
    let policy = cx.policy()?;
    let is_ready = policy.landing.merge
        && !cx.is_shadow()
        && !policy.branches.closed.contains_key(&backport.target)
        && backport.standing == Standing::Passed
        && backport.owner_approved
        && backport.outside.values().all(|outcome| *outcome == Outcome::Passed);
    if !is_ready || !is_next(cx, backport)? {
        return Ok(None);
    }
    if !is_wanted(cx, backport, wanted)? {
        return step_aside(cx, backport);
    }
    // GitHub can pin the head of a merge but not its base, so the gap is kept as short as can be.
    cx.github.wait_for_turn_to_write();
    cx.fetch(&[])?;
    if cx.tip(&backport.target) != Some(wanted.base) {
        return Ok(Some(cx.now()));
    }
    let Err(error) = cx.github.merge(backport.pull, backport.head, policy.landing.method) else {
        tracing::info!(pull = %backport.pull, "merged");
        cx.wake(&Subject::Fetch)?;
        return Ok(Some(cx.now()));
    };
    let Some(reason) = error.objection() else { return Err(error.into()) };
    let body =
        cx.render("pull/not_merged.md", &json!({ "backport": backport, "reason": reason }))?;
    cx.post(backport.pull, &format!("not merged {} {}", backport.pull, backport.head), &body)?;
    step_aside(cx, backport)
}

/// Reads the sources once more, since the webhook of a cancellation may be late or lost.
fn is_wanted(cx: &Context<'_>, backport: &Backport, wanted: &Wanted) -> Result<bool> {
    let own_request = || -> Result<_> {
        let newest = cx.store.requests_served_by(backport.pull)?.pop();
        Ok(newest.filter(|request| request.work.pull == Some(backport.pull)))
    };
    for source in own_request()?.into_iter().flat_map(|request| request.sources) {
        if let Some((pull, _)) = cx.read_pull(source)? {
            commands::obey(cx, source, Some(&pull))?;
        }
    }
    let Some(request) = own_request()? else { return Ok(true) };
    Ok(request.is_live() && is_still_wanted(cx, &request, wanted.base)?)
}

fn step_aside(cx: &Context<'_>, backport: &mut Backport) -> Result<Again> {
    backport.merge_refused = true;
    save(cx, backport)?;
    Ok(Some(cx.now() + cx.daemon.config.timing.sweep * 3))
}
