//! A run: one plan, verified on one tree.

mod rules;
mod spec;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

pub use rules::{Rules, Share};
pub use spec::{Progress, Purpose, Regression, Revision, RunId, RunSpec, Status, Trust};

use crate::fleet::{Check, FleetConfig, Runner};
use crate::matrix::LaneName;
use crate::verdict::{JobReport, LogRef, Report, Waiver};

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("the gate has no run {0}")]
    UnknownRun(RunId),
    #[error("the gate cannot run anything yet")]
    Unfinished,
}

/// Shared between threads. Every call may touch the disk, but none waits for a job.
pub struct Gate(Records);

impl Gate {
    /// `program` is the `stablehand` binary.
    pub fn open(_fleet: FleetConfig, state: &Path, _program: &Path) -> Result<Self, GateError> {
        Records::open(state).map(Self)
    }

    /// Records a run. Starting the same id again changes nothing.
    pub fn start(&self, _spec: &RunSpec, _now: DateTime<Utc>) -> Result<(), GateError> {
        Err(GateError::Unfinished)
    }

    /// Call it until the run is done, or cancel the run.
    pub fn advance(&self, _id: &RunId, _now: DateTime<Utc>) -> Result<Status, GateError> {
        Err(GateError::Unfinished)
    }

    /// Does nothing to a run that is done or unknown.
    pub fn cancel(&self, _id: &RunId, _now: DateTime<Utc>) -> Result<(), GateError> {
        Err(GateError::Unfinished)
    }

    /// Replaces a run's waivers, whether or not it is done. Nothing runs again.
    pub fn waive(&self, _id: &RunId, _waivers: &[Waiver]) -> Result<(), GateError> {
        Err(GateError::Unfinished)
    }

    /// Forgets the runs, logs and history that are older than `keep`.
    pub fn prune(&self, _keep: Duration, _now: DateTime<Utc>) -> Result<(), GateError> {
        Err(GateError::Unfinished)
    }

    /// Checks the sandbox, the folders and the devices or the cluster.
    pub fn check(&self) -> Vec<Check> {
        Vec::new()
    }

    pub fn records(&self) -> &Records {
        &self.0
    }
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ActiveRun {
    pub id: RunId,
    pub repository: String,
    pub branch: String,
    pub purpose: Purpose,
    pub created: DateTime<Utc>,
    pub progress: Progress,
}

/// Reads the gate's state without changing it or waiting for it, from any thread or process.
pub struct Records(pub PathBuf);

impl Records {
    pub fn open(state: &Path) -> Result<Self, GateError> {
        Ok(Self(state.to_owned()))
    }

    /// `None` until the run is done.
    pub fn report(&self, _id: &RunId) -> Result<Option<Report>, GateError> {
        Ok(None)
    }

    /// A run's jobs so far, oldest first.
    pub fn jobs(&self, _id: &RunId) -> Result<Vec<JobReport>, GateError> {
        Ok(Vec::new())
    }

    /// `None` if there is no such log, or no longer.
    pub fn log(&self, _log: &LogRef) -> Result<Option<File>, GateError> {
        Ok(None)
    }

    pub fn log_path(&self, log: &LogRef) -> Result<PathBuf, GateError> {
        Ok(self.0.join(log.name.as_str()))
    }

    pub fn flaky_tests(&self, _since: DateTime<Utc>) -> Result<Vec<FlakyTest>, GateError> {
        Ok(Vec::new())
    }

    /// The devices or nodes, as the gate last saw them.
    pub fn runners(&self) -> Result<Vec<Runner>, GateError> {
        Ok(Vec::new())
    }

    /// The runs that are not done, in order of priority.
    pub fn queue(&self) -> Result<Vec<ActiveRun>, GateError> {
        Ok(Vec::new())
    }
}
