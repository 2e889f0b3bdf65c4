use std::path::PathBuf;

use git2::Oid;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open a git repository at {}: {reason}; name one with --repo", path.display())]
    NoRepository { path: PathBuf, reason: String },
    #[error("`{0}` names nothing in this repository; check the spelling, or fetch it first")]
    UnknownRevision(String),
    #[error("`{0}` could be several things; give the full id or the full name of the ref")]
    AmbiguousRevision(String),
    #[error("`{0}` is a range; name each commit, as with $(git rev-list --reverse {0})")]
    Range(String),
    #[error("`{revision}` is not one commit: {reason}")]
    NotACommit { revision: String, reason: String },
    #[error(
        "object {0} is missing; fetch it (a shallow or partial clone needs \
         `git fetch --unshallow` or `git fetch --refetch`)"
    )]
    MissingObject(Oid),
    #[error("tree {0} is malformed; `git fsck` has the details")]
    MalformedTree(Oid),
    #[error("{0} and {1} share no history; if the clone is shallow, run `git fetch --unshallow`")]
    Unrelated(Oid, Oid),
    #[error("cannot sign with the SSH key {}: {reason}", key.display())]
    Signing { key: PathBuf, reason: String },
    #[error("cannot make a work tree at {}: {reason}", folder.display())]
    WorkTree { folder: PathBuf, reason: String },
    #[error("cannot run git; is it installed?")]
    NoGitCommand(#[source] std::io::Error),
    #[error("git {command} failed: {complaint}")]
    Command { command: String, complaint: String },
    #[error("git: {}", .0.message())]
    Git(git2::Error),
}

// Not `#[from]`, which would print libgit2's message a second time as the error's source.
impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Git(error)
    }
}

impl Error {
    /// Explains a failed look-up of the object `id`.
    pub(super) fn reading(id: Oid) -> impl FnOnce(git2::Error) -> Self {
        move |error| match error.code() {
            git2::ErrorCode::NotFound if !error.message().contains("requested type") => {
                Self::MissingObject(id)
            }
            _ => Self::Git(error),
        }
    }
}
