//! How what a clone would have reaches a job: a tree, its history, submodules and LFS content.
//!
//! Whoever holds the credential fetches into the repository's git folder. A job only reads that.

mod checkout;
mod fetch;
mod stage;
mod store;

use std::fmt;
use std::path::PathBuf;

use git2::Oid;
use serde::{Deserialize, Serialize};

pub use checkout::check_out;
pub use fetch::Origin;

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
    /// A digest of the repository's tags, on which `git describe` depends.
    pub(crate) fn tags(&self) -> String {
        let tags = store::Store::open(&self.repository).and_then(|store| store.tags());
        crate::digest::digest(&tags.unwrap_or_default())
    }
}
