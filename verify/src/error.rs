//! What can go wrong in the gate itself.

use std::io;
use std::path::{Path, PathBuf};

use crate::id::RunId;
use crate::job::FolderError;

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
