//! Maps each commit of a branch to the commits of the source that it carries.

use std::collections::{BTreeMap, HashMap, HashSet};

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::commits::{Log, LogEntry, SourceKey};
use super::evidence::Evidence;
use super::fork::Fork;
use super::patch_index::PatchIndex;
use super::reverts::Reverts;
use crate::git::objects::Objects;
use crate::git::repository::{contains, find_commit, merge_base, range};
use crate::git::{Result, diff, message, oid, tree};

/// Both lists are oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    pub backports: Vec<Backport>,
    /// The commits that carry nothing from the source, such as version bumps and reverts.
    #[serde(with = "oid::list")]
    pub branch_only: Vec<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backport {
    #[serde(with = "oid")]
    pub commit: Oid,
    /// In the source's order. Never empty.
    pub links: Vec<Link>,
    /// The commit by which it stands reverted on the branch.
    #[serde(with = "oid::optional")]
    pub reverted_by: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(with = "oid")]
    pub source: Oid,
    /// The source's pull request, if its subject names one.
    pub number: Option<u64>,
    /// The strongest that was found.
    pub evidence: Evidence,
    /// The commit that took this source out of the branch again. A bundle can lose just one.
    #[serde(with = "oid::optional")]
    pub reverted_on_branch: Option<Oid>,
    #[serde(with = "oid::optional")]
    pub reverted_on_source: Option<Oid>,
}

/// Audits the commits that `branch` has and `source` lacks.
pub fn audit(repo: &Repository, source: Oid, branch: Oid) -> Result<Audit> {
    audit_range(repo, source, source, branch)
}

/// Audits the commits that `head` has and `base` lacks, such as those of a pull request.
pub fn audit_range(repo: &Repository, source: Oid, base: Oid, head: Oid) -> Result<Audit> {
    merge_base(repo, source, head)?;
    audit_log(repo, source, &Log::read(repo, base, head)?, head)
}

/// Where an audit starts.
#[derive(Clone, Copy, Debug)]
pub enum Since {
    /// After this commit, such as the last release.
    Commit(Oid),
    /// At this time of committing, in seconds.
    Time(i64),
}

/// Audits the branch's own commits since then, those that the source has merged back included.
pub fn audit_since(repo: &Repository, source: Oid, since: Since, branch: Oid) -> Result<Audit> {
    let mut without = vec![Fork::find(repo, source, branch)?.commit];
    let mut first = i64::MIN;
    match since {
        Since::Commit(commit) => without.push(commit),
        Since::Time(seconds) => first = seconds,
    }
    let mut ids = range(repo, &without, &[branch])?;
    ids.retain(|&id| repo.find_commit(id).is_ok_and(|commit| commit.time().seconds() >= first));
    audit_log(repo, source, &Log::of(repo, ids)?, branch)
}

/// Whether any commit of `branch` would be linked to one of `sources`.
pub(super) fn links_to_any(repo: &Repository, branch: &Log, sources: Log) -> Result<bool> {
    let objects = Objects::new(repo)?;
    let found = Sources::new(&objects, sources, None).find(branch, &Reverts::default())?;
    Ok(!found.is_empty())
}

/// Audits `branch`, which ends in `head`.
pub(super) fn audit_log(repo: &Repository, source: Oid, branch: &Log, head: Oid) -> Result<Audit> {
    let objects = Objects::new(repo)?;
    audit_against(&Sources::read(&objects, branch, head, source)?, branch)
}

/// Audits `branch` against no other commits than `sources`.
pub(super) fn audit_among(repo: &Repository, sources: Log, branch: &Log) -> Result<Audit> {
    audit_against(&Sources::new(&Objects::new(repo)?, sources, None), branch)
}

fn audit_against(sources: &Sources, branch: &Log) -> Result<Audit> {
    let (objects, repo) = (sources.objects, sources.objects.repo);
    let mut reverts = Reverts::in_log(repo, branch)?;
    let found = sources.find(branch, &reverts)?;
    reverts.add_silent(objects, branch, &found.keys().copied().collect::<Vec<_>>())?;

    let source_reverts = Reverts::in_log(repo, &sources.log)?;
    let mut audit = Audit::default();
    for commit in branch.entries.iter().map(|entry| entry.id) {
        let Some(found) = found.get(&commit) else {
            audit.branch_only.push(commit);
            continue;
        };
        let link = |(&source, &evidence)| {
            let number = LogEntry::read(repo, source)?.number();
            let reverted_on_branch = reverts.of_carried(branch, commit, source);
            Ok(Link {
                source,
                number,
                evidence,
                reverted_on_branch,
                reverted_on_source: source_reverts.of(source),
            })
        };
        let mut links = found.iter().map(link).collect::<Result<Vec<_>>>()?;
        links.sort_by_key(|link| sources.log.position(link.source));
        let all_reverts: Option<Vec<Oid>> =
            links.iter().map(|link| link.reverted_on_branch).collect();
        audit.backports.push(Backport {
            commit,
            links,
            reverted_by: all_reverts.map(|all| all[0]),
        });
    }
    Ok(audit)
}

/// The sources of one commit.
type Found = BTreeMap<Oid, Evidence>;

/// The commits of the source that a branch's commits may have been picked from.
struct Sources<'a> {
    objects: &'a Objects<'a>,
    /// With this, a commit that is named by its id counts however old it is.
    tip: Option<Oid>,
    log: Log,
    by_key: HashMap<SourceKey, Vec<usize>>,
}

impl<'a> Sources<'a> {
    /// Reads back to where the oldest of `branch` began. A branch that has merged the source since,
    /// or was cut after an earlier release, has both a backport and its original.
    fn read(objects: &'a Objects<'a>, branch: &Log, head: Oid, tip: Oid) -> Result<Self> {
        let repo = objects.repo;
        let mut starts = vec![head];
        for entry in branch.entries.iter().filter(|entry| !entry.is_merge) {
            let parent = find_commit(repo, entry.id)?.parent_id(0).ok();
            starts.extend(parent.filter(|&parent| branch.position(parent).is_none()));
        }
        let oldest = repo.merge_base_octopus(&starts).unwrap_or(head);
        let mut ids = range(repo, &[oldest], &[tip])?;
        ids.retain(|&id| branch.position(id).is_none());
        Ok(Self::new(objects, Log::of(repo, ids)?, Some(tip)))
    }

    fn new(objects: &'a Objects<'a>, log: Log, tip: Option<Oid>) -> Self {
        let mut by_key = HashMap::<SourceKey, Vec<usize>>::new();
        for (at, entry) in log.entries.iter().enumerate() {
            entry.keys().for_each(|key| by_key.entry(key).or_default().push(at));
        }
        Self { objects, tip, log, by_key }
    }

    /// The sources of each commit that has any.
    fn find(&self, branch: &Log, reverts: &Reverts) -> Result<HashMap<Oid, Found>> {
        let mut found = HashMap::new();
        for entry in &branch.entries {
            let mut named = self.named_by(entry)?;
            // A revert may quote its target's whole message.
            for target in reverts.targets(entry.id) {
                let undone = found.get(&target);
                named.retain(|id, _| {
                    *id != target && !undone.is_some_and(|all: &Found| all.contains_key(id))
                });
            }
            found.insert(entry.id, named);
        }
        self.add_same_patches(branch, &mut found)?;
        for entry in &branch.entries {
            if found[&entry.id].is_empty() {
                found.insert(entry.id, self.same_title(entry)?.into_iter().collect());
            }
        }
        found.retain(|_, sources| !sources.is_empty());
        Ok(found)
    }

    fn known_as(&self, key: &SourceKey) -> impl Iterator<Item = &LogEntry> + use<'_, 'a> {
        self.by_key.get(key).into_iter().flatten().map(|&at| &self.log.entries[at])
    }

    /// The sources that the message names by id or number.
    fn named_by(&self, entry: &LogEntry) -> Result<Found> {
        let repo = self.objects.repo;
        let (mut found, mut copied) = (Found::new(), HashSet::new());
        let mut references = entry.references(repo);
        references.retain(|(evidence, _)| *evidence != Evidence::Title);
        // A pick copies its source's message, and so whatever that message names.
        for source in references.iter().flat_map(|(_, key)| self.known_as(key)) {
            let its_own: Vec<SourceKey> = source.keys().collect();
            copied.extend(
                source
                    .references(repo)
                    .into_iter()
                    .map(|(_, key)| key)
                    .filter(|key| !its_own.contains(key)),
            );
        }
        for (evidence, key) in references.into_iter().filter(|(_, key)| !copied.contains(key)) {
            let mut ids: Vec<Oid> = self.known_as(&key).map(|source| source.id).collect();
            // A commit from before the cut is picked when the branch has reverted it.
            if let (SourceKey::Commit(id), [], Some(tip)) = (key, &ids[..], self.tip)
                && repo.find_commit(id).is_ok()
                && contains(repo, tip, id)?
            {
                ids.push(id);
            }
            for id in ids {
                found.entry(id).or_insert(evidence);
            }
        }
        Ok(found)
    }

    /// Looks for the same change: to prove what a message hints at, or to find a source unaided.
    fn add_same_patches(&self, branch: &Log, found: &mut HashMap<Oid, Found>) -> Result<()> {
        let repo = self.objects.repo;
        let mut unexplained = PatchIndex::new(self.objects);
        let mut any_unexplained = false;
        for entry in branch.entries.iter().filter(|entry| !entry.is_merge) {
            let sources = found.entry(entry.id).or_default();
            if sources.is_empty() {
                unexplained.insert(entry.id, entry.trees(repo)?)?;
                any_unexplained = true;
            }
            for (&source, evidence) in sources.iter_mut().filter(|(_, known)| !known.is_proof()) {
                let mut same_patch = PatchIndex::new(self.objects);
                same_patch.insert(source, LogEntry::read(repo, source)?.trees(repo)?)?;
                *evidence = same_patch
                    .of(entry.trees(repo)?)?
                    .iter()
                    .map(|found| found.1)
                    .fold(*evidence, Ord::min);
            }
        }
        let mut candidates = HashMap::<Oid, Vec<_>>::new();
        for source in self.log.entries.iter().filter(|_| any_unexplained) {
            for (commit, evidence) in unexplained.of(source.trees(repo)?)? {
                candidates.entry(commit).or_default().push((source, evidence));
            }
        }
        for entry in &branch.entries {
            let rank = |(source, evidence): &(&LogEntry, Evidence)| {
                (
                    source.title() != entry.title(),
                    *evidence,
                    source.is_merge,
                    source.time.abs_diff(entry.time),
                )
            };
            if let Some((source, evidence)) =
                candidates.remove(&entry.id).into_iter().flatten().min_by_key(rank)
            {
                found.insert(entry.id, Found::from([(source.id, evidence)]));
            }
        }
        Ok(())
    }

    /// The source with the same title that is nearest in time and touches a file of the same name.
    fn same_title(&self, entry: &LogEntry) -> Result<Option<(Oid, Evidence)>> {
        let file_names = |entry: &LogEntry| -> Result<HashSet<Vec<u8>>> {
            let changes = diff::changes(self.objects, entry.trees(self.objects.repo)?)?;
            Ok(changes.iter().map(|change| tree::split(&change.path).1.to_vec()).collect())
        };
        let mut same_name: Vec<_> =
            self.known_as(&SourceKey::Title(entry.title().to_owned())).collect();
        // A change may land twice, but a title that keeps coming back, as a bot's does, says nothing.
        // What names its source as well as itself can only mean a namesake whose number is unknown.
        let names_its_source = message::pull_numbers(entry.subject()).len() > 1;
        let is_unnumbered = matches!(same_name[..], [only] if only.number().is_none());
        if same_name.len() > 2 || names_its_source && !is_unnumbered {
            return Ok(None);
        }
        same_name.sort_by_key(|source| source.time.abs_diff(entry.time));
        for source in same_name {
            let own = file_names(entry)?;
            // A namesake that the commit was built on is another change.
            if (own.is_empty() || !own.is_disjoint(&file_names(source)?))
                && !contains(self.objects.repo, entry.id, source.id)?
            {
                return Ok(Some((source.id, Evidence::Title)));
            }
        }
        Ok(None)
    }
}
