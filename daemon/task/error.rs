//! Why a task did not finish, which decides what happens next. What a requester must hear is no
//! error: it is a state of the request.

use crate::clock::Time;
use crate::git::mirror::TransferError;
use crate::github;

pub type Result<T, E = TaskError> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum TaskError {
    /// Tried again with back-off, and raised to the operator if it lasts.
    Transient(anyhow::Error),
    /// Tried again at the time that GitHub's limits allow.
    Limited(Time),
    /// Raised to the operator at once, and tried again now and then.
    Operator(String),
}

/// A fact that the task rested on changed under it, so it starts again at once.
#[derive(Debug, thiserror::Error)]
#[error("{0} changed meanwhile")]
pub(crate) struct Superseded(pub &'static str);

impl TaskError {
    /// For something that GitHub has announced but does not show yet.
    pub fn not_yet(what: impl std::fmt::Display) -> Self {
        Self::Transient(anyhow::anyhow!("GitHub does not show {what} yet"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for TaskError {
    fn from(error: E) -> Self {
        let error = error.into();
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(github::Error::RateLimited { until }), _) => Self::Limited(*until),
            (Some(github::Error::MissingPermission { .. }), _)
            | (_, Some(TransferError::Forbidden)) => Self::Operator(format!("{error:#}")),
            _ => Self::Transient(error),
        }
    }
}
