//! Kills a daemon that shares our process. Triggers count its writes to a database and refuse all
//! from a chosen one on, so the file ends as it would have if the process had ended there.

use std::path::Path;

use rusqlite::Connection;

/// What a refused write says.
pub const DEAD: &str = "the daemon is dead";

pub struct Fuse(Connection);

impl Fuse {
    /// Fits one to the daemon's database. A task that fails while it burns cannot note even that.
    pub fn in_store(database: &Path) -> Self {
        let fuse = Self::fit(database);
        fuse.execute(&format!(
            "CREATE TRIGGER fuse_failure BEFORE UPDATE ON tasks
             WHEN new.failures > old.failures AND EXISTS (SELECT 1 FROM fuse)
             BEGIN SELECT RAISE(ABORT, '{DEAD}'); END"
        ));
        fuse
    }

    /// The one that a backup took with it.
    pub fn fitted(database: &Path) -> Self {
        Self(Connection::open(database).unwrap())
    }

    pub fn fit(database: &Path) -> Self {
        let fuse = Self::fitted(database);
        let mut sql = "CREATE TABLE fuse (writes INTEGER NOT NULL);".to_owned();
        for table in fuse.texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
            for change in ["INSERT", "UPDATE", "DELETE"] {
                sql += &format!(
                    "CREATE TRIGGER fuse_{table}_{change} BEFORE {change} ON {table}
                     BEGIN UPDATE fuse SET writes = writes - 1; END;"
                );
            }
        }
        fuse.execute(&format!(
            "BEGIN; {sql} CREATE TRIGGER fuse_end BEFORE UPDATE ON fuse WHEN new.writes < 0
             BEGIN SELECT RAISE(ABORT, '{DEAD}'); END; COMMIT"
        ));
        fuse
    }

    /// Lets so many more rows be written.
    pub fn light(&self, writes: u32) {
        self.execute(&format!("DELETE FROM fuse; INSERT INTO fuse VALUES ({writes})"));
    }

    /// For the gate's database: the end comes when a job is first stored in this phase, with that
    /// write kept or lost.
    pub fn light_at_job(&self, phase: &str, kept: bool) {
        let (moment, ending) = if kept { ("AFTER", "FAIL") } else { ("BEFORE", "ABORT") };
        self.execute(&format!(
            "CREATE TRIGGER IF NOT EXISTS fuse_job {moment} UPDATE ON jobs
             WHEN instr(new.job, '\"{phase}\"') BEGIN SELECT RAISE({ending}, '{DEAD}'); END"
        ));
    }

    pub fn mend(&self) {
        self.execute("DELETE FROM fuse; DROP TRIGGER IF EXISTS fuse_job");
    }

    fn execute(&self, sql: &str) {
        self.0.execute_batch(sql).unwrap();
    }

    fn texts(&self, sql: &str) -> Vec<String> {
        let mut statement = self.0.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}
