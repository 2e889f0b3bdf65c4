//! One build or one batch of tests, run by a `stablehand job` process on any executor.
//!
//! A job is a folder: whoever wants the work writes a [`JobSpec`] into it, and the process leaves
//! logs and a [`JobResult`] beside that. The code under test never sees this folder.

mod build;
pub(crate) mod disk;
mod folder;
mod result;
mod reuse;
mod sandbox;
mod snapshot;
mod source;
mod spec;
mod testing;

use std::path::Path;

use chrono::Utc;

pub use folder::{FolderError, JobFolder, LogName};
pub use result::{
    BuildResult, BuildStatus, CacheHits, Failure, Fault, JobResult, ListedTest, Outcome, ReuseKey,
    TestOutcome, TestResult, TestStatus,
};
pub use sandbox::check_sandbox;
pub use source::{Source, TreeId};
pub use spec::{BuildSpec, Host, JobSpec, Selection, TestSpec, Work, warm_lock};

/// Runs the job that the file `spec` describes, and leaves the result beside it.
pub fn execute(spec: &Path) -> Result<JobResult, FolderError> {
    let (folder, spec) = JobFolder::read_spec(spec)?;
    let started = Utc::now();
    let outcome = match &spec.work {
        Work::Build(build) => build::run(&spec, build, &folder).map(Outcome::Built),
        Work::Test(tests) => testing::run(&spec, tests, &folder).map(Outcome::Tested),
    };
    let result = JobResult {
        node: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        started,
        finished: Utc::now(),
        outcome: outcome.unwrap_or_else(Outcome::Fault),
    };
    folder.write_result(&result)?;
    Ok(result)
}
