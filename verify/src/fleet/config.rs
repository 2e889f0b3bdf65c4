//! The operator's `[fleet]` table.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::job::{Host, Limits, toolchain};

/// The default is this machine with all its GPUs, sandboxed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FleetConfig {
    /// Whether jobs run under bubblewrap.
    pub sandbox: bool,
    /// Folders that jobs may read besides the system's, such as a toolkit under `/opt`.
    pub read_only: Vec<PathBuf>,
    /// Folders that jobs search for programs before the system's.
    pub path: Vec<PathBuf>,
    /// Hosts that submodules and LFS content may come from, besides the repository's own.
    pub source_hosts: Vec<String>,
    pub limits: Limits,
    pub runs_per_repository: NonZeroUsize,
    /// For builds, images and staged sources together.
    pub disk_budget_gib: u64,
    /// How often a job is tried when the fleet, not the code, is at fault.
    pub attempts: NonZeroU32,
    /// When a running job is given up as stuck. Its steps have time limits of their own, so this
    /// matters only for a machine that hangs.
    #[serde(with = "humantime_serde")]
    pub job_deadline: Duration,
    pub local: LocalConfig,
    /// With this table, jobs go to Slurm and not to this machine.
    pub slurm: Option<SlurmConfig>,
}

impl Default for FleetConfig {
    fn default() -> Self {
        Self {
            sandbox: true,
            read_only: Vec::new(),
            path: Vec::new(),
            source_hosts: Vec::new(),
            limits: Limits::default(),
            runs_per_repository: const { NonZeroUsize::new(4).unwrap() },
            disk_budget_gib: 100,
            attempts: const { NonZeroU32::new(3).unwrap() },
            job_deadline: Duration::from_hours(12),
            local: LocalConfig::default(),
            slurm: None,
        }
    }
}

impl FleetConfig {
    pub fn host(&self) -> Host {
        let (read_only, path) = (self.read_only.clone(), self.path.clone());
        Host { sandbox: self.sandbox, read_only, path, limits: self.limits }
    }

    /// Whether jobs run on this machine's own files and programs.
    pub fn shares_our_files(&self) -> bool {
        self.slurm.is_none()
    }

    /// The folder through which jobs get their files, if they cannot see ours.
    pub fn shared_folder(&mut self) -> Option<&mut PathBuf> {
        self.slurm.as_mut().map(|slurm| &mut slurm.shared)
    }

    /// The digest of the toolchain that a build would have now, unless only a job can tell.
    pub(crate) fn toolchain(&self, image: Option<&str>, warm: &Path) -> Option<String> {
        self.shares_our_files().then(|| toolchain::digest(&self.host(), image, warm))
    }

    /// A folder that every job's machine can see. `instance` keeps gates apart in a shared one.
    pub(crate) fn work_folder(&self, state: &Path, instance: &str) -> PathBuf {
        self.slurm.as_ref().map_or_else(|| state.join("work"), |slurm| slurm.shared.join(instance))
    }

    /// The `stablehand` binary where jobs run, given this machine's.
    pub(crate) fn program(&self, own: PathBuf) -> PathBuf {
        self.slurm.as_ref().and_then(|slurm| slurm.program.clone()).unwrap_or(own)
    }

    /// How long a job may wait for a machine.
    pub(crate) fn queue_deadline(&self) -> Option<Duration> {
        self.slurm.as_ref().map(|slurm| slurm.queue_deadline)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalConfig {
    /// How many jobs that need no GPU run at once. Each build uses every core.
    pub cpu_jobs: NonZeroUsize,
    /// What this machine offers to lanes that ask for features.
    pub features: Vec<String>,
}

impl Default for LocalConfig {
    fn default() -> Self {
        Self { cpu_jobs: const { NonZeroUsize::new(2).unwrap() }, features: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlurmConfig {
    /// A folder that this machine and every node see at the same path.
    pub shared: PathBuf,
    /// The `stablehand` binary on the nodes, if its path differs from this machine's.
    pub program: Option<PathBuf>,
    /// The cluster's `slurm.conf`, if Slurm's commands do not find it themselves.
    pub conf: Option<PathBuf>,
    /// For builds and host tests. By default, the cluster's default partition.
    pub cpu_partition: Option<String>,
    pub gpu_partition: Option<String>,
    /// Slurm's name for each GPU model of the matrix, where it is not the model in lower case.
    #[serde(default)]
    pub gpu_types: BTreeMap<String, String>,
    /// How long a job may wait for a node.
    #[serde(default = "default_queue_deadline", with = "humantime_serde")]
    pub queue_deadline: Duration,
    /// Further arguments for `sbatch`, such as `--cpus-per-task=16` or `--account=ci`.
    #[serde(default)]
    pub build_options: Vec<String>,
    #[serde(default)]
    pub test_options: Vec<String>,
}

fn default_queue_deadline() -> Duration {
    Duration::from_hours(4)
}
