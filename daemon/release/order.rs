//! A step that somebody asked for. It is stored first, and carried out by the repository's task.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Command, Notes, Release, Version};
use crate::clock::Time;
use crate::commands::{Refusal, Said};
use crate::engine::{Context, Result, Subject};
use crate::ids::{Number, RunId};
use crate::store::{self, Ledger};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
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
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: OutcomeStatus,
    /// Markdown.
    pub message: String,
    pub release: Option<Release>,
    pub notes: Option<Notes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutcomeStatus {
    Done,
    /// By the checklist or the gate.
    Blocked,
    Refused,
}

/// Why a step cannot be taken as things stand, in Markdown. It ends the order, where any other
/// error has it tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Refused(reason.into()).into())
}

impl Order {
    pub fn new(key: String, command: Command, by: String, at: Time) -> Self {
        let (issue, version, run, waiting_for, outcome) = Default::default();
        Self { key, command, by, at, issue, version, run, waiting_for, outcome }
    }

    pub fn place(&self, ledger: Ledger<'_>) -> store::Result<()> {
        ledger.atomically(|| {
            ledger.save_release_order(self)?;
            ledger.wake(&Subject::Releases, self.at)
        })
    }
}

impl Outcome {
    pub fn new(status: OutcomeStatus, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), release: None, notes: None }
    }

    /// Done only if nothing blocks `release`.
    pub fn of_checklist(release: Release) -> Self {
        let is_ready = release.checklist.is_ready();
        let status = if is_ready { OutcomeStatus::Done } else { OutcomeStatus::Blocked };
        Self { release: Some(release), ..Self::new(status, "") }
    }

    pub fn of_notes(notes: Notes) -> Self {
        Self { notes: Some(notes), ..Self::new(OutcomeStatus::Done, "") }
    }
}

/// Stores what a `/release` comment asks for. It runs in a transaction, so it calls no one.
pub fn obey(
    cx: &Context<'_>,
    said: &Said,
    by_owner: bool,
    arguments: &str,
) -> Result<Result<(), Refusal>> {
    let command = match Command::parse(arguments) {
        Ok(Some(command)) => command,
        Ok(None) => {
            let help = cx.render("release/help.md", &json!({}))?;
            return cx.post(said.issue, &format!("reply {}", said.event), &help).map(Ok);
        }
        Err(refusal) => return Ok(Err(refusal)),
    };
    if command.changes_anything() && !by_owner {
        return Ok(Err(Refusal::new(if said.edited {
            "It is not taken from an edited comment. Post it again."
        } else {
            "Only a release owner can take this step."
        })));
    }
    let order = Order::new(said.event.clone(), command, said.by.clone(), cx.now());
    Ok(Ok(Order { issue: Some(said.issue), ..order }.place(cx.store)?))
}
