use std::collections::BTreeSet;

use super::results::LaneStats;
use super::*;
use crate::job::Outcome;
use crate::request::RunSpec;
use crate::triage::{PriorFailure, TreeResults};
use crate::verdict::Hardware;

#[test]
fn a_database_from_a_newer_version_is_refused_untouched() {
    let state = tempfile::tempdir().unwrap();
    let path = state.path().join("gate.sqlite");
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 1000).unwrap();
    let bytes = std::fs::read(&path).unwrap();
    assert!(matches!(History::open(state.path()), Err(GateError::NewerDatabase(_))));
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}

#[test]
fn an_endless_span_reaches_back_to_the_start() {
    assert_eq!(before(Utc::now(), Duration::MAX), DateTime::UNIX_EPOCH);
}

/// How many documents a column holds, all of which must still be readable.
fn documents<T: DeserializeOwned>(history: &History, table: &str, column: &str) -> usize {
    let sql = format!("SELECT {column} FROM {table} WHERE {column} IS NOT NULL");
    history.rows::<T, Vec<_>>(&sql, [], |row| json(row, 0)).unwrap().len()
}

#[test]
fn a_filled_database_of_the_first_schema_opens_whole() {
    let state = tempfile::tempdir().unwrap();
    let filled = Connection::open(state.path().join("gate.sqlite")).unwrap();
    filled.execute_batch(include_str!("filled-1.sql")).unwrap();

    let history = History::open(state.path()).unwrap();
    assert_eq!(documents::<RunSpec>(&history, "runs", "spec"), 3);
    assert_eq!(documents::<Job>(&history, "jobs", "job"), 8);
    assert_eq!(documents::<Outcome>(&history, "jobs", "outcome"), 6);
    assert_eq!(documents::<Proof>(&history, "lanes", "proof"), 2);
    assert_eq!(documents::<TreeResults>(&history, "baselines", "results"), 2);
    assert_eq!(documents::<PriorFailure>(&history, "charges", "charge"), 3);
    assert_eq!(documents::<LaneStats>(&history, "habits", "habits"), 1);
    assert_eq!(documents::<BTreeSet<Hardware>>(&history, "passes", "hardware"), 2);
}
