//! What is kept of a failed build or test.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// How it ended, such as "exit status 1" or "timed out after 600 s".
    pub ending: String,
    /// The distinct error lines, first to last, with paths relative to the source tree.
    pub errors: Vec<String>,
    /// The failing cases of a test or targets of a build, sorted.
    pub cases: Vec<String>,
    /// It was cut short, so later cases may not have run.
    pub aborted: bool,
    /// There were more errors or cases than are kept here.
    pub truncated: bool,
    /// All that a test printed, unless that was too much to keep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}
