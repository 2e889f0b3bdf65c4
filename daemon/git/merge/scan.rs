//! Finds the files that a merge has to decide, without opening directories that only one side changed.

use std::collections::BTreeMap;

use git2::Oid;

use crate::git::Result;
use crate::git::objects::Objects;
use crate::git::tree::{self, Entry, Path};

/// `ours` is the branch being changed, and `theirs` the change.
#[derive(Clone, Copy)]
pub struct Trees {
    pub base: Option<Oid>,
    pub ours: Oid,
    pub theirs: Oid,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Ours => Self::Theirs,
            Self::Theirs => Self::Ours,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "the target",
            Self::Theirs => "the change",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Versions {
    pub base: Option<Entry>,
    pub ours: Option<Entry>,
    pub theirs: Option<Entry>,
}

impl Versions {
    pub fn of(self, side: Side) -> Option<Entry> {
        match side {
            Side::Ours => self.ours,
            Side::Theirs => self.theirs,
        }
    }

    pub fn with(self, side: Side, entry: Option<Entry>) -> Self {
        match side {
            Side::Ours => Self { ours: entry, ..self },
            Side::Theirs => Self { theirs: entry, ..self },
        }
    }

    pub fn added_by(self, side: Side) -> Option<Entry> {
        self.of(side).filter(|_| self.base.is_none())
    }

    pub fn removed_by(self, side: Side) -> Option<Entry> {
        self.base.filter(|_| self.of(side).is_none())
    }

    pub fn changed_by(self, side: Side) -> bool {
        self.of(side) != self.base
    }

    /// Such a file stays as it is and is no end of a rename. An old branch has thousands.
    fn only_edited_by_ours(self) -> bool {
        self.base.is_some() && self.ours.is_some() && !self.changed_by(Side::Theirs)
    }
}

/// When git meets a file. It breaks ties between renames by that order, and it visits the directories
/// that it put off in the order of a hash table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visit {
    Immediate,
    Deferred(usize),
}

impl Visit {
    /// Whether git is sure to keep our order of two files, met at `self` and at `later`.
    pub fn surely_before(self, later: Self) -> bool {
        self == Self::Immediate || self == later
    }
}

/// Whether it matters where a directory went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relevance {
    None,
    /// One side removed it, and the other added a file directly inside.
    GainedFile,
    /// It is inside such a directory.
    Inherited,
}

pub struct Visited {
    pub versions: Versions,
    pub visit: Visit,
    /// For a file, that of its directory.
    pub relevance: Relevance,
}

pub struct Scan<'a> {
    pub objects: &'a Objects<'a>,
    pub trees: Trees,
    pub files: BTreeMap<Path, Visited>,
    /// The directories that were opened.
    pub directories: BTreeMap<Path, Visited>,
    unopened: Vec<(Path, Versions)>,
}

impl<'a> Scan<'a> {
    pub fn new(objects: &'a Objects<'a>, trees: Trees) -> Result<Self> {
        let [base, ours, theirs] =
            [trees.base, Some(trees.ours), Some(trees.theirs)].map(|id| id.map(Entry::directory));
        let (files, directories) = Default::default();
        let mut scan = Self { objects, trees, files, directories, unopened: Vec::new() };
        scan.open(Path::new(), Versions { base, ours, theirs }, Visit::Immediate, Relevance::None)?;
        Ok(scan)
    }

    /// Opens the directories that only `side` changed, where its renamed files may have gone.
    pub fn open_all(&mut self, side: Side) -> Result<()> {
        let directories: Vec<_> =
            self.unopened.extract_if(.., |(_, versions)| versions.changed_by(side)).collect();
        for (number, (path, versions)) in directories.into_iter().enumerate() {
            self.open(path, versions, Visit::Deferred(number), Relevance::None)?;
        }
        Ok(())
    }

    /// The directories that can be taken from `theirs` whole.
    pub fn directories_from_theirs(&self) -> impl Iterator<Item = (Path, Option<Entry>)> {
        let changed =
            self.unopened.iter().filter(|(_, directory)| directory.changed_by(Side::Theirs));
        changed.map(|(path, directory)| (path.clone(), directory.theirs))
    }

    fn open(
        &mut self,
        directory: Path,
        versions: Versions,
        visit: Visit,
        outer: Relevance,
    ) -> Result<()> {
        let [base, ours, theirs] = [versions.base, versions.ours, versions.theirs]
            .map(|entry| self.objects.tree(entry.map(|entry| entry.id)));
        let (base, ours, theirs) = (base?, ours?, theirs?);
        let rows: Vec<_> = tree::differences([&base, &ours, &theirs])
            .map(|(name, [base, ours, theirs])| (name, Versions { base, ours, theirs }))
            .filter(|(name, versions)| tree::is_directory(name) || !versions.only_edited_by_ours())
            .collect();
        let gained_file = |side: Side| {
            versions.removed_by(side.other()).is_some()
                && rows
                    .iter()
                    .any(|row| !tree::is_directory(row.0) && row.1.added_by(side).is_some())
        };
        let relevance = match outer {
            _ if gained_file(Side::Ours) || gained_file(Side::Theirs) => Relevance::GainedFile,
            Relevance::None => Relevance::None,
            Relevance::GainedFile | Relevance::Inherited => Relevance::Inherited,
        };
        for (name, versions) in rows {
            let path = [&directory, name].concat();
            let contested = versions.changed_by(Side::Ours) && versions.changed_by(Side::Theirs);
            if !tree::is_directory(name) {
                self.files.insert(path, Visited { versions, visit, relevance });
            } else if contested || relevance != Relevance::None || visit != Visit::Immediate {
                self.open(path, versions, visit, relevance)?;
            } else {
                self.unopened.push((path, versions));
            }
        }
        self.directories.insert(directory, Visited { versions, visit, relevance });
        Ok(())
    }
}
