//! Records for table tests to vary.

use super::{Backport, BackportState, Options, Request, RequestState, Work};
use crate::clock::Time;
use crate::ids::{Number, RepositoryId, RequestId, RunId, Sha};

pub const TARGET: &str = "branch/1.x";

pub fn commit(byte: u8) -> Sha {
    Sha(git2::Oid::from_bytes(&[byte; 20]).unwrap())
}

pub fn minute(count: u64) -> Time {
    Time::UNIX_EPOCH + std::time::Duration::from_mins(count)
}

/// For #1, just asked.
pub fn request() -> Request {
    Request {
        id: RequestId(1),
        repository: RepositoryId(1),
        anchor: Number(1),
        sources: vec![Number(1)],
        target: TARGET.into(),
        options: Options::default(),
        asked_by: "maintainer".into(),
        event: "comment 1".into(),
        label: None,
        renewed_at: None,
        confirmed: Vec::new(),
        rank: 0,
        state: RequestState::Asked,
        timeline: Vec::new(),
        notes: Vec::new(),
        work: Work::default(),
    }
}

/// Passed and approved, and in the order of its number.
pub fn backport(pull: i64) -> Backport {
    let pull = serde_json::json!({
        "pull": pull, "target": TARGET, "head": commit(1), "draft": false, "opened_at": minute(0),
        "noted_at": minute(0), "standing": BackportState::Passed, "vouched": true, "links": [],
        "linked_from": "", "rank": pull, "run": RunId(1), "waivers": [], "outside": {},
        "owner_approved": true,
    });
    serde_json::from_value(pull).unwrap()
}
