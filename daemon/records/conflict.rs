//! The record of a conflict, with the ways out of it.

use serde::{Deserialize, Serialize};

use super::RequestState;
use crate::clock::Time;
use crate::git::{self, Prerequisite};
use crate::ids::{Number, RequestId, Sha};

/// One for each request that ever conflicted, as of the last try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConflictRecord {
    pub request: RequestId,
    pub sources: Vec<Number>,
    pub target: String,
    /// The target's commit, the commit that does not apply, and its files and hunks.
    pub conflict: git::Conflict,
    /// What a person must pick, in order.
    pub commits: Vec<Sha>,
    /// The name offered for their branch, by which their pull request is recognised.
    pub branch: String,
    /// With these picked first, a trial pick was clean.
    pub prerequisites: Vec<Prerequisite>,
    pub offer: Option<Offer>,
    pub opened_at: Time,
    pub resolution: Option<Resolution>,
}

/// Another branch's backport of the change, which picks cleanly here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub branch: String,
    pub commits: Vec<Sha>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub at: Time,
    /// What the request became.
    pub state: RequestState,
}
