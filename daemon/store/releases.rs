//! Releases, and the steps that were ordered for them.

use super::{Json, Ledger, Result};
use crate::release::{Release, Version};

impl Ledger<'_> {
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
}
