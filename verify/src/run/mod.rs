//! A run: one plan, verified on one tree.
//!
//! Each lane is a plain procedure ([`lane`]) that asks for jobs by name and stops at the first whose
//! result is missing. Whenever a job ends, the lanes that it serves are played again from the top. A
//! name always leads to the same job, and a choice that rests on the past is stored when it is first
//! made, so a replay goes the same way and a restart is nothing special.

mod baseline;
mod dispatch;
mod engine;
mod lane;
mod layout;
mod observe;
mod records;
mod replay;
mod retention;
mod rules;
mod select;
mod spec;
mod summary;
mod testing;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};

use engine::Engine;
pub use records::Records;
pub use rules::{Rules, Share};
pub use spec::{Progress, Purpose, Regression, Revision, RunId, RunSpec, Status, Trust};

use crate::fleet::{Check, FleetConfig};
pub use crate::history::{ActiveRun, FlakyTest};
use crate::job::FolderError;
use crate::verdict::Waiver;

type Result<T> = std::result::Result<T, GateError>;

/// A fault of the gate's own. What goes wrong in a job or the fleet is part of the report.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("the gate has no run {0}")]
    UnknownRun(RunId),
    #[error("the gate's run {0} is about something else; give each attempt an id of its own")]
    IdTaken(RunId),
    #[error("{} was written by a newer Stablehand; run that version or a later one", .0.display())]
    NewerDatabase(PathBuf),
    #[error("the gate's database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the gate's database could not be brought up to date: {0}")]
    Migration(#[from] rusqlite_migration::Error),
    #[error(transparent)]
    File(#[from] FolderError),
}

impl GateError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| FolderError { path: path.to_owned(), source }.into()
    }
}

/// Shared between threads. Every call may touch the disk, but none waits for a job.
pub struct Gate {
    engine: Mutex<Engine>,
    /// Makes processes that share the state folder take turns.
    lock: PathBuf,
    records: Records,
}

impl Gate {
    /// `program` is the `stablehand` binary.
    pub fn open(fleet: FleetConfig, state: &Path, program: &Path) -> Result<Self> {
        let state = std::path::absolute(state).map_err(GateError::at(state))?;
        let program = std::path::absolute(program).map_err(GateError::at(program))?;
        Ok(Self {
            engine: Mutex::new(Engine::open(fleet, &state, program)?),
            lock: state.join("gate.lock"),
            records: Records::open(&state)?,
        })
    }

    /// Records a run. Starting the same one again changes nothing.
    pub fn start(&self, spec: &RunSpec, now: DateTime<Utc>) -> Result<()> {
        self.in_turn(|engine| engine.start(spec, now))
    }

    /// Does what can be done now. Call it until the run is done, or cancel the run.
    pub fn advance(&self, id: &RunId, now: DateTime<Utc>) -> Result<Status> {
        self.in_turn(|engine| engine.advance(id, now))
    }

    /// Does nothing to a run that is done or unknown.
    pub fn cancel(&self, id: &RunId, now: DateTime<Utc>) -> Result<()> {
        self.in_turn(|engine| engine.cancel(id, now))
    }

    /// Replaces a run's waivers, whether or not it is done. Nothing runs again.
    pub fn waive(&self, id: &RunId, waivers: &[Waiver]) -> Result<()> {
        self.in_turn(|engine| engine.waive(id, waivers))
    }

    /// Forgets the runs, logs, builds and results that are older than `keep`.
    pub fn prune(&self, keep: Duration, now: DateTime<Utc>) -> Result<()> {
        self.in_turn(|engine| engine.prune(keep, now))
    }

    /// Checks the work folder, and this machine's devices and sandbox or the cluster's nodes.
    pub fn check(&self) -> Vec<Check> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner).check()
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    fn in_turn<T>(&self, work: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
        // All that matters is in the database, where a panic leaves nothing half done.
        let mut engine = self.engine.lock().unwrap_or_else(PoisonError::into_inner);
        let lock = File::create(&self.lock).map_err(GateError::at(&self.lock))?;
        lock.lock().map_err(GateError::at(&self.lock))?;
        work(&mut engine)
    }
}
