//! Release notes: what changed since the previous release, told by the changes' sources.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use git2::{Oid, Repository, Sort};

use super::ReleaseCommit;
use crate::clock::Time;
use crate::config::release::NotesPolicy;
use crate::git::{self, Link, Reverts};
use crate::github::{Label, User};
use crate::ids::{Number, Sha};
use crate::records::{Group, Notes, NotesEntry, Tag};
use crate::task::{Context, Result, unless_refused};

/// From this many pull requests on, listing them costs fewer calls than reading each.
const WORTH_LISTING: usize = 30;

impl Notes {
    /// From history alone, which knows no labels.
    pub fn of_clone(line: ReleaseCommit<'_>) -> anyhow::Result<Self> {
        let previous = previous_release(line)?;
        Ok(Self::new(line, previous, changes(line, previous)?))
    }

    pub(super) fn of_github(cx: &Context<'_>, line: ReleaseCommit<'_>) -> Result<Self> {
        let previous = previous_release(line)?;
        Ok(Self::new(line, previous, credit(cx, changes(line, previous)?)?))
    }

    fn new(line: ReleaseCommit<'_>, previous: Option<&Tag>, mut changes: Vec<NotesEntry>) -> Self {
        let mut seen = HashSet::new();
        changes.retain(|change| change.number.is_none_or(|number| seen.insert(number)));
        let (commit, groups) = (Sha(line.commit), group(&line.policy.notes, changes));
        Self { version: line.version, commit, previous: previous.cloned(), groups }
    }
}

/// The last release of the same line. The first of a line follows the newest earlier release that
/// existed at the time.
fn previous_release<'a>(line: ReleaseCommit<'a>) -> Result<Option<&'a Tag>, git2::Error> {
    let time = |commit| line.repo.find_commit(commit).map(|commit| commit.time().seconds());
    let is_upcoming = line.tags.release(line.version).is_none();
    for (version, tag) in line.tags.before(line.version) {
        let is_same_line = version.line() == line.version.line();
        if is_same_line || is_upcoming || time(tag.commit.0)? <= time(line.commit)? {
            return Ok(Some(tag));
        }
    }
    Ok(None)
}

fn changes(line: ReleaseCommit<'_>, previous: Option<&Tag>) -> anyhow::Result<Vec<NotesEntry>> {
    let (repo, since) = (line.repo, previous.map(|tag| tag.commit.0));
    let landings = walk(repo, since, line.commit, true)?;
    let Some(&oldest) = landings.first() else { return Ok(Vec::new()) };
    let reverts = Reverts::read(repo, since.unwrap_or(oldest), line.commit)?;
    let audit = git::audit(repo, line.source, line.commit)?;
    let links: HashMap<_, _> = audit.backports.iter().map(|it| (it.commit, &it.links)).collect();
    let links_of = |commit: &Oid| links.get(commit).copied().into_iter().flatten();
    let shipped = shipped_elsewhere(line, since)?;
    let source_reverts = Reverts::read(repo, since.unwrap_or(oldest), line.source)?;

    // Each revert of something in these notes, by its id here and on the source branch.
    let mut undoing = HashSet::new();
    for commit in walk(repo, since, line.commit, false)? {
        if let Some(revert) = reverts.of(commit).filter(|_| !shipped.contains(&commit)) {
            undoing.extend([revert].into_iter().chain(source_reverts.of(commit)));
        }
        let undone = links_of(&commit).filter(|link| link.reverted_on_branch.is_some());
        undoing.extend(
            undone.flat_map(|link| [link.reverted_on_branch, link.reverted_on_source]).flatten(),
        );
    }
    let is_news = |commit: Oid| !undoing.contains(&commit) && !shipped.contains(&commit);

    let mut changes = Vec::new();
    for landing in landings.into_iter().filter(|&landing| reverts.of(landing).is_none()) {
        let before = repo.find_commit(landing)?.parent_id(0).ok();
        let parts = walk(repo, before, landing, false)?;
        let carried: Vec<&Link> = parts.iter().flat_map(links_of).collect();
        // A merge is news if what it merged is. A bundle may hold a revert among other things.
        let mut own = parts.iter().filter(|&&part| part != landing || parts.len() == 1);
        if !own.any(|&part| is_news(part)) && carried.len() <= 1 {
            continue;
        }
        if carried.is_empty() {
            changes.push(describe(repo, landing, landing)?);
        }
        for link in
            carried.iter().filter(|it| it.reverted_on_branch.is_none() && is_news(it.source))
        {
            changes.push(describe(repo, landing, link.source)?);
        }
    }
    Ok(changes)
}

/// The changes that the previous release had as backports, if it is of another line.
fn shipped_elsewhere(
    line: ReleaseCommit<'_>,
    previous: Option<Oid>,
) -> anyhow::Result<HashSet<Oid>> {
    let Some(previous) = previous else { return Ok(HashSet::new()) };
    if line.repo.merge_base(previous, line.commit)? == previous {
        return Ok(HashSet::new());
    }
    let backports = git::audit(line.repo, line.source, previous)?.backports;
    let links = backports.into_iter().flat_map(|backport| backport.links);
    Ok(links.filter(|link| link.reverted_on_branch.is_none()).map(|link| link.source).collect())
}

/// Oldest first.
fn walk(
    repo: &Repository,
    since: Option<Oid>,
    tip: Oid,
    mainline: bool,
) -> Result<Vec<Oid>, git2::Error> {
    let commit = repo.find_commit(tip)?;
    if commit.parent_count() == 1 && commit.parent_id(0).ok() == since {
        return Ok(vec![tip]);
    }
    let mut walk = repo.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(tip)?;
    since.map(|since| walk.hide(since)).transpose()?;
    if mainline {
        walk.simplify_first_parent()?;
    }
    walk.collect()
}

fn describe(repo: &Repository, commit: Oid, source: Oid) -> Result<NotesEntry, git2::Error> {
    let original = repo.find_commit(source)?;
    let message = String::from_utf8_lossy(original.message_bytes());
    let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
    let subject = lines.next().unwrap_or_default();
    // GitHub's merge commit has the title in its body, and the author's work as its second parent.
    let merged = original.parent(1).ok().filter(|_| subject.starts_with("Merge pull request"));
    let title = lines.next().filter(|_| merged.is_some()).unwrap_or(git::without_numbers(subject));
    let author = merged.as_ref().unwrap_or(&original).author();
    Ok(NotesEntry {
        title: title.into(),
        number: git::pull_number(subject).map(|number| Number(number.cast_signed())),
        author: String::from_utf8_lossy(author.name_bytes()).into_owned(),
        login: None,
        labels: Vec::new(),
        commit: Sha(commit),
        source: Sha(source),
    })
}

/// Gives each change the title, author and labels of its source's pull request.
fn credit(cx: &Context<'_>, changes: Vec<NotesEntry>) -> Result<Vec<NotesEntry>> {
    let mut traced = Vec::new();
    for mut change in changes {
        if change.number.is_none() {
            let pull = unless_refused(cx.github.pull_that_landed(change.source))?.flatten();
            change.number = pull.map(|pull| pull.number);
        }
        // A hand-made backport may name its sources in its pull request alone.
        let own = change.number.filter(|_| change.source == change.commit);
        let links = own.map(|own| cx.store.backport(own)).transpose()?.flatten();
        let links = links.map(|backport| backport.links).unwrap_or_default();
        traced.extend(
            links.iter().map(|it| NotesEntry { number: Some(it.source), ..change.clone() }),
        );
        traced.extend(links.is_empty().then_some(change));
    }
    let numbers: BTreeSet<_> = traced.iter().filter_map(|change| change.number).collect();
    let mut pulls = HashMap::new();
    if numbers.len() >= WORTH_LISTING {
        let time = |change: &NotesEntry| {
            Some(cx.git().find_commit(change.source.0).ok()?.time().seconds())
        };
        let since = traced.iter().filter_map(time).min().and_then(Time::from_timestamp_secs);
        let listed = cx.github.issues_updated_since(since.unwrap_or_default())?;
        pulls.extend(listed.into_iter().map(|issue| (issue.number, Some(issue))));
    }
    for change in &mut traced {
        let Some(number) = change.number else { continue };
        if let Entry::Vacant(unread) = pulls.entry(number) {
            unread.insert(cx.github.issue(number)?);
        }
        if let Some(pull) = pulls[&number].as_ref().filter(|issue| issue.is_pull()) {
            change.title = pull.title.clone();
            change.login = pull.user.as_ref().map(|User { login, .. }| login.clone());
            change.labels = pull.labels.iter().map(|Label { name }| name.clone()).collect();
        }
    }
    Ok(traced)
}

fn group(policy: &NotesPolicy, mut changes: Vec<NotesEntry>) -> Vec<Group> {
    let has_any = |change: &NotesEntry, wanted: &[String]| {
        change.labels.iter().any(|label| wanted.iter().any(|it| it.eq_ignore_ascii_case(label)))
    };
    changes.retain(|change| !has_any(change, &policy.exclude_labels));
    let mut groups = Vec::new();
    for group in &policy.groups {
        let own = changes.extract_if(.., |change| has_any(change, &group.labels)).collect();
        groups.push(Group { title: group.title.clone(), changes: own });
    }
    groups.retain(|group| !group.changes.is_empty());
    let title = if groups.is_empty() { "Changes" } else { "Other changes" };
    groups.extend((!changes.is_empty()).then(|| Group { title: title.into(), changes }));
    groups
}
