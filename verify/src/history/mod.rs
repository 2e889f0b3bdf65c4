//! The gate's database: its runs and jobs, and what past runs have shown.

mod fleet;
mod jobs;
mod key;
mod results;
mod reuse;
mod runs;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use fleet::Quarantine;
pub(crate) use jobs::{Job, JobEnd, Phase, Submission};
pub(crate) use key::{LaneKey, Owner};
pub use results::FlakyTest;
pub(crate) use results::TestedWith;
pub(crate) use reuse::Pass;
pub use runs::ActiveRun;
pub(crate) use runs::{Proof, RunRow};

use crate::error::GateError;

type Result<T> = std::result::Result<T, GateError>;

const MIGRATIONS: &[M] = &[M::up(include_str!("schema.sql")), M::up(include_str!("schema-2.sql"))];

pub(crate) struct History(Connection);

impl History {
    pub fn open(state: &Path) -> Result<Self> {
        std::fs::create_dir_all(state).map_err(GateError::at(state))?;
        // Two processes that both find no schema must not both create it.
        let lock = state.join("schema.lock");
        let lock = std::fs::File::create(&lock).map_err(GateError::at(&lock))?;
        lock.lock().map_err(GateError::at(state))?;

        let path = state.join("gate.sqlite");
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            return Err(GateError::NewerDatabase(path));
        }
        connection.pragma_update(None, "journal_mode", "wal")?;
        connection.pragma_update(None, "foreign_keys", true)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        Ok(Self(connection))
    }

    /// Stores all that `work` writes, or none of it.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.0.unchecked_transaction()?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    /// Forgets what was learned before `cutoff`. Reuse bans stay: nothing shows that they are over.
    /// So do a change's prior failures, unless it has not been seen for a year.
    pub fn forget_before(&self, cutoff: DateTime<Utc>) -> Result<()> {
        // A run under way may be testing a snapshot, named after its job, that an old run built.
        self.execute(
            "DELETE FROM runs WHERE finished < ? AND id NOT IN
             (SELECT jobs.run FROM leases JOIN jobs ON jobs.id = substr(folder, instr(folder, '/') + 1))",
            [cutoff],
        )?;
        for table in ["baselines", "habits", "passes", "spoiled_keys", "flakes"] {
            self.execute(&format!("DELETE FROM {table} WHERE at < ?"), [cutoff])?;
        }
        let long_ago = before(cutoff, Duration::from_hours(365 * 24));
        self.execute("DELETE FROM charges WHERE at < ?", [long_ago])
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }

    fn rows<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        let mut statement = self.0.prepare_cached(sql)?;
        Ok(statement.query_map(parameters, read)?.collect::<rusqlite::Result<C>>()?)
    }

    fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(parameters, |row| row.get(0)).optional()?)
    }

    fn document<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let found = self.value::<Option<Json<T>>>(sql, parameters)?;
        Ok(found.flatten().map(|Json(document)| document))
    }
}

/// A column that holds a JSON document.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        serde_json::to_string(&self.0)
            .map(ToSqlOutput::from)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    row.get(column).map(|Json(document)| document)
}

/// `span` before `time`, or the start of 1970 if that is later: "keep for ever" must not overflow.
pub(crate) fn before(time: DateTime<Utc>, span: Duration) -> DateTime<Utc> {
    let span = chrono::Duration::from_std(span).ok();
    let earlier = span.and_then(|span| time.checked_sub_signed(span));
    earlier.unwrap_or_default().max(DateTime::UNIX_EPOCH)
}
