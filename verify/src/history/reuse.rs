//! Passes that may stand in for running a test again.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{History, Json, LaneKey, Result, json};
use crate::digest::digest;
use crate::job::{Footprint, ReuseKey};
use crate::verdict::Hardware;

#[derive(Serialize, Deserialize)]
pub(crate) struct Pass {
    pub hardware: BTreeSet<Hardware>,
    pub footprint: Footprint,
}

fn full_key(lane: &LaneKey, test: &str, key: &ReuseKey) -> String {
    digest(&(&lane.setup, test, key))
}

impl History {
    pub fn add_pass(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        Pass { hardware, footprint }: &Pass,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO passes VALUES (?, ?, ?, ?, ?)";
        self.execute(
            sql,
            params![full_key(lane, test, key), lane.owner, Json(hardware), now, Json(footprint)],
        )
    }

    /// Notes that the test has failed with these inputs.
    pub fn bar_key(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        now: DateTime<Utc>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO spoiled_keys VALUES (?, ?, ?)";
        self.execute(sql, params![full_key(lane, test, key), lane.owner, now])
    }

    /// Each pass with these inputs, or none if they have ever failed.
    pub fn passes(
        &self,
        lane: &LaneKey,
        (test, key): (&str, &ReuseKey),
        since: DateTime<Utc>,
    ) -> Result<Vec<Pass>> {
        self.rows(
            "SELECT hardware, footprint FROM passes
             WHERE key = ?1 AND owner IN ('', ?2) AND at > ?3 AND footprint IS NOT NULL
             AND NOT EXISTS (SELECT * FROM spoiled_keys WHERE key = ?1 AND owner IN ('', ?2))",
            params![full_key(lane, test, key), lane.owner, since],
            |row| Ok(Pass { hardware: json(row, 0)?, footprint: json(row, 1)? }),
        )
    }

    /// Turns reuse off for a test in every lane: what its key leaves out, it leaves out in all.
    pub fn ban_reuse(&self, lane: &LaneKey, test: &str, now: DateTime<Utc>) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO reuse_bans VALUES (?, ?, ?, ?)";
        self.execute(sql, params![lane.repository, test, lane.owner, now])
    }

    pub fn lift_reuse_ban(&self, test: &str) -> Result<bool> {
        let sql = "DELETE FROM reuse_bans WHERE test = ? RETURNING owner";
        let lifted: Vec<String> = self.rows(sql, [test], |row| row.get(0))?;
        Ok(!lifted.is_empty())
    }

    pub fn has_banned_since(&self, lane: &LaneKey, since: DateTime<Utc>) -> Result<bool> {
        let sql = "SELECT 1 FROM reuse_bans WHERE repository = ? AND owner IN ('', ?) AND at >= ?";
        Ok(self.value::<bool>(sql, params![lane.repository, lane.owner, since])?.is_some())
    }

    pub fn reuse_bans(&self, lane: &LaneKey) -> Result<BTreeSet<String>> {
        let sql = "SELECT test FROM reuse_bans WHERE repository = ? AND owner IN ('', ?)";
        self.rows(sql, params![lane.repository, lane.owner], |row| row.get(0))
    }
}
