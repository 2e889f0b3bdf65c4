//! What tests did before: on landed trees, and under earlier attempts at one change.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{History, Json, Result, json};
use crate::job::TreeId;
use crate::matrix::LaneName;
use crate::triage::{Charge, TreeResults};
use crate::verdict::Hardware;

/// Under what a lane's past is filed.
#[derive(Clone, Debug)]
pub(crate) struct LaneKey {
    pub repository: String,
    pub name: LaneName,
    /// Changes with anything in the lane or the fleet's settings that could change a result.
    pub setup: String,
    /// This change to this branch, in this lane.
    pub change: String,
    /// Empty unless the head needed approval. Reads see what is everybody's and the owner's own;
    /// writes touch only the owner's.
    pub owner: String,
}

impl LaneKey {
    /// For what is learned from landed code.
    pub fn shared(&self) -> Self {
        Self { owner: String::new(), ..self.clone() }
    }
}

/// What planning a lane goes by. It never bears on a verdict.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Habits {
    pub seconds: BTreeMap<String, f64>,
    pub hardware: BTreeSet<Hardware>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FlakyTest {
    pub repository: String,
    pub lane: LaneName,
    pub test: String,
    /// On how many landed trees it both failed and passed.
    pub trees: u32,
    pub last_seen: DateTime<Utc>,
}

impl History {
    pub fn baseline(&self, lane: &LaneKey, tree: TreeId) -> Result<TreeResults> {
        let sql = "SELECT results FROM baselines WHERE setup = ? AND tree = ?";
        Ok(self.document(sql, [&lane.setup, &tree.to_string()])?.unwrap_or_default())
    }

    /// Adds to what is known of a tree, and notes the tests that it has now both failed and passed.
    pub fn add_baseline(
        &self,
        lane: &LaneKey,
        tree: TreeId,
        news: TreeResults,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let mut known = self.baseline(lane, tree)?;
        let tree = tree.to_string();
        for test in known.update(news) {
            let sql = "INSERT OR REPLACE INTO flakes VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, params![lane.repository, lane.name.as_str(), test, tree, now])?;
        }
        let sql = "INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?)";
        self.execute(sql, params![lane.setup, tree, now, Json(known)])
    }

    pub fn flaky(&self, lane: &LaneKey, since: DateTime<Utc>) -> Result<BTreeSet<String>> {
        let sql = "SELECT test FROM flakes WHERE repository = ? AND lane = ? AND at >= ?";
        self.rows(sql, params![lane.repository, lane.name.as_str(), since], |row| row.get(0))
    }

    pub fn flaky_tests(&self, since: DateTime<Utc>) -> Result<Vec<FlakyTest>> {
        let sql = "SELECT repository, lane, test, count(*), max(at) FROM flakes WHERE at >= ?
                   GROUP BY 1, 2, 3 ORDER BY 4 DESC, 5 DESC";
        self.rows(sql, [since], |row| {
            Ok(FlakyTest {
                repository: row.get(0)?,
                lane: row.get::<_, String>(1)?.into(),
                test: row.get(2)?,
                trees: row.get(3)?,
                last_seen: row.get(4)?,
            })
        })
    }

    pub fn habits(&self, lane: &LaneKey) -> Result<Habits> {
        let sql = "SELECT habits FROM habits WHERE setup = ?";
        Ok(self.document(sql, [&lane.setup])?.unwrap_or_default())
    }

    pub fn set_habits(&self, lane: &LaneKey, habits: &Habits, now: DateTime<Utc>) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO habits VALUES (?, ?, ?)";
        self.execute(sql, params![lane.setup, now, Json(habits)])
    }

    /// Where a test has two charges, the proven one counts.
    pub fn charges(&self, lane: &LaneKey) -> Result<BTreeMap<String, Charge>> {
        let sql = "SELECT test, charge FROM charges WHERE change = ? AND owner IN ('', ?)
                   ORDER BY charge ->> 'proven'";
        let charges: Vec<(String, Charge)> =
            self.rows(sql, [&lane.change, &lane.owner], |row| Ok((row.get(0)?, json(row, 1)?)))?;
        Ok(charges.into_iter().collect())
    }

    /// A proven charge is never replaced by an unproven one.
    pub fn add_charge(
        &self,
        lane: &LaneKey,
        test: &str,
        charge: &Charge,
        now: DateTime<Utc>,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO charges VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET at = excluded.at, charge = excluded.charge
             WHERE excluded.charge ->> 'proven' >= charge ->> 'proven'",
            params![lane.change, lane.owner, test, now, Json(charge)],
        )
    }

    pub fn drop_charge(&self, lane: &LaneKey, test: &str) -> Result<()> {
        let sql = "DELETE FROM charges WHERE change = ? AND owner = ? AND test = ?";
        self.execute(sql, params![lane.change, lane.owner, test])
    }
}
