//! Keeps the work folder and the database from growing without end.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use walkdir::WalkDir;

use super::engine::Engine;
use super::layout::{BUILDS, JOBS, SNAPSHOTS, SOURCES, warm_in};
use super::{GateError, Result};
use crate::history::before;
use crate::job::{disk, warm_lock};

/// Pruning reads all that is stored, and callers need not keep count of when they last asked.
const PRUNE_EVERY: Duration = Duration::from_hours(1);

struct Folder {
    name: String,
    used: DateTime<Utc>,
    bytes: u64,
    leased: bool,
}

impl Engine {
    pub(super) fn prune(&mut self, keep: Duration, now: DateTime<Utc>) -> Result<()> {
        self.review_quarantine(now)?;
        let cutoff = before(now, keep);
        if before(cutoff, PRUNE_EVERY) < self.pruned {
            return Ok(());
        }
        for run in self.history.active_runs()? {
            if run.created < cutoff && !self.driven.contains_key(&run.id) {
                self.cancel(&run.id, now)?;
            }
        }
        self.history.atomically(|| self.history.forget_before(cutoff))?;
        let jobs = self.history.job_ids()?;
        for name in self.entries(JOBS)?.into_iter().filter(|name| !jobs.contains(name)) {
            remove(&self.layout.path(JOBS).join(name))?;
        }
        for folder in self.folders()?.iter().filter(|folder| folder.used < cutoff) {
            self.evict(folder)?;
        }
        self.pruned = cutoff;
        self.keep_within_budget()
    }

    pub(super) fn keep_within_budget(&self) -> Result<()> {
        self.shrink(|_| self.config.disk_budget_gib.saturating_mul(1 << 30))
    }

    /// After a job found the disk full, which shows that the budget is too generous for now.
    pub(super) fn make_room(&self) -> Result<()> {
        self.shrink(|total| total / 2)
    }

    /// Snapshots go first: they lean on the other folders, and the compiler cache makes one again.
    fn shrink(&self, limit: impl FnOnce(u64) -> u64) -> Result<()> {
        let mut folders = self.folders()?;
        folders.sort_by_key(|folder| (!folder.name.starts_with(SNAPSHOTS), folder.used));
        let mut total: u64 = folders.iter().map(|folder| folder.bytes).sum();
        let limit = limit(total);
        for folder in &folders {
            if total > limit && self.evict(folder)? {
                total -= folder.bytes;
            }
        }
        Ok(())
    }

    /// Measures only the folders that runs have used since the last time.
    fn folders(&self) -> Result<Vec<Folder>> {
        let (mut known, leased) = (self.history.folders()?, self.history.leased_folders()?);
        let mut folders = Vec::new();
        self.history.atomically(|| {
            for kind in [BUILDS, SNAPSHOTS, SOURCES] {
                for name in self.entries(kind)?.iter().map(|entry| format!("{kind}/{entry}")) {
                    let (used, mut bytes) = known.remove(&name).unwrap_or_default();
                    let leased = leased.contains(&name);
                    if bytes.is_none() && !leased {
                        bytes = Some(size(&self.layout.path(&name)).cast_signed());
                        self.history.set_folder(&name, (used, bytes))?;
                    }
                    let bytes = bytes.unwrap_or_default().cast_unsigned();
                    folders.push(Folder { name, used, bytes, leased });
                }
            }
            known.keys().try_for_each(|gone| self.history.drop_folder(gone))
        })?;
        Ok(folders)
    }

    fn entries(&self, kind: &str) -> Result<Vec<String>> {
        let path = self.layout.path(kind);
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(GateError::at(&path))?,
        };
        Ok(entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect())
    }

    /// Returns whether the folder is gone. One that is in use stays.
    fn evict(&self, folder: &Folder) -> Result<bool> {
        let path = self.layout.path(&folder.name);
        // Whoever holds this lock is using the folder.
        let lock = File::options().write(true).open(warm_lock(&warm_in(&path))).ok();
        if folder.leased || lock.as_ref().is_some_and(|lock| lock.try_lock().is_err()) {
            return Ok(false);
        }
        // Renamed first, so that a crash cannot leave half a folder that looks whole.
        let doomed = path.with_extension("evicted");
        if path != doomed {
            remove(&doomed)?;
            fs::rename(&path, &doomed).map_err(GateError::at(&path))?;
        }
        drop(lock);
        remove(&doomed).map(|()| true)
    }
}

/// A file with several names counts once.
fn size(folder: &Path) -> u64 {
    let files = WalkDir::new(folder)
        .into_iter()
        .filter_map(|entry| fs::symlink_metadata(entry.ok()?.path()).ok());
    files.filter(|file| file.is_file()).map(|file| file.blocks() * 512 / file.nlink().max(1)).sum()
}

fn remove(path: &Path) -> Result<()> {
    disk::remove(path).map_err(GateError::at(path))
}
