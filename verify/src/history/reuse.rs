//! Passes that may stand in for running a test again.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use rusqlite::params;

use super::{History, Json, LaneKey, Result, json};
use crate::digest;
use crate::job::ReuseKey;
use crate::verdict::Hardware;

fn full_key(lane: &LaneKey, test: &str, key: &ReuseKey) -> String {
    digest(&(&lane.setup, test, key))
}

impl History {
    pub fn add_pass(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        hardware: &BTreeSet<Hardware>,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO passes VALUES (?, ?, ?, ?)";
        self.execute(sql, params![full_key(lane, test, key), lane.owner, Json(hardware), now])
    }

    pub fn spoil(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        now: DateTime<Utc>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO spoiled_keys VALUES (?, ?, ?)";
        self.execute(sql, params![full_key(lane, test, key), lane.owner, now])
    }

    /// The hardware of each pass with these inputs, or nothing if they have ever failed.
    pub fn passes(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        since: DateTime<Utc>,
    ) -> Result<Vec<BTreeSet<Hardware>>> {
        self.rows(
            "SELECT hardware FROM passes WHERE key = ?1 AND owner IN ('', ?2) AND at > ?3
             AND NOT EXISTS (SELECT * FROM spoiled_keys WHERE key = ?1 AND owner IN ('', ?2))",
            params![full_key(lane, test, key), lane.owner, since],
            |row| json(row, 0),
        )
    }

    /// Turns reuse off for a test in every lane: what its key leaves out, it leaves out in all.
    pub fn ban_reuse(&self, lane: &LaneKey, test: &str, now: DateTime<Utc>) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO reuse_bans VALUES (?, ?, ?, ?)";
        self.execute(sql, params![lane.repository, test, lane.owner, now])
    }

    pub fn has_banned_since(&self, lane: &LaneKey, since: DateTime<Utc>) -> Result<bool> {
        let sql = "SELECT 1 FROM reuse_bans WHERE repository = ? AND owner IN ('', ?) AND at >= ?";
        Ok(self.value::<bool>(sql, params![lane.repository, lane.owner, since])?.is_some())
    }

    pub fn reuse_bans(&self, lane: &LaneKey) -> Result<BTreeSet<String>> {
        let sql = "SELECT test FROM reuse_bans WHERE repository = ? AND owner IN ('', ?)";
        self.rows(sql, [&lane.repository, &lane.owner], |row| row.get(0))
    }
}
