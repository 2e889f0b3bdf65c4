//! Releases, and the steps that were ordered for them.

use super::{Json, RepositoryStore, Result};
use crate::ids::Number;
use crate::records::{Release, StepRequest, Subject};
use crate::version::Version;

impl RepositoryStore<'_> {
    pub fn release(self, version: Version) -> Result<Option<Release>> {
        let sql = "SELECT record FROM releases WHERE repository = ? AND key = ?";
        self.store.record(sql, (self.repository, version.to_string()))
    }

    /// Ended ones too, lowest version first.
    pub fn releases(self) -> Result<Vec<Release>> {
        self.sorted_releases("SELECT record FROM releases WHERE repository = ?")
    }

    /// Lowest version first.
    pub fn open_releases(self) -> Result<Vec<Release>> {
        self.sorted_releases("SELECT record FROM releases WHERE repository = ? AND open = 1")
    }

    fn sorted_releases(self, sql: &str) -> Result<Vec<Release>> {
        let mut releases: Vec<Release> = self.store.records(sql, [self.repository])?;
        releases.sort_by_key(|release| release.version);
        Ok(releases)
    }

    pub fn save_release(self, release: &Release) -> Result<()> {
        let row = (self.repository, release.version.to_string(), release.is_open(), Json(release));
        self.store.execute("REPLACE INTO releases VALUES (?, ?, ?, ?)", row).map(drop)
    }

    /// The pull requests whose last look failed.
    pub fn unread_pulls(self) -> Result<Vec<Number>> {
        let sql =
            "SELECT subject FROM tasks WHERE repository = ? AND failures > 0 ORDER BY subject";
        let failing = self.store.records(sql, [self.repository])?.into_iter();
        Ok(failing
            .filter_map(|it| if let Subject::Pull(pull) = it { Some(pull) } else { None })
            .collect())
    }

    pub fn release_order(self, key: &str) -> Result<Option<StepRequest>> {
        let sql = "SELECT record FROM release_orders WHERE repository = ? AND key = ?";
        self.store.record(sql, (self.repository, key))
    }

    /// Those with no outcome yet, as they were given.
    pub fn open_release_orders(self) -> Result<Vec<StepRequest>> {
        let sql = "SELECT record FROM release_orders WHERE repository = ? AND open ORDER BY rowid";
        self.store.records(sql, [self.repository])
    }

    pub fn save_release_order(self, order: &StepRequest) -> Result<()> {
        let sql = "INSERT INTO release_orders VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET open = excluded.open, record = excluded.record";
        let row = (self.repository, &order.key, order.outcome.is_none(), Json(order));
        self.store.execute(sql, row).map(drop)
    }
}
