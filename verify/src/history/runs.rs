//! Runs, their finished lanes and their decisions.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{History, Json, LaneKey, Result, json};
use crate::error::GateError;
use crate::id::RunId;
use crate::job::TreeId;
use crate::matrix::{Lane, LaneName};
use crate::request::{Progress, Purpose, RunSpec};
use crate::triage::Findings;
use crate::verdict::{Report, Waiver};

pub(crate) struct RunRow {
    pub salt: String,
    pub admitted: Option<DateTime<Utc>>,
    stale: bool,
    woken: HashSet<LaneName>,
    pub progress: Progress,
    pub waivers: Vec<Waiver>,
}

impl RunRow {
    pub fn has_news(&self) -> bool {
        self.stale || !self.woken.is_empty()
    }

    /// The lanes that may be able to go on. A build's job is filed under one of those that share it.
    pub fn lanes_with_news<'a>(&self, lanes: &'a [Lane]) -> impl Iterator<Item = &'a Lane> {
        let woken = lanes.iter().filter(|lane| self.stale || self.woken.contains(&lane.name));
        let builds: HashSet<_> = woken.map(|lane| &lane.build).collect();
        lanes.iter().filter(move |lane| builds.contains(&lane.build))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ActiveRun {
    pub id: RunId,
    pub repository: String,
    pub branch: String,
    pub purpose: Purpose,
    pub created: DateTime<Utc>,
    pub progress: Progress,
}

/// A finished lane, with what it takes to know whether it answers a later run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub findings: Findings,
    pub base: Option<TreeId>,
    pub already_failing_blocks: bool,
    /// A digest of the toolchain and the tags that it was built with.
    #[serde(default)]
    pub setting: String,
    /// When its tests ran, which carrying it over does not change.
    pub at: DateTime<Utc>,
}

impl History {
    pub fn add_run(&self, spec: &RunSpec, now: DateTime<Utc>) -> Result<()> {
        let progress =
            Progress { queued: true, lanes_total: spec.plan.lanes.len(), ..Progress::default() };
        self.execute(
            "INSERT INTO runs (id, repository, branch, purpose, created, progress, waivers, spec)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                spec.id.as_str(),
                spec.repository,
                spec.branch,
                Json(spec.purpose),
                now,
                Json(progress),
                Json(&spec.waivers),
                Json(spec),
            ],
        )
    }

    pub fn spec(&self, run: &RunId) -> Result<Option<RunSpec>> {
        self.document("SELECT spec FROM runs WHERE id = ?", [run.as_str()])
    }

    pub fn run(&self, run: &RunId) -> Result<RunRow> {
        let woken = self.lane_names("SELECT lane FROM woken_lanes WHERE run = ?", run)?;
        let sql = "SELECT salt, admitted, stale, progress, waivers FROM runs WHERE id = ?";
        let mut rows: Vec<_> = self.rows(sql, [run.as_str()], |row| {
            Ok(RunRow {
                salt: row.get(0)?,
                admitted: row.get(1)?,
                stale: row.get(2)?,
                woken: woken.clone(),
                progress: json(row, 3)?,
                waivers: json(row, 4)?,
            })
        })?;
        rows.pop().ok_or_else(|| GateError::UnknownRun(run.clone()))
    }

    /// In order of priority, then of age.
    pub fn active_runs(&self) -> Result<Vec<ActiveRun>> {
        let sql = "SELECT id, repository, branch, purpose, created, progress FROM runs
                   WHERE finished IS NULL ORDER BY rowid";
        let mut runs: Vec<_> = self.rows(sql, [], |row| {
            Ok(ActiveRun {
                id: row.get::<_, String>(0)?.into(),
                repository: row.get(1)?,
                branch: row.get(2)?,
                purpose: json(row, 3)?,
                created: row.get(4)?,
                progress: json(row, 5)?,
            })
        })?;
        runs.sort_by_key(|run| run.purpose);
        Ok(runs)
    }

    pub fn admit(&self, run: &RunId, now: DateTime<Utc>) -> Result<()> {
        self.execute(
            "UPDATE runs SET admitted = ?, progress = json_set(progress, '$.queued', json('false'))
             WHERE id = ?",
            params![now, run.as_str()],
        )
    }

    pub fn wake(&self, run: &RunId, lane: &LaneName) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO woken_lanes VALUES (?, ?)",
            [run.as_str(), lane.as_str()],
        )
    }

    pub fn put_to_sleep(&self, run: &RunId) -> Result<()> {
        self.execute("DELETE FROM woken_lanes WHERE run = ?", [run.as_str()])?;
        self.execute("UPDATE runs SET stale = 0 WHERE id = ? AND stale", [run.as_str()])
    }

    pub fn set_progress(&self, run: &RunId, progress: &Progress) -> Result<()> {
        let sql = "UPDATE runs SET progress = ? WHERE id = ?";
        self.execute(sql, params![Json(progress), run.as_str()])
    }

    pub fn set_waivers(&self, run: &RunId, waivers: &[Waiver]) -> Result<()> {
        let sql = "UPDATE runs SET waivers = ? WHERE id = ?";
        self.execute(sql, params![Json(waivers), run.as_str()])
    }

    pub fn finish_run(&self, report: &Report) -> Result<()> {
        let run = report.run.as_str();
        let sql = "UPDATE runs SET report = ?, finished = ? WHERE id = ?";
        self.execute(sql, params![Json(report), report.finished, run])?;
        self.execute("DELETE FROM decisions WHERE run = ?", [run])
    }

    pub fn report(&self, run: &RunId) -> Result<Option<Report>> {
        self.document("SELECT report FROM runs WHERE id = ?", [run.as_str()])
    }

    pub fn decision<T: DeserializeOwned>(&self, run: &RunId, step: &str) -> Result<Option<T>> {
        let sql = "SELECT decision FROM decisions WHERE run = ? AND step = ?";
        let found = self.value::<Json<T>>(sql, [run.as_str(), step])?;
        Ok(found.map(|Json(decision)| decision))
    }

    pub fn add_decision(&self, run: &RunId, step: &str, decision: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO decisions VALUES (?, ?, ?)";
        self.execute(sql, params![run.as_str(), step, Json(decision)])
    }

    pub fn add_proof(
        &self,
        run: &RunId,
        lane: &LaneKey,
        tree: TreeId,
        proof: &Proof,
    ) -> Result<()> {
        let (name, tree) = (lane.name.as_str(), tree.to_string());
        self.execute(
            "INSERT INTO lanes VALUES (?, ?, ?, ?, ?, ?)",
            params![run.as_str(), name, lane.setup, tree, lane.owner, Json(proof)],
        )
    }

    pub fn finished_lanes(&self, run: &RunId) -> Result<HashSet<LaneName>> {
        self.lane_names("SELECT name FROM lanes WHERE run = ?", run)
    }

    fn lane_names(&self, sql: &str, run: &RunId) -> Result<HashSet<LaneName>> {
        self.rows(sql, [run.as_str()], |row| Ok(row.get::<_, String>(0)?.into()))
    }

    pub fn findings(&self, run: &RunId) -> Result<HashMap<LaneName, Findings>> {
        self.rows("SELECT name, proof FROM lanes WHERE run = ?", [run.as_str()], |row| {
            Ok((row.get::<_, String>(0)?.into(), json::<Proof>(row, 1)?.findings))
        })
    }

    /// The last word on this lane and tree. An older pass never outranks a newer failure.
    pub fn latest_proof(&self, lane: &LaneKey, tree: TreeId) -> Result<Option<(RunId, Proof)>> {
        let mut found: Vec<_> = self.rows(
            "SELECT run, proof FROM lanes WHERE setup = ? AND tree = ? AND owner IN ('', ?)
             ORDER BY rowid DESC LIMIT 1",
            params![lane.setup, tree.to_string(), lane.owner],
            |row| Ok((row.get::<_, String>(0)?.into(), json(row, 1)?)),
        )?;
        Ok(found.pop())
    }
}
