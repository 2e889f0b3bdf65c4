//! A release step that somebody asked for, and what came of it.

use serde::{Deserialize, Serialize};

use super::{Notes, Release};
use crate::clock::Time;
use crate::ids::{Number, RunId};
use crate::version::{Version, VersionName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub step: ReleaseStep,
    /// Without it, the release is the one whose checklist was commented on, or the only open one.
    pub release: Option<VersionName>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum ReleaseStep {
    Start,
    Status,
    Cut { next: Option<Version> },
    Bump,
    Rc,
    Finalize,
    Publish,
    Notes,
    Tick { item: String },
    Untick { item: String },
    Override { item: String, reason: String },
    Waive { test: String, reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRequest {
    /// Names it for good.
    pub key: String,
    pub command: Command,
    pub by: String,
    pub at: Time,
    /// Where it was said, unless that was the command line.
    pub issue: Option<Number>,
    /// Fixed at the first attempt, since what a line's name means changes with each tag.
    pub version: Option<Version>,
    /// The run that an `rc` waits for.
    pub run: Option<RunId>,
    /// Why it has not ended yet.
    pub waiting_for: Option<String>,
    pub outcome: Option<StepOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    pub status: StepStatus,
    /// Markdown.
    pub message: String,
    pub release: Option<Release>,
    pub notes: Option<Notes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Done,
    /// By the checklist or the gate.
    Blocked,
    Refused,
}

impl Command {
    pub fn changes_anything(&self) -> bool {
        !self.dry_run && !matches!(self.step, ReleaseStep::Status | ReleaseStep::Notes)
    }
}

impl StepRequest {
    pub fn new(key: String, command: Command, by: String, at: Time) -> Self {
        let (issue, version, run, waiting_for, outcome) = Default::default();
        Self { key, command, by, at, issue, version, run, waiting_for, outcome }
    }
}

impl StepOutcome {
    pub fn new(status: StepStatus, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), release: None, notes: None }
    }

    /// Done only if nothing blocks `release`.
    pub fn of_checklist(release: Release) -> Self {
        let is_ready = release.checklist.is_ready();
        let status = if is_ready { StepStatus::Done } else { StepStatus::Blocked };
        Self { release: Some(release), ..Self::new(status, "") }
    }

    pub fn of_notes(notes: Notes) -> Self {
        Self { notes: Some(notes), ..Self::new(StepStatus::Done, "") }
    }
}
