//! What the operator must hear about, for as long as it lasts.

use serde::{Deserialize, Serialize};

use super::{Json, RepositoryStore, Result, Store};
use crate::clock::Time;
use crate::ids::RepositoryId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub repository: RepositoryId,
    pub key: String,
    pub message: String,
    pub since: Time,
}

impl Store {
    pub fn alerts(&self) -> Result<Vec<Alert>> {
        self.records("SELECT record FROM alerts ORDER BY repository, key", [])
    }
}

impl RepositoryStore<'_> {
    pub fn raise(self, key: &str, message: &str, now: Time) -> Result<()> {
        let sql = "SELECT record FROM alerts WHERE repository = ? AND key = ?";
        let known: Option<Alert> = self.store.record(sql, (self.repository, key))?;
        if known.as_ref().is_some_and(|alert| alert.message == message) {
            return Ok(());
        }
        tracing::error!(repository = %self.repository, alert = key, "{message}");
        let since = known.map_or(now, |alert| alert.since);
        let alert =
            Alert { repository: self.repository, key: key.into(), message: message.into(), since };
        let sql = "REPLACE INTO alerts VALUES (?, ?, ?)";
        self.store.execute(sql, (self.repository, key, Json(alert))).map(drop)
    }

    pub(crate) fn clear_all(self) -> Result<()> {
        self.store.execute("DELETE FROM alerts WHERE repository = ?", [self.repository]).map(drop)
    }

    pub fn clear(self, key: &str) -> Result<()> {
        let sql = "DELETE FROM alerts WHERE repository = ? AND key = ?";
        self.store.execute(sql, (self.repository, key)).map(drop)
    }
}
