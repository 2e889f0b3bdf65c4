//! The data folder's disk fills up, and later has room again.

use std::fs::File;
use std::path::{Path, PathBuf};

use fake_github::Conclusion;
use serde_json::json;
use tempfile::TempDir;

use super::{assert_databases_are_whole, assert_served_once, post};
use crate::stories::harness::{LABEL, Story, assert_contains, until};
use crate::support::{isolated, stderr, stdout};

const SMALL_DISK: &str = "STABLEHAND_SMALL_DISK";

/// Gives a file system of 32 MB. Mounting one takes a namespace, so the test runs itself again
/// inside one, and the outer run gets `None` once the inner has passed.
fn small_disk() -> Option<PathBuf> {
    if let Some(disk) = std::env::var_os(SMALL_DISK) {
        return Some(disk.into());
    }
    let (mount, thread) = (TempDir::new().unwrap(), std::thread::current());
    let mut inner = isolated("bwrap");
    inner.args(["--dev-bind", "/", "/", "--size", "32000000", "--tmpfs"]).arg(mount.path());
    inner.arg(std::env::current_exe().unwrap()).args(["--exact", thread.name().unwrap()]);
    let output = inner.env(SMALL_DISK, mount.path()).output().unwrap();
    assert!(stdout(&output).contains("1 passed"), "{}{}", stdout(&output), stderr(&output));
    None
}

fn begin_on(disk: &Path) -> Story {
    let mut story = Story::stage("");
    story.configure("", "sweep = \"8s\"\n[fleet]\nsandbox = false");
    std::os::unix::fs::symlink(disk, story.folder.path().join("data")).unwrap();
    story.start();
    story
}

fn fill(disk: &Path) {
    let filled =
        std::io::copy(&mut std::io::repeat(1), &mut File::create(disk.join("ballast")).unwrap());
    assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
}

fn has_passed(story: &Story, source: u64) -> Option<()> {
    story
        .repo
        .bot_comments(source)
        .iter()
        .any(|body| body.contains("passed the gate"))
        .then_some(())
}

#[test]
fn a_delivery_that_cannot_be_stored_is_refused_and_its_request_still_served() {
    let Some(disk) = small_disk() else { return };
    let story = begin_on(&disk);
    fill(&disk);
    let large = story.github.webhooks().sign("ping", &json!({ "zen": "z".repeat(8 << 20) }));
    assert_eq!(post(&story, &large.headers(), large.body.len(), large.body.as_bytes()), 503);
    let source = story.merged("Fix it", &[("fix.txt", "fixed\n")]);
    story.maintainer.label(source, LABEL);
    story.github.webhooks().settle();
    assert_contains(&story.log(), "disk is full");
    assert!(story.backports().is_empty());

    std::fs::remove_file(disk.join("ballast")).unwrap();
    until("the backport to pass", || has_passed(&story, source));
    assert_served_once(&story, &[source]);
    assert_databases_are_whole(&story);
}

#[test]
fn a_disk_that_fills_between_an_effect_and_its_record_repeats_nothing() {
    let Some(disk) = small_disk() else { return };
    let story = begin_on(&disk);
    let mut sources = Vec::new();
    for (index, effect) in ["POST */pulls", "POST */check-runs"].into_iter().enumerate() {
        let complaints = || story.log().matches("cannot use the database").count();
        let (before, same_disk) = (complaints(), disk.clone());
        let database = story.folder.path().join("data/stablehand.db");
        story.github.after(effect, move || {
            // With its log cut back, SQLite has no room of its own left to reuse.
            let database = rusqlite::Connection::open(database).unwrap();
            database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
            fill(&same_disk);
        });
        let source = story.merged("Fix it", &[(&format!("fix-{index}"), "fixed\n")]);
        story.maintainer.label(source, LABEL);
        until("the daemon to run out of room", || (complaints() > before).then_some(()));
        let checks = story.repo.all_check_runs().into_iter();
        assert_eq!(checks.filter(|it| it.conclusion == Some(Conclusion::Success)).count(), index);

        std::fs::remove_file(disk.join("ballast")).unwrap();
        until("the backport to pass", || has_passed(&story, source));
        sources.push(source);
        assert_served_once(&story, &sources);
    }
    assert_eq!(story.repo.all_check_runs().len(), sources.len());
    assert_databases_are_whole(&story);
}
