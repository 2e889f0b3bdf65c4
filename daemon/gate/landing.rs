//! Merging by the daemon, where the policy asks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;

use super::backport::{Backport, Standing};
use super::plan::{self, Wanted};
use super::review::save;
use super::run::Run;
use crate::backport::{Request, is_still_wanted};
use crate::commands;
use crate::engine::{Again, Context, Result, Subject};
use crate::github::Outcome;
use crate::ids::Number;

const RETARGETS: [&str; 2] = ["base_ref_changed", "automatic_base_change_succeeded"];
const BETWEEN_TRIES: Duration = Duration::from_mins(15);
/// How long the others wait behind a pull request whose outside checks have not reported.
const OUTSIDE_PATIENCE: Duration = Duration::from_hours(3);

/// Whether a release owner approved this head for this target, and none asks for changes.
pub fn is_approved(cx: &Context<'_>, backport: &Backport) -> Result<bool> {
    let reviews = cx.github.reviews(backport.pull)?.into_iter();
    let verdicts = reviews.filter(|review| !matches!(&*review.state, "COMMENTED" | "PENDING"));
    let latest: BTreeMap<_, _> =
        verdicts.filter_map(|review| Some((review.user.clone()?.login, review))).collect();
    let mut approved_at = None;
    for (login, review) in latest {
        let approves = review.state == "APPROVED" && review.commit_id == Some(backport.head);
        let objects = review.state == "CHANGES_REQUESTED";
        if (approves || objects) && cx.is_release_owner(&login)? {
            if objects {
                return Ok(false);
            }
            approved_at = approved_at.max(review.submitted_at);
        }
    }
    let Some(approved_at) = approved_at else { return Ok(false) };
    if approved_at > backport.noted_at {
        return Ok(true);
    }
    // An author can change the base, and the approval was for the old one.
    let mut events = cx.github.events(backport.pull)?.into_iter();
    Ok(!events.any(|event| RETARGETS.contains(&&*event.event) && event.created_at >= approved_at))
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
pub fn land(
    cx: &Context<'_>,
    backport: &mut Backport,
    wanted: &Wanted,
    run: &Run,
) -> Result<Again> {
    let policy = cx.policy()?;
    let is_due = policy.landing.merge
        && !cx.is_shadow()
        && !policy.branches.closed.contains_key(&backport.target)
        && matches!(backport.standing, Standing::Passed | Standing::WaitingForChecks)
        && backport.owner_approved;
    if !is_due || !is_next(cx, backport)? {
        return Ok(None);
    }
    if let Some(again) =
        backport.gave_way_at.map(|at| at + BETWEEN_TRIES).filter(|&again| cx.now() < again)
    {
        return Ok(Some(again));
    }
    if backport.standing != Standing::Passed
        || backport.outside.values().any(|outcome| *outcome != Outcome::Passed)
    {
        let is_overdue = cx.now() > run.created_at + OUTSIDE_PATIENCE;
        return if is_overdue { step_aside(cx, backport) } else { Ok(None) };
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
    let served = cx.store.requests_served_by(backport.pull)?.into_iter();
    for source in served.flat_map(|request| request.sources).collect::<BTreeSet<_>>() {
        if let Some((pull, _)) = cx.read_pull(source)? {
            commands::obey(cx, source, Some(&pull))?;
        }
    }
    let served = cx.store.requests_served_by(backport.pull)?;
    let (live, ended): (Vec<_>, Vec<_>) = served.into_iter().partition(Request::is_live);
    for request in &live {
        if !is_still_wanted(cx, request, wanted.base)? {
            return Ok(false);
        }
    }
    let is_asked_again =
        |ended: &&Request| live.iter().any(|request| request.sources.contains(&ended.anchor));
    let Some(request) = ended.iter().rfind(|ended| !is_asked_again(ended)) else { return Ok(true) };
    // Otherwise the daemon is about to close it.
    if request.work.tidied || request.work.touched || request.work.pull != Some(backport.pull) {
        let body = cx.render("pull/not_wanted.md", &json!({ "request": request }))?;
        cx.post_once(backport.pull, &format!("not wanted {}", backport.pull), &body)?;
    }
    Ok(false)
}

fn step_aside(cx: &Context<'_>, backport: &mut Backport) -> Result<Again> {
    backport.gave_way_at = Some(cx.now());
    save(cx, backport)?;
    Ok(Some(cx.now() + BETWEEN_TRIES))
}

/// Gives a pull request its place back, when what kept it from landing is gone.
pub fn resume(cx: &Context<'_>, pull: Number) -> Result<()> {
    if let Some(backport) = cx.store.backport(pull)? {
        cx.store.save_backport(&Backport { gave_way_at: None, ..backport })?;
    }
    cx.wake(&Subject::Pull(pull))
}
