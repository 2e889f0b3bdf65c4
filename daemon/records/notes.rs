//! A release's notes.

use serde::{Deserialize, Serialize};

use super::Tag;
use crate::ids::{Number, Sha};
use crate::version::Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    pub version: Version,
    pub commit: Sha,
    pub previous: Option<Tag>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub title: String,
    /// Oldest first.
    pub changes: Vec<NotesEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotesEntry {
    pub title: String,
    /// The source's pull request, which for a change made on the branch is its own.
    pub number: Option<Number>,
    /// The commit's author.
    pub author: String,
    /// The pull request's author, which only GitHub knows.
    pub login: Option<String>,
    pub labels: Vec<String>,
    /// The commit that brought it to the branch.
    pub commit: Sha,
    pub source: Sha,
}
