//! Which commits a merged pull request left on its base branch. GitHub does not say how it merged,
//! and lists at most 250 commits, so this is worked out from git.

use git2::{Commit, Oid, Repository};
use serde::{Deserialize, Serialize};

use super::commits::Log;
use super::patch_index::PatchIndex;
use crate::git::objects::Objects;
use crate::git::pick::merge_commits;
use crate::git::repository::{contains, find_commit, merge_base, range, tree_of, trees_since};
use crate::git::{Error, Result, oid};

/// The commits of one rebase are written within this many seconds of each other.
const LONGEST_REBASE: u64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MergeMethod {
    /// Also a rebase that left one commit.
    Squash,
    Rebase,
    MergeCommit,
    /// Somebody pushed the head itself.
    FastForward,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    pub method: MergeMethod,
    /// What to pick, oldest first. Never a merge.
    #[serde(with = "oid::list")]
    pub commits: Vec<Oid>,
    /// Merges that hold an edit or a conflict resolution of their own, which `commits` lacks.
    #[serde(with = "oid::list")]
    pub edited_merges: Vec<Oid>,
}

/// `merge` is the pull request's `merge_commit_sha`, `head` is `refs/pull/N/head`, and `base` is its
/// `base.sha`. Only a fast-forward depends on `base`; it need not be in the repository otherwise.
pub fn merged_commits(repo: &Repository, merge: Oid, head: Oid, base: Oid) -> Result<Merged> {
    let landed = find_commit(repo, merge)?;
    if landed.parent_count() > 1 && merge != head {
        return without_merges(repo, MergeMethod::MergeCommit, landed.parent_id(0)?, merge);
    }
    if merge == head {
        return without_merges(repo, MergeMethod::FastForward, base, head);
    }
    let commits = rebased(repo, landed, head, base)?;
    let method = if commits.len() > 1 { MergeMethod::Rebase } else { MergeMethod::Squash };
    Ok(Merged { method, commits, edited_merges: Vec::new() })
}

/// Finds the pull request `number` on the branch `tip` without GitHub's word: by its merge commit,
/// its number in a subject, a copy of its last commit, or the same change.
pub fn find_merged(repo: &Repository, tip: Oid, head: Oid, number: u64) -> Result<Option<Merged>> {
    let own = range(repo, &[tip], &[head])?.into_iter().map(|id| find_commit(repo, id));
    let last = own.collect::<Result<Vec<_>>>()?.into_iter().rfind(|own| own.parent_count() == 1);
    let (last, fork) = (last.as_ref().map(identity), merge_base(repo, tip, head)?);
    let objects = Objects::new(repo)?;
    let mut same_patch = PatchIndex::new(&objects);
    same_patch.insert(head, trees_since(repo, tip, head)?)?;
    let mut likely = None;
    for entry in Log::read(repo, head, tip)?.entries {
        let commit = find_commit(repo, entry.id)?;
        if entry.number() == Some(number) || commit.parent_id(1) == Ok(head) {
            return merged_commits(repo, entry.id, head, fork).map(Some);
        }
        if likely.is_none()
            && (last == Some(identity(&commit)) || !same_patch.of(entry.trees(repo)?)?.is_empty())
        {
            likely = Some(entry.id);
        }
    }
    likely.map(|merge| merged_commits(repo, merge, head, fork)).transpose()
}

/// Sorts commits of one branch as they landed on it.
pub fn oldest_first(repo: &Repository, commits: &[Oid]) -> Result<Vec<Oid>> {
    if commits.len() < 2 {
        return Ok(commits.to_vec());
    }
    let oldest = repo.merge_base_octopus(commits)?;
    let mut order = [vec![oldest], range(repo, &[oldest], commits)?].concat();
    order.retain(|commit| commits.contains(commit));
    Ok(order)
}

fn without_merges(repo: &Repository, method: MergeMethod, before: Oid, tip: Oid) -> Result<Merged> {
    let objects = Objects::new(repo)?;
    let mut merged = Merged { method, commits: Vec::new(), edited_merges: Vec::new() };
    for id in range(repo, &[before], &[tip])? {
        let commit = find_commit(repo, id)?;
        if commit.parent_count() < 2 {
            merged.commits.push(id);
        } else if has_own_edit(&objects, &commit)? {
            merged.edited_merges.push(id);
        }
    }
    Ok(merged)
}

fn has_own_edit(objects: &Objects, merge: &Commit) -> Result<bool> {
    let parents: Vec<Oid> = merge.parent_ids().collect();
    let mut tree = tree_of(objects.repo, parents[0])?;
    for next in 1..parents.len() {
        match merge_commits(objects, &parents[..next], tree, parents[next]) {
            Ok(result) if result.conflicts.is_empty() => tree = result.tree,
            Ok(_) | Err(Error::Unrelated(..)) => return Ok(true),
            Err(error) => return Err(error),
        }
    }
    Ok(tree != merge.tree_id())
}

/// What a rebase keeps of a commit.
fn identity(commit: &Commit) -> (Vec<u8>, i64, Option<Vec<u8>>) {
    let author = commit.author();
    (author.email_bytes().to_vec(), author.when().seconds(), commit.summary_bytes().map(Vec::from))
}

/// Walks back from `landed` for as long as the commits are copies of the pull request's own. A
/// rebase keeps their order, author and subject, and may drop some. A squash is a copy of none.
fn rebased(repo: &Repository, landed: Commit, head: Oid, base: Oid) -> Result<Vec<Oid>> {
    let own = range(repo, &[landed.id()], &[head])?.into_iter().rev();
    let own = own.map(|id| Ok(identity(&find_commit(repo, id)?))).collect::<Result<Vec<_>>>()?;
    // An earlier pull request can have landed copies of the same commits. Those are older than this
    // rebase, or were on the base already.
    let base_is_older = repo.find_commit(base).is_ok() && !contains(repo, base, landed.id())?;
    let same_rebase = |commit: &Commit| {
        commit.parent_count() == 1
            && !(base_is_older && commit.id() == base)
            && commit.committer().email_bytes() == landed.committer().email_bytes()
            && commit.time().seconds().abs_diff(landed.time().seconds()) <= LONGEST_REBASE
    };
    let mut own = own.iter();
    let history = std::iter::successors(Some(landed.clone()), |commit| commit.parent(0).ok());
    let copies = history.take_while(|commit| {
        let wanted = identity(commit);
        same_rebase(commit) && own.any(|candidate| *candidate == wanted)
    });
    let mut commits: Vec<Oid> = copies.map(|commit| commit.id()).collect();
    commits.reverse();
    Ok(if commits.is_empty() { vec![landed.id()] } else { commits })
}
