//! The things that a task can be about.

use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::github::Reaction;
use crate::ids::{CommentId, Number, RequestId, RunId, Sha};

/// When a task wants to run again, if nothing wakes it first.
pub type Again = Option<Time>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Installations,
    Housekeeping,
    /// Finds what no webhook announced.
    Sweep,
    Fetch,
    Compact,
    Branch(String),
    Pull(Number),
    Issue(Number),
    /// A re-run button was pressed.
    Rerun(Sha),
    Request(RequestId),
    Run(RunId),
    Reaction(CommentId, Reaction),
    /// A comment in the outbox, by its key.
    Comment(String),
    Releases,
    Announcement(String),
}

/// A repository's tasks run one at a time in each lane, so they need no locks of their own, and
/// waiting for GitHub never keeps a GPU idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    GitHub,
    Fleet,
}

impl Subject {
    pub fn lane(&self) -> Lane {
        if matches!(self, Self::Run(_)) { Lane::Fleet } else { Lane::GitHub }
    }

    /// Lowest first: learn what happened, then act on it, then tell. A comment that waits its turn
    /// is written once for many changes.
    pub fn priority(&self) -> u8 {
        match self {
            Self::Reaction(..) => 0,
            Self::Installations | Self::Sweep | Self::Fetch => 1,
            Self::Branch(_) | Self::Rerun(_) => 2,
            Self::Pull(_) | Self::Issue(_) => 3,
            Self::Request(_) | Self::Run(_) => 4,
            Self::Releases => 5,
            Self::Comment(_) | Self::Announcement(_) => 6,
            Self::Housekeeping | Self::Compact => 7,
        }
    }

    /// The variant's name, for metrics.
    pub fn kind(&self) -> String {
        let name = format!("{self:?}");
        name.split('(').next().unwrap_or_default().to_lowercase()
    }
}
