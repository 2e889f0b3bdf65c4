//! A data folder that the daemon must keep out of.

use std::collections::BTreeMap;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::assert_served_once;
use crate::stories::harness::{Story, assert_contains};
use crate::support::{stablehand, stderr};

/// Starts a daemon that must refuse to run, and returns its complaint.
fn refusal(story: &Story) -> String {
    let output = stablehand().arg("serve").arg("--config").arg(story.config()).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{}", stderr(&output));
    stderr(&output)
}

fn contents(story: &Story) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = WalkDir::new(story.folder.path().join("data")).into_iter();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn a_second_daemon_is_refused_and_the_first_works_on() {
    let story = Story::begin("");
    assert_contains(&refusal(&story), "another Stablehand is using");
    let (source, _) = story.backported("Fix it", &[("fix.txt", "fixed\n")]);
    assert_served_once(&story, &[source]);
}

#[test]
fn a_database_from_a_newer_version_is_refused_and_no_file_changes() {
    for name in ["data/stablehand.db", "data/gate/gate.sqlite"] {
        let mut story = Story::begin("");
        assert!(story.daemon.take().unwrap().terminate().success());
        for each in ["data/stablehand.db", "data/gate/gate.sqlite"] {
            // Closing each also folds its log into it, which a refused daemon is free to do.
            let database = rusqlite::Connection::open(story.folder.path().join(each)).unwrap();
            let version: u32 =
                database.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap();
            database
                .pragma_update(None, "user_version", version + u32::from(each == name))
                .unwrap();
        }
        let (before, calls) = (contents(&story), story.github.calls());
        let complaint = refusal(&story);
        assert!(complaint.contains("newer Stablehand") && complaint.contains(name), "{complaint}");
        assert!(contents(&story) == before, "{name}");
        assert_eq!(story.github.calls(), calls);
    }
}
