//! Where things are in the work folder, which every job's machine can see.

use std::path::{Path, PathBuf};

use crate::digest::digest;
use crate::fleet::JobHandle;
use crate::job::JobFolder;
use crate::verdict::JobId;

pub(super) const JOBS: &str = "jobs";
pub(super) const BUILDS: &str = "builds";
pub(super) const SNAPSHOTS: &str = "snapshots";
pub(super) const SOURCES: &str = "sources";

/// Names that come from outside are digested, so none can lead anywhere else.
pub(super) struct Layout(pub PathBuf);

impl Layout {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn job(&self, job: &JobId) -> JobFolder {
        JobFolder::new(self.0.join(JOBS).join(job.as_str()))
    }

    pub fn handle(&self, job: &JobId) -> JobHandle {
        JobHandle { id: job.clone(), folder: self.job(job) }
    }

    pub fn compiler_cache(&self, repository: &str) -> PathBuf {
        self.0.join("compiler-caches").join(digest(&repository))
    }

    /// Where the driver keeps the health check's kernels, once it has compiled them.
    pub fn kernel_cache(&self) -> PathBuf {
        self.0.join("kernel-cache")
    }

    /// Where the last health check of a runner printed its answer.
    pub fn health(&self, runner: &str) -> PathBuf {
        self.0.join("health").join(digest(&runner)).join("devices.json")
    }
}

/// The objects that a run's jobs need, for machines that cannot see its repository.
pub(super) fn sources_name(repository: &str) -> String {
    format!("{SOURCES}/{}", digest(&repository))
}

pub(super) fn snapshot_name(build: &JobId) -> String {
    format!("{SNAPSHOTS}/{build}")
}

/// One level down, so that its lock is evicted with it.
pub(super) fn warm_in(build_folder: &Path) -> PathBuf {
    build_folder.join("warm")
}
