//! How a git tree reaches a job.

use std::fmt;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Odb, Oid, Repository};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TreeId(pub Oid);

impl TryFrom<String> for TreeId {
    type Error = git2::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<TreeId> for String {
    fn from(tree: TreeId) -> Self {
        tree.to_string()
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A tree, and a git repository that holds it and that the job's machine can read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub repository: PathBuf,
    pub tree: TreeId,
}

impl Source {
    /// Copies the tree into the bare repository `store`, for machines that cannot see this one.
    /// Only what the store lacks is written.
    pub fn staged_in(&self, store: &Path) -> Result<Self, git2::Error> {
        let from = Repository::open(&self.repository)?;
        let to = Repository::open_bare(store).or_else(|_| Repository::init_bare(store))?;
        copy_tree(&from, self.tree.0, &to.odb()?)?;
        Ok(Self { repository: store.to_owned(), tree: self.tree })
    }
}

/// A tree is written after its entries, so one that is present is whole, even after a crash.
fn copy_tree(from: &Repository, tree: Oid, to: &Odb) -> Result<(), git2::Error> {
    if to.exists(tree) {
        return Ok(());
    }
    let objects = from.odb()?;
    let copy = |id| objects.read(id).and_then(|object| to.write(object.kind(), object.data()));
    for entry in &from.find_tree(tree)? {
        match entry.kind() {
            Some(ObjectType::Tree) => copy_tree(from, entry.id(), to)?,
            Some(ObjectType::Blob) if !to.exists(entry.id()) => drop(copy(entry.id())?),
            _ => {}
        }
    }
    copy(tree).map(drop)
}
