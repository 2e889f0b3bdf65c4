//! The conflict records, open and resolved.

use serde::Serialize;

use super::phase::Status;
use super::{Dated, RepositoryView, Result, Titled};
use crate::git::{PathConflict, Prerequisite};
use crate::ids::{RequestId, Sha};
use crate::records::{ConflictRecord, Offer};

#[derive(Serialize)]
pub struct ConflictLine {
    pub repository: String,
    pub request: RequestId,
    pub sources: Vec<Titled>,
    pub target: String,
    /// The target's commit at the last try.
    pub onto: Sha,
    /// The one that does not apply.
    pub commit: Sha,
    pub files: Vec<PathConflict>,
    pub prerequisites: Vec<Prerequisite>,
    pub offer: Option<Offer>,
    pub opened: Dated,
    pub resolved: Option<Resolved>,
}

#[derive(Serialize)]
pub struct Resolved {
    pub when: Dated,
    /// What the request became.
    #[serde(flatten)]
    pub status: Status,
}

impl RepositoryView<'_> {
    /// The open ones, and then up to `resolved` others.
    pub fn conflicts(&self, resolved: u32) -> Result<Vec<ConflictLine>> {
        self.scoped.newest_conflicts(resolved)?.into_iter().map(|it| self.conflict(it)).collect()
    }

    fn conflict(&self, record: ConflictRecord) -> Result<ConflictLine> {
        Ok(ConflictLine {
            repository: self.repository.name.clone(),
            request: record.request,
            sources: record.sources.iter().map(|&it| self.titled(it)).collect::<Result<_>>()?,
            onto: Sha(record.conflict.onto),
            commit: Sha(record.conflict.source),
            files: record.conflict.paths,
            prerequisites: record.prerequisites,
            offer: record.offer,
            opened: self.view.dated(record.opened_at),
            resolved: record.resolution.map(|resolution| Resolved {
                when: self.view.dated(resolution.at),
                status: Status::of_request(&resolution.state, &record.target),
            }),
            target: record.target,
        })
    }
}
