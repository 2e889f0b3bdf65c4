//! A request's task: observe, decide, apply, and store the outcome with all that it wakes.

use git2::Oid;

use super::ask::Ask;
use super::attempt::{self, Change, Finding};
use super::conflict::{self, ConflictRecord, Resolution};
use super::plan::{self, Facts, Other, Own, Step};
use super::request::{Request, State};
use super::{deliver, furnish, status, tidy};
use crate::engine::{Again, Context, Fault, Result, Subject};
use crate::gate::{self, Backport, Standing};
use crate::git::{self, Prerequisite};
use crate::ids::{RequestId, Sha};
use crate::store::{KnownPull, PullState};
use crate::text::markdown::{code, inline};

pub fn reconcile(cx: &Context<'_>, id: RequestId) -> Result<Again> {
    let Some(mut request) = cx.store.request(id)? else { return Ok(None) };
    let _span = tracing::info_span!("backport", source = %request.anchor, target = request.target)
        .entered();
    if request.is_live() {
        tidy::predecessors(cx, &request)?;
        advance(cx, &mut request)?;
    }
    if request.is_live() {
        furnish::furnish(cx, &mut request)?;
        return status::remind(cx, &request);
    }
    tidy::ended(cx, &mut request)?;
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
    if request.state == State::Asked && !cx.is_shadow() {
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
        let (change, tip) = (Change::of(cx, &facts.sources)?, tip()?);
        while let Some(commit) =
            change.screen(cx, request, tip)?.err().and_then(|state| state.held_by())
        {
            request.work.overruled.push(commit);
        }
        (request.options.force, request.work.stands_alone) = (false, true);
    }
    let step = plan::decide(request, &facts);
    if let Some(pull) = request.pull().filter(|_| request.work.pick_again && step != Step::Pick) {
        // A person's commits are not picked again, but they can be tested again.
        gate::retry(cx, pull)?;
    }
    let state = match step {
        Step::Become(state) => state,
        Step::Restart => return restart(cx, request),
        Step::Preview => {
            State::AwaitingMerge { preview: attempt::preview(cx, &facts.sources, tip()?)? }
        }
        Step::Keep(pull) => {
            let screened = Change::of(cx, &facts.sources)?.screen(cx, request, tip()?)?;
            screened.err().unwrap_or(State::Open { pull })
        }
        Step::Pick => {
            let tip = tip()?;
            match pick(cx, request, &Change::of(cx, &facts.sources)?, tip) {
                Ok(Some(state)) => state,
                // A pull request turned up that the facts did not have.
                Ok(None) => return request.save_and_wake(cx),
                // Whoever asked should not have to wonder while the operator is found.
                Err(Fault::Operator(message)) => {
                    settle(cx, request, State::Stuck { reason: inline(&message) })?;
                    return Err(Fault::Operator(message));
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
            && matches!(backport.standing, Standing::MergeConflict { .. } | Standing::NoChange)
    });
    Ok(Some(Own { touched: !cx.store.is_own_commit(head)?, outdated, pull }))
}

fn other_pull(cx: &Context<'_>, request: &Request) -> Result<Option<Other>> {
    let followed = request.pull().map(|pull| cx.store.backport(pull)).transpose()?.flatten();
    let candidates = cx.store.open_backports(&request.target)?;
    let carries = |backport: &Backport| {
        backport.vouched
            && backport.standing != Standing::Closed
            && backport.target == request.target
            && Some(backport.pull) != request.work.pull
            && request.sources.iter().all(|&source| backport.link_to(source).is_some())
    };
    Ok(followed.into_iter().chain(candidates).find(carries).map(|backport| Other {
        pull: backport.pull,
        landed_as: if let Standing::Landed { commit } = backport.standing {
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
    change: &Change,
    tip: Sha,
) -> Result<Option<State>> {
    request.sources = change.parts.iter().map(|part| part.pull.number).collect();
    match change.attempt(cx, request, tip)? {
        Finding::Stop(state) => Ok(Some(state)),
        Finding::Clean { picked, mut prerequisites } => {
            conflict::name_pulls(cx, &mut prerequisites, cx.store.conflict(request.id)?.as_ref())?;
            request.notes = change.notes(&picked, &prerequisites);
            deliver::backport(cx, request, Sha(picked.commit), false)
        }
        Finding::Conflict { conflict, commits, prerequisites } => {
            let record = record_conflict(cx, request, change, (conflict, &commits), prerequisites)?;
            let on = record.awaited(cx, request)?;
            if !on.is_empty() {
                return Ok(Some(State::Waiting { on }));
            }
            if cx.policy()?.backport.draft_on_conflict && request.work.pull.is_none() {
                let marked = git::pick_with_markers(cx.git(), tip.0, &commits, &cx.committer())?;
                request.notes =
                    vec!["**This draft holds conflict markers.** Resolve them here.".into()];
                deliver::backport(cx, request, Sha(marked), true)?;
            }
            Ok(Some(State::Conflict))
        }
    }
}

fn record_conflict(
    cx: &Context<'_>,
    request: &Request,
    change: &Change,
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
    let successor = Ask::again(request, &request.asked_by, at, format!("{} again", request.event));
    cx.store.atomically(|| {
        settle(cx, request, State::Withdrawn { reason: "its pull request was closed".into() })?;
        successor.store(cx)
    })
}

/// Stores `state` together with everything that follows from it.
pub(super) fn settle(cx: &Context<'_>, request: &mut Request, state: State) -> Result<()> {
    let changed = state != request.state;
    if changed {
        tracing::info!(?state);
    }
    request.enter(state, cx.now());
    cx.store.atomically(|| {
        cx.store.save_request(request)?;
        let resolved = !request.is_live()
            || matches!(request.state, State::Open { .. } | State::Shadowed { .. });
        if let Some(mut record) =
            cx.store.conflict(request.id)?.filter(|record| record.resolution.is_none() && resolved)
        {
            record.resolution = Some(Resolution { at: cx.now(), state: request.state.clone() });
            cx.store.save_conflict(&record)?;
        }
        if let (true, State::Open { pull }) = (changed, &request.state) {
            // A hold that has been lifted may have been all that kept it from landing.
            gate::resume(cx, *pull)?;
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
    others.retain(|other| matches!(other.state, State::Conflict | State::Waiting { .. }));
    others.iter().try_for_each(|other| other.wake(cx))
}
