//! What a live request should do next, given how things stand. Pure.

use super::request::{Request, State};
use crate::ids::{Number, Sha};
use crate::store::{KnownPull, PullState};

#[derive(Debug, Default)]
pub struct Facts {
    /// Why the target takes no backports.
    pub refusal: Option<String>,
    pub sources: Vec<KnownPull>,
    pub own: Option<Own>,
    pub other: Option<Other>,
    pub has_conflict: bool,
}

/// The daemon's own pull request.
#[derive(Debug)]
pub struct Own {
    pub pull: KnownPull,
    pub touched: bool,
    /// The target has moved so that it conflicts, or changes nothing.
    pub outdated: bool,
}

/// Somebody else's pull request that says it carries the sources. A maintainer stands behind it,
/// so that a stranger cannot hold up a request by claiming it.
#[derive(Debug)]
pub struct Other {
    pub pull: Number,
    pub landed_as: Option<Sha>,
    pub proven: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Become(State),
    /// End this request, and start its successor.
    Restart,
    Preview,
    /// Keep the pull request as it is, if the change is still wanted.
    Keep(Number),
    Pick,
}

pub fn decide(request: &Request, facts: &Facts) -> Step {
    if let Some(ending) = ending(request, facts) {
        return ending;
    }
    if facts.sources.iter().any(|source| source.landed_as.is_none()) {
        return Step::Preview;
    }
    let stuck = matches!(request.state, State::Stuck { .. });
    let needs_pick = request.work.pick_again || stuck || facts.has_conflict;
    let stand_in = facts.other.as_ref().filter(|other| other.landed_as.is_none());
    let is_followed = |other: &Other| facts.has_conflict || request.pull() == Some(other.pull);
    match (&facts.own, stand_in) {
        (Some(own), Some(other)) if own.pull.state == PullState::Closed => Step::Keep(other.pull),
        (Some(own), _) if own.touched || !(own.outdated || needs_pick) => {
            Step::Keep(own.pull.number)
        }
        (Some(_), Some(other)) if is_followed(other) => Step::Keep(other.pull),
        (None, Some(other)) if facts.has_conflict || !request.work.stands_alone => {
            Step::Keep(other.pull)
        }
        _ => Step::Pick,
    }
}

fn ending(request: &Request, facts: &Facts) -> Option<Step> {
    let own = facts.own.as_ref().map(|own| &own.pull);
    let withdrawn = |reason| Some(Step::Become(State::Withdrawn { reason }));
    if let Some(own) = own.filter(|own| own.base != request.target) {
        return withdrawn(format!("#{} was given another base", own.number));
    }
    if let Some(own) = own.filter(|own| own.state == PullState::Merged) {
        let landed = |commit| State::Landed { pull: own.number, commit };
        return Some(Step::Become(own.landed_as.map_or(State::Open { pull: own.number }, landed)));
    }
    if let Some(Other { pull, landed_as: Some(commit), proven: true, .. }) = facts.other {
        return Some(Step::Become(State::Landed { pull, commit }));
    }
    // It may have been closed in favour of somebody else's.
    let is_replaced = facts.other.as_ref().is_some_and(|other| other.landed_as.is_none());
    if let Some(own) = own.filter(|own| own.state == PullState::Closed && !is_replaced) {
        // The closing and the new wish can be noticed in either order.
        if request.renewed_at.is_some() && request.renewed_at >= own.closed_at {
            return Some(Step::Restart);
        }
        return withdrawn(format!("#{} was closed", own.number));
    }
    if let Some(reason) = facts.refusal.clone() {
        return Some(Step::Become(State::Refused { reason }));
    }
    let abandoned = facts.sources.iter().find(|source| source.state == PullState::Closed)?;
    withdrawn(format!("#{} was closed without merging", abandoned.number))
}
