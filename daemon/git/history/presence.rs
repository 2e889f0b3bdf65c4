//! Whether a branch already has a change. Picking again is no test of that: a landed change often
//! conflicts with itself, and sometimes applies twice.

use std::collections::HashSet;

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::Evidence;
use super::log::{Key, Log, Record};
use super::reverts::Reverts;
use super::twins::Twins;
use crate::git::compare::spans;
use crate::git::objects::Objects;
use crate::git::repository::range;
use crate::git::{Result, message, oid};

/// A change on the source branch, with its pull request's number and title if it had one.
#[derive(Clone, Copy, Debug)]
pub struct Original<'a> {
    /// Oldest first.
    pub commits: &'a [Oid],
    pub number: Option<u64>,
    pub title: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Every commit is proven to be there, and not reverted.
    Present(Sighting),
    /// Only a person can say.
    Probably(Sighting),
    /// `missing` is what to pick: the commits, less any that are proven to be there.
    Absent { missing: Vec<Oid> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// The commit of the branch.
    #[serde(with = "oid")]
    pub commit: Oid,
    pub evidence: Evidence,
}

/// A sighting, and which of the original's commits it speaks for.
struct Clue {
    sighting: Sighting,
    source: Oid,
}

pub fn presence(repo: &Repository, branch: Oid, original: Original) -> Result<Presence> {
    let Some(&oldest) = original.commits.first() else {
        return Ok(Presence::Absent { missing: Vec::new() });
    };
    let objects = Objects::new(repo)?;
    let log = Log::read(repo, oldest, branch)?;
    let sources = original.commits.iter().map(|&id| Record::read(repo, id));
    let sources = sources.collect::<Result<Vec<_>>>()?;

    let mut clues = ancestors(repo, branch, original.commits)?;
    clues.extend(by_message(repo, &log, &sources, original));
    clues.extend(by_content(&objects, &log, original.commits)?);
    let clues = standing(&objects, &log, clues)?;

    let (proofs, mut hints): (Vec<_>, Vec<_>) =
        clues.into_iter().partition(|clue| clue.sighting.evidence.is_proof());
    let (mut missing, mut complete) = (Vec::new(), true);
    for source in sources.iter().filter(|source| proofs.iter().all(|clue| clue.source != source.id))
    {
        let span = source.span(repo)?;
        complete &= span.old == Some(span.new);
        missing.push(source.id);
    }
    // A commit that is proven to be one part of the change says nothing about the other parts.
    let explained: HashSet<Oid> = proofs.iter().map(|clue| clue.sighting.commit).collect();
    hints.retain(|clue| {
        missing.contains(&clue.source) && !explained.contains(&clue.sighting.commit)
    });
    let best =
        |clues: &[Clue]| clues.iter().map(|clue| clue.sighting).min_by_key(|seen| seen.evidence);
    Ok(match (best(&proofs), best(&hints)) {
        (Some(proof), _) if complete => Presence::Present(proof),
        (_, Some(hint)) => Presence::Probably(hint),
        _ => Presence::Absent { missing },
    })
}

fn clue(commit: Oid, evidence: Evidence, source: Oid) -> Clue {
    Clue { sighting: Sighting { commit, evidence }, source }
}

fn ancestors(repo: &Repository, branch: Oid, commits: &[Oid]) -> Result<Vec<Clue>> {
    let elsewhere: HashSet<Oid> = range(repo, &[branch], commits)?.into_iter().collect();
    let shared = commits.iter().filter(|commit| !elsewhere.contains(commit));
    Ok(shared.map(|&commit| clue(commit, Evidence::Ancestor, commit)).collect())
}

fn by_message(repo: &Repository, log: &Log, sources: &[Record], original: Original) -> Vec<Clue> {
    let title = original.title.map(message::title).filter(|title| !title.is_empty());
    let shared = [original.number.map(Key::Number), title.map(Key::Title)];
    let mut keys = Vec::new();
    for source in sources {
        // Inside a longer pull request, titles such as "Fix typo" are too common to mean much.
        let own = source.keys().filter(|key| sources.len() == 1 || !matches!(key, Key::Title(_)));
        keys.extend(own.chain(shared.iter().flatten().cloned()).map(|key| (key, source.id)));
    }
    let mut clues = Vec::new();
    for record in log.records.iter().rev().filter(|record| !original.commits.contains(&record.id)) {
        for (evidence, claimed) in record.claims(repo) {
            let named = keys.iter().filter(|(key, _)| *key == claimed);
            clues.extend(named.map(|(_, source)| clue(record.id, evidence, *source)));
        }
    }
    // A merge commit repeats its pull request's title, but its parents hold the change.
    let is_merge =
        |clue: &Clue| log.position(clue.sighting.commit).is_some_and(|at| log.records[at].is_merge);
    if !clues.iter().all(is_merge) {
        clues.retain(|clue| !is_merge(clue) || clue.sighting.evidence.is_proof());
    }
    clues
}

fn by_content(objects: &Objects, log: &Log, commits: &[Oid]) -> Result<Vec<Clue>> {
    const ALL_AS_ONE: Oid = Oid::ZERO_SHA1;
    let mut twins = Twins::new(objects);
    for &commit in commits {
        twins.want(commit, spans(objects.repo, &[commit])?[0])?;
    }
    if let ([whole], [_, _, ..]) = (&spans(objects.repo, commits)?[..], commits) {
        twins.want(ALL_AS_ONE, *whole)?;
    }
    let mut clues = Vec::new();
    for record in log.records.iter().rev().filter(|record| !record.is_merge) {
        for (twin, evidence) in twins.of(record.span(objects.repo)?)? {
            let sources = commits.iter().filter(|&&commit| twin == commit || twin == ALL_AS_ONE);
            clues.extend(sources.map(|&source| clue(record.id, evidence, source)));
        }
    }
    Ok(clues)
}

/// Drops what was reverted, and reverts that merely repeat their target's message.
fn standing(objects: &Objects, log: &Log, mut clues: Vec<Clue>) -> Result<Vec<Clue>> {
    let mut carriers: Vec<Oid> = clues.iter().map(|clue| clue.sighting.commit).collect();
    carriers.sort();
    carriers.dedup();
    let mut reverts = Reverts::in_log(objects.repo, log)?;
    reverts.add_silent(objects, log, &carriers)?;
    let sighted: HashSet<_> =
        clues.iter().map(|clue| (clue.sighting.commit, clue.source)).collect();
    clues.retain(|&Clue { sighting: Sighting { commit, evidence }, source }| {
        let takes_out = |target| target == source || sighted.contains(&(target, source));
        let is_revert = evidence != Evidence::PatchId && reverts.targets(commit).any(takes_out);
        !is_revert && reverts.of_carried(log, commit, source).is_none()
    });
    Ok(clues)
}
