//! What a subject is told of a command, and how it turns one down.

use super::TaskError;
use crate::clock::Time;
use crate::ids::{CommentId, Number};

pub(crate) type CommandResult<T> = Result<T, CommandError>;

/// Who gave a command, and where.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub issue: Number,
    pub comment: CommentId,
    pub by: String,
    pub at: Time,
    /// Anyone who can write to the repository can edit anyone's comment.
    pub edited: bool,
    /// Names this command for good, as a key for whatever comes of it.
    pub event: String,
}

/// Why a command was not run, and what to type instead.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Refusal {
    /// Markdown.
    pub reason: String,
    pub instead: Option<String>,
}

impl Refusal {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), instead: None }
    }

    pub fn instead(self, command: impl Into<String>) -> Self {
        Self { instead: Some(command.into()), ..self }
    }
}

#[derive(Debug)]
pub(crate) enum CommandError {
    /// Its author is told, and that is the end of it.
    Refused(Refusal),
    /// It is tried again with its task.
    Failed(TaskError),
}

impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<T> From<Refusal> for CommandResult<T> {
    fn from(refusal: Refusal) -> Self {
        Err(refusal.into())
    }
}

impl<E: Into<TaskError>> From<E> for CommandError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
