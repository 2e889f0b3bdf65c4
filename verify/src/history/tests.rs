use std::collections::BTreeSet;

use super::results::Habits;
use super::*;
use crate::fleet::FleetConfig;
use crate::job::Outcome;
use crate::run::{Gate, RunSpec};
use crate::triage::{Charge, TreeResults};
use crate::verdict::{Hardware, Verdict};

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
    assert_eq!(documents::<Charge>(&history, "charges", "charge"), 3);
    assert_eq!(documents::<Habits>(&history, "habits", "habits"), 1);
    assert_eq!(documents::<BTreeSet<Hardware>>(&history, "passes", "hardware"), 2);

    let gate = Gate::open(FleetConfig::default(), state.path(), Path::new("unused")).unwrap();
    let records = gate.records();
    let judged = records.report(&"judged".into()).unwrap().unwrap();
    assert_eq!((judged.verdict, judged.waivers.len()), (Verdict::Fail, 1));
    assert_eq!(records.flaky_tests(DateTime::UNIX_EPOCH).unwrap()[0].test, "shaky");
    assert!(records.runners().unwrap()[0].quarantined.is_some());
    let unfinished = &records.queue().unwrap()[0].id;
    gate.cancel(unfinished, Utc::now()).unwrap();
    assert_eq!(records.report(unfinished).unwrap().unwrap().verdict, Verdict::Incomplete);
}
