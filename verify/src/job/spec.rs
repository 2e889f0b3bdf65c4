//! What a job is asked to do.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Limits, Source, TreeId};
use crate::suite::Suite;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobSpec {
    pub suite: Suite,
    /// Goes before every command, inside the sandbox, to give it its toolchain.
    pub launcher: Vec<String>,
    pub host: Host,
    pub work: Work,
}

/// What the operator grants a job on the machine where it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// Whether commands run under bubblewrap. Without it no compiled file and no pass is
    /// reused, because only the sandbox can show a snapshot at the path where it was built.
    pub sandbox: bool,
    /// Folders that commands may read besides the system's, such as a toolkit under `/opt`.
    pub read_only: Vec<PathBuf>,
    /// Folders to search for programs before the system's.
    pub path: Vec<PathBuf>,
    pub limits: Limits,
}

impl Default for Host {
    fn default() -> Self {
        Self { sandbox: true, read_only: Vec::new(), path: Vec::new(), limits: Limits::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Build(BuildSpec),
    Test(TestSpec),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildSpec {
    pub source: Source,
    /// Keeps the unpacked image and the toolchain's digests between builds. Made if missing.
    pub warm: PathBuf,
    /// Adds nothing to the compiler cache.
    pub throw_away: bool,
    /// sccache's folder; ccache's is this with `.ccache` added. One for each repository.
    pub compiler_cache: PathBuf,
    /// Where to build, replacing whatever is there.
    pub snapshot: PathBuf,
}

impl BuildSpec {
    /// What the suite's commands left in `$BUILD`, once the job has ended.
    pub fn output(&self) -> PathBuf {
        super::snapshot::Snapshot(self.snapshot.clone()).work().join("build")
    }
}

/// The file to lock while removing `warm`. Leave the file itself in place.
pub fn warm_lock(warm: &Path) -> PathBuf {
    warm.with_added_extension("lock")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSpec {
    pub snapshot: PathBuf,
    /// The job refuses a snapshot that is stamped with any other tree.
    pub tree: TreeId,
    pub tests: Selection,
    /// How many devices each test gets, from those that `CUDA_VISIBLE_DEVICES` leaves the job.
    pub gpus: u32,
    /// The program for [`crate::gpu::Probe`].
    pub probe: PathBuf,
    /// The compute-sanitizer tool to run each test under, such as `racecheck`.
    pub sanitizer: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    All,
    /// Those that fixtures or dependencies tie to them run too, unreported.
    Named(Vec<String>),
}

impl Selection {
    pub(super) fn names(&self) -> &[String] {
        match self {
            Self::All => &[],
            Self::Named(names) => names,
        }
    }
}
