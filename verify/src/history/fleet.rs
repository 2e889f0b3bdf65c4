//! The fleet's runners, and the folders that count against its disk budget.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use rusqlite::params;

use super::{History, Json, Result};
use crate::fleet::Runner;
use crate::id::RunId;

#[derive(Clone, Debug)]
pub(crate) struct Quarantine {
    pub runner: String,
    pub reason: String,
    pub since: DateTime<Utc>,
    /// When its last health check began.
    pub checked: Option<DateTime<Utc>>,
}

/// When a folder was last used, and its size unless it has changed since it was measured.
pub(crate) type FolderUse = (DateTime<Utc>, Option<i64>);

impl History {
    pub fn instance(&self) -> Result<String> {
        Ok(self.value("SELECT instance FROM gate", [])?.unwrap_or_default())
    }

    pub fn work_folder(&self) -> Result<PathBuf> {
        Ok(OsString::from_vec(self.value("SELECT work FROM gate", [])?.unwrap_or_default()).into())
    }

    pub fn set_work_folder(&self, work: &Path) -> Result<()> {
        self.execute("UPDATE gate SET work = ?1 WHERE work != ?1", [work.as_os_str().as_bytes()])
    }

    pub fn runners(&self) -> Result<Vec<Runner>> {
        Ok(self.document("SELECT runners FROM gate", [])?.unwrap_or_default())
    }

    pub fn set_runners(&self, runners: &[Runner]) -> Result<()> {
        self.execute("UPDATE gate SET runners = ?1 WHERE runners != ?1", [Json(runners)])
    }

    pub fn quarantined(&self) -> Result<Vec<Quarantine>> {
        self.rows("SELECT runner, reason, since, checked FROM quarantine", [], |row| {
            Ok(Quarantine {
                runner: row.get(0)?,
                reason: row.get(1)?,
                since: row.get(2)?,
                checked: row.get(3)?,
            })
        })
    }

    pub fn quarantine(&self, entry: &Quarantine) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO quarantine VALUES (?, ?, ?, ?)";
        self.execute(sql, params![entry.runner, entry.reason, entry.since, entry.checked])
    }

    pub fn release(&self, runner: &str) -> Result<()> {
        self.execute("DELETE FROM quarantine WHERE runner = ?", [runner])
    }

    /// Keeps a folder from being evicted until the run ends.
    pub fn lease(&self, run: &RunId, folder: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO leases VALUES (?, ?)", [run.as_str(), folder])
    }

    pub fn end_leases(&self, run: &RunId, now: DateTime<Utc>) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO folders SELECT folder, ?, NULL FROM leases WHERE run = ?";
        self.execute(sql, params![now, run.as_str()])?;
        self.execute("DELETE FROM leases WHERE run = ?", [run.as_str()])
    }

    pub fn leased_folders(&self) -> Result<HashSet<String>> {
        self.rows("SELECT folder FROM leases", [], |row| row.get(0))
    }

    pub fn folders(&self) -> Result<HashMap<String, FolderUse>> {
        self.rows("SELECT name, used, bytes FROM folders", [], |row| {
            Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
        })
    }

    pub fn set_folder(&self, name: &str, (used, bytes): FolderUse) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO folders VALUES (?, ?, ?)", params![name, used, bytes])
    }

    pub fn drop_folder(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM folders WHERE name = ?", [name])
    }
}
