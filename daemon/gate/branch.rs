//! A branch's task: wakes what its moves concern, and has its tip verified.

use super::review::Readiness;
use super::{plan, review};
use crate::git;
use crate::ids::{Number, Sha};
use crate::records::{BackportState, RequestState, Run, Subject, Tip};
use crate::task::{Context, Result, WakeAt};

/// More than a merge queue lands at once.
const RECENT_COMMITS: usize = 100;

pub fn follow_branch(cx: &Context<'_>, branch: &str) -> Result<WakeAt> {
    let (known, is_maintained) = (cx.store.tip(branch)?, cx.is_maintained(branch)?);
    let is_followed = is_maintained || branch == cx.repository.default_branch;
    let Some(commit) = cx.tip(branch).filter(|_| is_followed) else {
        known.iter().flat_map(|tip| &tip.running).try_for_each(|&run| Run::cancel(cx, run))?;
        cx.store.live_requests(branch)?.iter().try_for_each(|request| request.wake(cx))?;
        return Ok(cx.store.forget_tip(branch).map(|()| None)?);
    };
    let mut tip = match known {
        Some(tip) if tip.commit == commit => tip,
        Some(tip) => {
            if is_maintained {
                wake_backports(cx, branch, commit)
            } else {
                wake_sources(cx, tip.commit, commit)
            }?;
            cx.wake(&Subject::Releases)?;
            Tip { commit, moved_at: cx.now(), ..tip }
        }
        None => {
            let open = if is_maintained { cx.github.open_pulls_into(branch)? } else { Vec::new() };
            open.iter().try_for_each(|pull| cx.wake(&Subject::Pull(pull.number)))?;
            Tip::new(branch, commit, cx.now())
        }
    };
    cx.store.save_tip(&tip)?;
    tip.collect(cx)?;
    let policy = cx.policy()?;
    if !is_maintained || policy.branches.closed.contains_key(branch) || !policy.gate.has_suites() {
        return Ok(None);
    }
    tip.verify(cx)?;
    Ok(tip
        .scheduled_at
        .filter(|_| policy.tips.scheduled && tip.running.is_empty())
        .map(|at| at + policy.tips.every))
}

/// Checks that are stale already stay as they are, and cost no call, until their turn comes.
fn wake_backports(cx: &Context<'_>, branch: &str, tip: Sha) -> Result<()> {
    let open = cx.store.open_backports(branch)?;
    let next = plan::next_to_land(&open);
    for backport in open {
        let is_concerned = match &backport.state {
            BackportState::Passed
            | BackportState::WaitingForChecks
            | BackportState::ChecksFailed => true,
            BackportState::Unplannable { .. }
            | BackportState::SharedHead { .. }
            | BackportState::Markers { .. } => false,
            _ if next == Some(backport.pull) => true,
            state => match review::merged_tree(cx, tip, backport.head)? {
                Readiness::Ready(_) => {
                    matches!(state, BackportState::MergeConflict { .. } | BackportState::NoChange)
                }
                Readiness::Blocked(obstacle) => obstacle != *state,
            },
        };
        if is_concerned {
            cx.wake(&Subject::Pull(backport.pull))?;
        }
    }
    let mut requests = cx.store.live_requests(branch)?;
    requests.retain(|request| {
        !matches!(request.state, RequestState::Open { .. } | RequestState::Stuck { .. })
    });
    requests.iter().try_for_each(|request| request.wake(cx))?;
    // What landed here may be the way out of the same conflict on another branch.
    wake_requests(cx, |state| *state == RequestState::Conflict)
}

fn wake_requests(cx: &Context<'_>, concerned: fn(&RequestState) -> bool) -> Result<()> {
    for tip in cx.store.tips()? {
        let requests = cx.store.live_requests(&tip.branch)?;
        requests
            .iter()
            .filter(|request| concerned(&request.state))
            .try_for_each(|request| request.wake(cx))?;
    }
    Ok(())
}

/// A merge queue's webhooks come in any order. Waking all that landed together, before any is
/// picked, has them picked in the branch's order.
fn wake_sources(cx: &Context<'_>, old: Sha, new: Sha) -> Result<()> {
    let mut walk = cx.git().revwalk()?;
    walk.push(new.0)?;
    walk.hide(old.0)?;
    walk.simplify_first_parent()?;
    for commit in walk.take(RECENT_COMMITS) {
        let Some(number) = git::pull_number(&git::subject(cx.git(), commit?)?) else { continue };
        let number = Number(number.cast_signed());
        if cx.store.pull(number)?.is_none_or(|known| known.landed_as.is_none()) {
            cx.wake(&Subject::Pull(number))?;
        }
    }
    wake_requests(cx, |state| matches!(state, RequestState::Reverted { .. }))
}
