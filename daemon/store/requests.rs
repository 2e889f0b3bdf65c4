//! Requests, the events that made them, and their conflicts.

use super::{Json, RepositoryStore, Result};
use crate::ids::{Number, RequestId, Sha};
use crate::records::{ConflictRecord, Request};

impl RepositoryStore<'_> {
    pub fn is_consumed(self, event: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM consumed WHERE repository = ? AND event = ?";
        self.store.exists(sql, (self.repository, event))
    }

    /// Call it in the transaction that stores what the event asked for.
    pub fn consume(self, event: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO consumed VALUES (?, ?)";
        self.store.execute(sql, (self.repository, event)).map(drop)
    }

    /// Good until the transaction ends.
    pub fn next_request_id(self) -> Result<RequestId> {
        self.store.next_id("requests").map(RequestId)
    }

    pub fn save_request(self, request: &Request) -> Result<()> {
        self.atomically(|| {
            let sql = "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                       SET live = excluded.live, pull = excluded.pull, record = excluded.record";
            let (live, pull) = (request.is_live(), request.pull());
            let row = (request.id, self.repository, &request.target, live, pull, Json(request));
            self.store.execute(sql, row)?;
            self.store.execute("DELETE FROM request_sources WHERE request = ?", [request.id])?;
            for source in &request.sources {
                let sql = "INSERT OR IGNORE INTO request_sources VALUES (?, ?, ?)";
                self.store.execute(sql, (self.repository, source, request.id))?;
            }
            Ok(())
        })
    }

    pub fn request(self, id: RequestId) -> Result<Option<Request>> {
        let sql = "SELECT record FROM requests WHERE repository = ? AND id = ?";
        self.store.record(sql, (self.repository, id))
    }

    /// Those that carry `source`, oldest first.
    pub fn requests_of(self, source: Number) -> Result<Vec<Request>> {
        let sql = "SELECT record FROM request_sources AS sources JOIN requests ON id = request
                   WHERE sources.repository = ? AND source = ? ORDER BY id";
        self.store.records(sql, (self.repository, source))
    }

    /// Those that the pull request `backport` serves or served.
    pub fn requests_served_by(self, backport: Number) -> Result<Vec<Request>> {
        let sql = "SELECT record FROM requests WHERE repository = ? AND pull = ? ORDER BY id";
        self.store.records(sql, (self.repository, backport))
    }

    pub fn live_requests(self, target: &str) -> Result<Vec<Request>> {
        let sql = "SELECT record FROM requests
                   WHERE repository = ? AND target = ? AND live = 1 ORDER BY id";
        self.store.records(sql, (self.repository, target))
    }

    /// Ended ones too, oldest first.
    pub fn requests_to(self, target: &str) -> Result<Vec<Request>> {
        let sql = "SELECT record FROM requests WHERE repository = ? AND target = ? ORDER BY id";
        self.store.records(sql, (self.repository, target))
    }

    pub fn conflict(self, request: RequestId) -> Result<Option<ConflictRecord>> {
        self.store.record("SELECT record FROM conflicts WHERE request = ?", [request])
    }

    pub fn conflicts(self) -> Result<Vec<ConflictRecord>> {
        let sql = "SELECT record FROM conflicts WHERE repository = ? ORDER BY request";
        self.store.records(sql, [self.repository])
    }

    pub fn save_conflict(self, conflict: &ConflictRecord) -> Result<()> {
        let row = (conflict.request, self.repository, Json(conflict));
        self.store.execute("REPLACE INTO conflicts VALUES (?, ?, ?)", row).map(drop)
    }

    pub fn is_own_commit(self, commit: Sha) -> Result<bool> {
        let sql = "SELECT 1 FROM own_commits WHERE repository = ? AND id = ?";
        self.store.exists(sql, (self.repository, commit))
    }

    /// Call it before the push. Such a head is tested without approval, and may be replaced.
    pub fn add_own_commit(self, commit: Sha) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO own_commits VALUES (?, ?)";
        self.store.execute(sql, (self.repository, commit)).map(drop)
    }
}
