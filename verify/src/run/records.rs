//! The gate's state, for those who only look.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};

use super::layout::Layout;
use super::{ActiveRun, FlakyTest, Result, RunId, Status};
use crate::fleet::Runner;
use crate::history::History;
use crate::matrix::Plan;
use crate::verdict::{JobReport, LogRef, Report};

/// Reads the gate's state without changing it or waiting for it, from any thread or process.
pub struct Records(Mutex<History>);

impl Records {
    pub fn open(state: &Path) -> Result<Self> {
        Ok(Self(Mutex::new(History::open(state)?)))
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` until the run is done.
    pub fn report(&self, id: &RunId) -> Result<Option<Report>> {
        self.history().report(id)
    }

    pub(super) fn status(&self, id: &RunId) -> Result<Status> {
        Ok(match self.report(id)? {
            Some(report) => Status::Done(Box::new(report)),
            None => Status::Running(self.history().run(id)?.progress),
        })
    }

    pub fn plan(&self, id: &RunId) -> Result<Option<Plan>> {
        Ok(self.history().spec(id)?.map(|spec| spec.plan))
    }

    /// A run's jobs so far, oldest first.
    pub fn jobs(&self, id: &RunId) -> Result<Vec<JobReport>> {
        Ok(self.history().jobs(id)?.into_iter().map(|job| job.report).collect())
    }

    /// `None` if there is no such log, or if it is anything but a plain file in its job's folder.
    pub fn log(&self, log: &LogRef) -> Result<Option<File>> {
        Ok(Layout(self.history().work_folder()?).job(&log.job).open_log(&log.name).ok())
    }

    /// For telling a person. To read a log, use [`Self::log`].
    pub fn log_path(&self, log: &LogRef) -> Result<PathBuf> {
        Ok(Layout(self.history().work_folder()?).job(&log.job).log_path(&log.name))
    }

    pub fn flaky_tests(&self, since: DateTime<Utc>) -> Result<Vec<FlakyTest>> {
        self.history().flaky_tests(since)
    }

    /// The devices or nodes, as the gate last saw them.
    pub fn runners(&self) -> Result<Vec<Runner>> {
        let history = self.history();
        let (mut runners, quarantined) = (history.runners()?, history.quarantined()?);
        for runner in &mut runners {
            if let Some(entry) = quarantined.iter().find(|entry| entry.runner == runner.name) {
                runner.fault = Some(entry.reason.clone());
                runner.quarantined = Some(entry.since);
            }
        }
        Ok(runners)
    }

    /// The runs that are not done, in order of priority.
    pub fn queue(&self) -> Result<Vec<ActiveRun>> {
        self.history().active_runs()
    }
}
