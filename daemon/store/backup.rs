//! Copies SQLite databases while they are in use, and tells whether a copy is whole.

use std::path::Path;

use anyhow::Context as _;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{DAEMON, RepositoryStore, Store};
use crate::clock::Time;

const RESTORED_AT: &str = "restored";

/// A database as it was at one moment. Its writers carry on meanwhile.
pub struct Snapshot(Connection);

impl Store {
    /// Makes this a restored database, whose idea of the checks on GitHub counts for nothing.
    pub(crate) fn note_restore(&self, now: Time) -> super::Result<()> {
        self.atomically(|| {
            self.execute("DELETE FROM checks", [])?;
            self.scoped(DAEMON).set_mark(RESTORED_AT, &now)
        })
    }
}

impl RepositoryStore<'_> {
    pub(crate) fn restored_at(self) -> super::Result<Option<Time>> {
        self.store.scoped(DAEMON).mark(RESTORED_AT)
    }
}

impl Snapshot {
    pub fn take(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(path.exists(), "{} does not exist: has the daemon run?", path.display());
        let begin = || -> rusqlite::Result<Self> {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection.execute_batch("BEGIN")?;
            // The first read is what fixes the moment.
            connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
            Ok(Self(connection))
        };
        begin().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        let mut copy = Connection::open(path)?;
        let step = Backup::new(&self.0, &mut copy)?.step(-1)?;
        anyhow::ensure!(step == StepResult::Done, "the database is busy; try again");
        Ok(())
    }

    /// Fails for a damaged database, and for one without a schema, which would pass for a new one.
    pub fn expect_whole(&self) -> anyhow::Result<()> {
        let fault: String = self.0.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        anyhow::ensure!(fault == "ok", "{fault}");
        let version: u32 = self.0.pragma_query_value(None, "user_version", |row| row.get(0))?;
        anyhow::ensure!(version > 0, "it is not one of Stablehand's");
        Ok(())
    }
}
