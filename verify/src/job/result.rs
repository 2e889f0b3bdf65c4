//! What a job found. All text in it that came from the code under test is untrusted.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::reuse::Footprint;
use super::{LogName, TreeId};
use crate::gpu::Device;
use crate::suite::Failure;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobResult {
    /// The machine's host name.
    pub node: String,
    pub started: DateTime<Utc>,
    pub finished: DateTime<Utc>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Built(BuildResult),
    Tested(TestResult),
    /// Says nothing about the code under test.
    Fault(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    #[error("the disk is full: {0}")]
    DiskFull(String),
    #[error("device {uuid} is unhealthy: {reason}")]
    SickDevice { uuid: String, reason: String },
    /// Another machine may do better: this one lacks a device, a tool or a working sandbox.
    #[error("{0}")]
    Machine(String),
    /// No machine will do better.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildResult {
    pub tree: TreeId,
    pub status: BuildStatus,
    /// `None` without a snapshot, and for a suite whose tests are known only from its reports.
    pub tests: Option<Vec<ListedTest>>,
    pub cache: Option<CacheHits>,
    /// The time inside the suite's own commands. The rest of the job is the gate's overhead.
    pub command_seconds: f64,
    pub log: LogName,
    /// A digest of the compilers, folders and image that it was built with.
    #[serde(default)]
    pub toolchain: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuildStatus {
    Complete,
    /// Some targets failed. The snapshot holds the rest.
    Partial(Failure),
    /// There is no snapshot.
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheHits {
    pub hits: u64,
    pub misses: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedTest {
    pub name: String,
    /// `None` when its inputs cannot all be known. Hardware and sanitizer are not in it.
    pub key: Option<ReuseKey>,
    /// False when the build failed, and CTest cannot find the test's program.
    pub built: bool,
    pub disabled: bool,
    /// Shared by tests that fixtures or dependencies tie together, and that belong in one job.
    pub group: Option<usize>,
}

/// A digest of everything in a build that one test depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReuseKey(pub String);

impl fmt::Display for ReuseKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub tree: TreeId,
    /// One for each selected test.
    pub tests: Vec<TestOutcome>,
    /// Why `tests` may not be the whole story: a missing report, say, or an exit status that no
    /// reported failure explains. The lane cannot pass.
    pub incomplete: Option<String>,
    /// Each passed its known-answer kernels before the tests, and again after any failure.
    pub devices: Vec<Device>,
    /// From the first check of the devices to the end, times their number.
    pub gpu_seconds: f64,
    /// The time during which a test was running. The rest of the job is the gate's overhead.
    pub command_seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestOutcome {
    pub name: String,
    pub status: TestStatus,
    pub seconds: f64,
    /// A pass during which the test touched nothing that its key leaves out.
    pub reusable: bool,
    /// The first thing it touched that its key leaves out: what to add to the suite's `inputs`.
    pub undeclared: Option<String>,
    /// A shell line that runs it in a build of this tree.
    pub command: String,
    pub log: Option<LogName>,
    /// `None` when what it touched is not all known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) footprint: Option<Footprint>,
}

impl TestOutcome {
    pub(crate) fn not_run(name: &str, reason: &str) -> Self {
        Self {
            name: name.to_owned(),
            status: TestStatus::NotRun(reason.to_owned()),
            seconds: 0.0,
            reusable: false,
            undeclared: None,
            command: String::new(),
            log: None,
            footprint: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed(Failure),
    /// The test, or its `DISABLED` property, asked for this.
    Skipped(String),
    /// It should have run and could not: it was not built, say, or its fixture failed.
    NotRun(String),
}
