//! One build or one batch of tests, run by a `stablehand job` process on any executor.
//!
//! A job is a folder: whoever wants the work writes a [`JobSpec`] into it, and the process leaves
//! logs and a [`JobResult`] beside that. The code under test never sees this folder.

mod folder;
mod result;
mod source;
mod spec;

pub use folder::{FolderError, JobFolder, LogName};
pub use result::{
    BuildResult, BuildStatus, CacheHits, Failure, Fault, JobResult, ListedTest, Outcome, ReuseKey,
    TestOutcome, TestResult, TestStatus,
};
pub use source::{Source, TreeId};
pub use spec::{BuildSpec, Host, JobSpec, Selection, TestSpec, Work, warm_lock};
