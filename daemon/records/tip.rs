//! The record of a branch that the daemon follows.

use serde::{Deserialize, Serialize};
use stablehand_verify::verdict::Verdict;

use crate::clock::Time;
use crate::ids::{RunId, Sha};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tip {
    pub branch: String,
    pub commit: Sha,
    pub moved_at: Time,
    /// The changes up to this commit have been verified, or were there at first sight.
    pub settled: Sha,
    pub running: Vec<RunId>,
    pub health: Option<Health>,
    /// When the last full run began.
    pub scheduled_at: Option<Time>,
}

/// What the newest finished run found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub verdict: Verdict,
    pub run: RunId,
    pub commit: Sha,
    pub at: Time,
}

impl Tip {
    pub(crate) fn new(branch: &str, commit: Sha, now: Time) -> Self {
        let (running, health, scheduled_at) = Default::default();
        Self {
            branch: branch.into(),
            commit,
            moved_at: now,
            settled: commit,
            running,
            health,
            scheduled_at,
        }
    }
}
