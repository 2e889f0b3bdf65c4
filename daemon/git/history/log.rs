//! A stretch of history, read once.

use std::cell::OnceCell;
use std::collections::HashMap;

use git2::{Oid, Repository};

use super::Evidence;
use crate::git::repository::{find_commit, range, span_of};
use crate::git::tree::Span;
use crate::git::{Result, message};

pub struct Record {
    pub id: Oid,
    pub message: String,
    pub time: i64,
    pub is_merge: bool,
    title: OnceCell<String>,
}

/// A way in which a message points at a source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Commit(Oid),
    Number(u64),
    Title(String),
}

impl Record {
    pub fn read(repo: &Repository, id: Oid) -> Result<Self> {
        let commit = find_commit(repo, id)?;
        let (time, is_merge) = (commit.time().seconds(), commit.parent_count() > 1);
        Ok(Self {
            id,
            message: message::of(&commit).into_owned(),
            time,
            is_merge,
            title: OnceCell::new(),
        })
    }

    pub fn subject(&self) -> &str {
        message::subject(&self.message)
    }

    pub fn number(&self) -> Option<u64> {
        message::pull_number(self.subject())
    }

    pub fn title(&self) -> &str {
        self.title.get_or_init(|| message::title(self.subject()))
    }

    pub fn span(&self, repo: &Repository) -> Result<Span> {
        span_of(repo, &find_commit(repo, self.id)?)
    }

    /// What a backport's message might call this commit.
    pub fn keys(&self) -> impl Iterator<Item = Key> + use<> {
        let title = Some(self.title().to_owned()).filter(|title| !title.is_empty());
        [Some(Key::Commit(self.id)), self.number().map(Key::Number), title.map(Key::Title)]
            .into_iter()
            .flatten()
    }

    /// The sources that the message points at, strongest first.
    pub fn claims(&self, repo: &Repository) -> Vec<(Evidence, Key)> {
        let trailers =
            message::origins(&self.message).map(|id| (Evidence::Trailer, Key::Commit(id)));
        let mentions = message::mentioned_origins(&self.message).filter_map(|id| expand(repo, id));
        let numbers = message::pull_numbers(self.subject()).into_iter().map(Key::Number);
        let listed = message::listed_subjects(&self.message).flat_map(message::pull_numbers);
        trailers
            .chain(mentions.map(|id| (Evidence::Mention, Key::Commit(id))))
            .chain(numbers.map(|key| (Evidence::PullNumber, key)))
            .chain(listed.map(|number| (Evidence::Bundle, Key::Number(number))))
            .chain([(Evidence::Title, Key::Title(self.title().to_owned()))])
            .collect()
    }
}

/// The commit that a message names by an id, which may be short.
pub fn expand(repo: &Repository, id: &str) -> Option<Oid> {
    repo.find_commit_by_prefix(id).ok().map(|commit| commit.id())
}

pub struct Log {
    /// Parents first.
    pub records: Vec<Record>,
    positions: HashMap<Oid, usize>,
}

impl Log {
    /// The commits that `tip` has and `without` lacks.
    pub fn read(repo: &Repository, without: Oid, tip: Oid) -> Result<Self> {
        let ids = range(repo, &[without], &[tip])?;
        let records = ids.iter().map(|&id| Record::read(repo, id)).collect::<Result<_>>()?;
        Ok(Self { records, positions: ids.into_iter().zip(0..).collect() })
    }

    /// `None`, which sorts first, for a commit from before the log or outside it.
    pub fn position(&self, id: Oid) -> Option<usize> {
        self.positions.get(&id).copied()
    }
}
