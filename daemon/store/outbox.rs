//! The comments and check runs that GitHub shows, or is about to.

use serde::{Deserialize, Serialize};

use super::{Json, RepositoryStore, Result};
use crate::ids::{CheckRunId, CommentId, Number, Sha};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutgoingComment {
    pub issue: Number,
    pub body: String,
    pub id: Option<CommentId>,
}

/// The newest check run of one name on one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownCheck {
    /// From 1. It is part of the `external_id` by which the check run is found again.
    pub attempt: u32,
    pub id: Option<CheckRunId>,
    pub completed: bool,
    /// It is a success, or may be.
    pub green: bool,
    /// Of the content that was last sent.
    pub digest: String,
    /// No answer to that write was seen.
    pub in_doubt: bool,
}

impl RepositoryStore<'_> {
    pub fn comment(self, key: &str) -> Result<Option<OutgoingComment>> {
        let sql = "SELECT record FROM comments WHERE repository = ? AND key = ?";
        self.store.record(sql, (self.repository, key))
    }

    pub fn save_comment(self, key: &str, comment: &OutgoingComment) -> Result<()> {
        let row = (self.repository, key, Json(comment));
        self.store.execute("REPLACE INTO comments VALUES (?, ?, ?)", row).map(drop)
    }

    pub fn check(self, head: Sha, name: &str) -> Result<Option<ShownCheck>> {
        let sql = "SELECT record FROM checks WHERE repository = ? AND head = ? AND name = ?";
        self.store.record(sql, (self.repository, head, name))
    }

    pub fn save_check(self, head: Sha, name: &str, check: &ShownCheck) -> Result<()> {
        let row = (self.repository, head, name, Json(check));
        self.store.execute("REPLACE INTO checks VALUES (?, ?, ?, ?)", row).map(drop)
    }
}
