//! A request's task: observe, decide, apply, and store the outcome with all that it wakes.

use git2::Oid;

use super::attempt::{self, MergedSources, PickOutcome};
use super::conflict::{self};
use super::new_request::NewRequest;
use super::plan::{self, Action, Facts, Other, Own};
use super::{cleanup, deliver, metadata, status};
use crate::git::{self, Prerequisite};
use crate::ids::{RequestId, Sha};
use crate::records::{
    Backport, BackportState, ConflictRecord, Request, RequestState, Resolution, Subject,
};
use crate::store::{KnownPull, PullState};
use crate::task::{Context, Result, TaskError, WakeAt};
use crate::text::markdown::{code, inline};

pub fn reconcile(cx: &Context<'_>, id: RequestId) -> Result<WakeAt> {
    let Some(mut request) = cx.store.request(id)? else { return Ok(None) };
    let _span = tracing::info_span!("backport", source = %request.anchor, target = request.target)
        .entered();
    if request.is_live() {
        cleanup::predecessors(cx, &request)?;
        advance(cx, &mut request)?;
    }
    if request.is_live() {
        metadata::copy(cx, &mut request)?;
        return status::remind(cx, &request);
    }
    cleanup::ended(cx, &mut request)?;
    Ok(None)
}

/// Wakes the requests whose pull request has ended or left their target. The gate cannot be relied
/// on for that, since it has no record of one that it never saw open there.
pub fn follow_backport(cx: &Context<'_>, pull: &KnownPull) -> Result<()> {
    let mut requests = cx.store.requests_served_by(pull.number)?;
    requests.retain(|request| {
        request.is_live() && (pull.state != PullState::Open || pull.base != request.target)
    });
    requests.iter().try_for_each(|request| request.wake(cx))
}

fn advance(cx: &Context<'_>, request: &mut Request) -> Result<()> {
    if request.state == RequestState::Asked && !cx.is_shadow() {
        cx.github.expect_room_to_create()?;
    }
    cx.refresh()?;
    deliver::find_again(cx, request)?;
    let facts = observe(cx, request)?;
    request.work.touched = facts.own.as_ref().is_some_and(|own| own.touched);
    if let Some(Other { landed_as: Some(commit), proven: false, .. }) = facts.other {
        request.work.claim = Some(commit);
    }
    let tip = cx.tip(&request.target);
    let tip = || tip.ok_or_else(|| anyhow::anyhow!("the target is gone"));
    let is_merged = facts.sources.iter().all(|source| source.landed_as.is_some());
    if request.options.force && is_merged && facts.refusal.is_none() {
        let (change, tip) = (MergedSources::of(cx, &facts.sources)?, tip()?);
        while let Some(commit) =
            change.screen(cx, request, tip)?.stop().and_then(|state| state.held_by())
        {
            request.work.overruled.push(commit);
        }
        (request.options.force, request.work.stands_alone) = (false, true);
    }
    let action = plan::decide(request, &facts);
    if let Some(pull) = request.pull().filter(|_| request.work.pick_again && action != Action::Pick)
    {
        // A person's commits are not picked again, but they can be tested again.
        cx.retest(pull)?;
    }
    let state = match action {
        Action::Become(state) => state,
        Action::Restart => return restart(cx, request),
        Action::Preview => {
            RequestState::AwaitingMerge { preview: attempt::preview(cx, &facts.sources, tip()?)? }
        }
        Action::Keep(pull) => {
            let screened = MergedSources::of(cx, &facts.sources)?.screen(cx, request, tip()?)?;
            screened.stop().unwrap_or(RequestState::Open { pull })
        }
        Action::Pick => {
            let tip = tip()?;
            match pick(cx, request, &MergedSources::of(cx, &facts.sources)?, tip) {
                Ok(Some(state)) => state,
                // A pull request turned up that the facts did not have.
                Ok(None) => return request.save_and_wake(cx),
                // Whoever asked should not have to wonder while the operator is found.
                Err(TaskError::Operator(message)) => {
                    settle(cx, request, RequestState::Stuck { reason: inline(&message) })?;
                    return Err(TaskError::Operator(message));
                }
                Err(fault) => return Err(fault),
            }
        }
    };
    request.work.pick_again = false;
    settle(cx, request, state)
}

fn observe(cx: &Context<'_>, request: &Request) -> Result<Facts> {
    let target = &request.target;
    let refusal = if let Some(reason) = cx.policy()?.branches.closed.get(target) {
        Some(format!("{} is closed: {}", code(target), inline(reason)))
    } else if cx.tip(target).is_none() || !cx.is_maintained(target)? {
        Some(format!("{} is not a maintenance branch", code(target)))
    } else {
        None
    };
    let conflict = cx.store.conflict(request.id)?;
    Ok(Facts {
        refusal,
        sources: attempt::known_pulls(cx, &request.sources)?,
        own: own_pull(cx, request)?,
        other: other_pull(cx, request)?,
        has_conflict: conflict.is_some_and(|record| record.resolution.is_none()),
    })
}

fn own_pull(cx: &Context<'_>, request: &Request) -> Result<Option<Own>> {
    let Some(pull) = attempt::known_pulls(cx, request.work.pull.as_slice())?.pop() else {
        return Ok(None);
    };
    // After a push, git knows the head before the API does.
    let head = request.work.branch.as_ref().and_then(|branch| cx.tip(branch)).unwrap_or(pull.head);
    let outdated = cx.store.backport(pull.number)?.is_some_and(|backport| {
        backport.head == head
            && matches!(
                backport.state,
                BackportState::MergeConflict { .. } | BackportState::NoChange
            )
    });
    Ok(Some(Own { touched: !cx.store.is_own_commit(head)?, outdated, pull }))
}

fn other_pull(cx: &Context<'_>, request: &Request) -> Result<Option<Other>> {
    let followed = request.pull().map(|pull| cx.store.backport(pull)).transpose()?.flatten();
    let candidates = cx.store.open_backports(&request.target)?;
    let carries = |backport: &Backport| {
        backport.maintainer_backed
            && backport.state != BackportState::Closed
            && backport.target == request.target
            && Some(backport.pull) != request.work.pull
            && request.sources.iter().all(|&source| backport.link_to(source).is_some())
    };
    Ok(followed.into_iter().chain(candidates).find(carries).map(|backport| Other {
        pull: backport.pull,
        landed_as: if let BackportState::Landed { commit } = backport.state {
            Some(commit)
        } else {
            None
        },
        proven: request
            .sources
            .iter()
            .all(|&source| backport.link_to(source).is_some_and(|link| link.proven)),
    }))
}

fn pick(
    cx: &Context<'_>,
    request: &mut Request,
    change: &MergedSources,
    tip: Sha,
) -> Result<Option<RequestState>> {
    request.sources = change.parts.iter().map(|part| part.pull.number).collect();
    match change.attempt(cx, request, tip)? {
        PickOutcome::Stop(state) => Ok(Some(state)),
        PickOutcome::Clean { picked, mut prerequisites } => {
            conflict::name_pulls(cx, &mut prerequisites, cx.store.conflict(request.id)?.as_ref())?;
            request.notes = change.notes(&picked, &prerequisites);
            deliver::backport(cx, request, Sha(picked.commit), false)
        }
        PickOutcome::Conflict { conflict, commits, prerequisites } => {
            let record = record_conflict(cx, request, change, (conflict, &commits), prerequisites)?;
            let on = record.awaited(cx, request)?;
            if !on.is_empty() {
                return Ok(Some(RequestState::Waiting { on }));
            }
            if cx.policy()?.backport.draft_on_conflict && request.work.pull.is_none() {
                let marked = git::pick_with_markers(cx.git(), tip.0, &commits, &cx.committer())?;
                request.notes =
                    vec!["**This draft holds conflict markers.** Resolve them here.".into()];
                deliver::backport(cx, request, Sha(marked), true)?;
            }
            Ok(Some(RequestState::Conflict))
        }
    }
}

fn record_conflict(
    cx: &Context<'_>,
    request: &Request,
    change: &MergedSources,
    (conflict, commits): (git::Conflict, &[Oid]),
    mut prerequisites: Vec<Prerequisite>,
) -> Result<ConflictRecord> {
    let before = cx.store.conflict(request.id)?;
    conflict::name_pulls(cx, &mut prerequisites, before.as_ref())?;
    let record = ConflictRecord {
        request: request.id,
        sources: request.sources.clone(),
        target: request.target.clone(),
        commits: conflict::commits_to_pick(cx, &conflict, commits)?,
        branch: deliver::branch_name(cx, request)?,
        offer: conflict::offer(cx, change, &request.target, Sha(conflict.onto))?,
        conflict,
        prerequisites,
        opened_at: before.map_or(cx.now(), |before| before.opened_at),
        resolution: None,
    };
    cx.store.save_conflict(&record)?;
    Ok(record)
}

fn restart(cx: &Context<'_>, request: &mut Request) -> Result<()> {
    let at = request.renewed_at.unwrap_or(cx.now());
    let successor =
        NewRequest::again(request, &request.asked_by, at, format!("{} again", request.event));
    cx.store.atomically(|| {
        settle(
            cx,
            request,
            RequestState::Withdrawn { reason: "its pull request was closed".into() },
        )?;
        successor.store(cx)
    })
}

/// Stores `state` together with everything that follows from it.
pub(super) fn settle(cx: &Context<'_>, request: &mut Request, state: RequestState) -> Result<()> {
    let changed = state != request.state;
    if changed {
        tracing::info!(?state);
    }
    request.enter(state, cx.now());
    cx.store.atomically(|| {
        cx.store.save_request(request)?;
        let resolved = !request.is_live()
            || matches!(request.state, RequestState::Open { .. } | RequestState::Shadowed { .. });
        if let Some(mut record) =
            cx.store.conflict(request.id)?.filter(|record| record.resolution.is_none() && resolved)
        {
            record.resolution = Some(Resolution { at: cx.now(), state: request.state.clone() });
            cx.store.save_conflict(&record)?;
        }
        if let (true, RequestState::Open { pull }) = (changed, &request.state) {
            // A hold that has been lifted may have been all that kept it from landing.
            cx.requeue(*pull)?;
        }
        if changed || !request.is_live() {
            wake_dependants(cx, request)?;
            cx.wake(&Subject::Releases)?;
        }
        status::tell(cx, request)
    })
}

/// A later change that conflicts may now have something to wait for, or no longer.
fn wake_dependants(cx: &Context<'_>, request: &Request) -> Result<()> {
    let mut others = cx.store.live_requests(&request.target)?;
    others.retain(|other| other.rank > request.rank);
    others.retain(|other| {
        matches!(other.state, RequestState::Conflict | RequestState::Waiting { .. })
    });
    others.iter().try_for_each(|other| other.wake(cx))
}
