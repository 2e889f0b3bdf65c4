//! `stablehand backup` and `stablehand restore`.

use std::fs;

use fake_github::{Conclusion, Merge};
use flate2::Compression;
use flate2::write::GzEncoder;
use stablehand_verify::run::Records;

use super::run;
use crate::stories::harness::{LABEL, REL, Story, assert_contains};
use crate::support::{stderr, stdout};

/// Every pull request with its state and head, and who commented where.
fn visible(story: &Story) -> Vec<String> {
    let pulls = story.repo.pulls().into_iter();
    let show = |pull: fake_github::PullRequest| {
        let comments: Vec<_> = story.repo.comments(pull.number).iter().map(|it| it.id).collect();
        format!("#{} {:?} {} {comments:?}", pull.number, pull.state, pull.head_sha)
    };
    pulls.map(show).collect()
}

#[test]
fn a_daemon_restored_on_an_empty_disk_catches_up_and_repeats_nothing() {
    let mut story = Story::begin("");
    let folder = story.folder.path().to_owned();
    let (_, before) = story.backported("Before", &[("before.txt", "1\n")]);
    let backup = stdout(&run(&folder, &["backup", "backups/"], 0)).trim().to_owned();

    // The backup knows nothing of a landing, a closing, a conflict, a refusal or a red gate.
    story.owner.merge(before.number, Merge::Squash);
    story.settle();
    let (_, open) = story.backported("Open", &[("open.txt", "2\n")]);
    let (_, closed) = story.backported("Closed", &[("closed.txt", "3\n")]);
    story.maintainer.close(closed.number);
    let (_, red) = story.backported("Red", &[("tests/red.sh", "false\n")]);
    story.maintainer.commit(REL, "Diverge", &[("clash.txt", "branch\n")]);
    let clash = story.merged("Clash", &[("clash.txt", "main\n")]);
    story.say(clash, "/backport 3.4");
    story.say(clash, "/backport 9.9");
    let seen = visible(&story);

    assert_contains(
        &stderr(&run(&folder, &["restore", &backup], 2)),
        "another Stablehand is using",
    );
    story.kill();
    fs::remove_dir_all(folder.join("data")).unwrap();
    run(&folder, &["restore", &backup], 0);
    let owner =
        stablehand::records::Owner::Pull(stablehand::ids::Number(before.number.cast_signed()));
    let runs = story.store().scoped(story.repository_id()).runs_of(&owner).unwrap();
    assert!(
        Records::open(&folder.join("data/gate")).unwrap().report(&runs[0].key).unwrap().is_some()
    );

    story.start();
    assert_eq!(visible(&story), seen);
    story.assert_gate(open.number, Conclusion::Success);
    story.assert_gate(red.number, Conclusion::Failure);
    assert_eq!(story.store().alerts().unwrap(), []);

    story.kill();
    let missed = story.merged("While it was down", &[("down.txt", "4\n")]);
    story.maintainer.label(missed, LABEL);
    story.start();
    story.assert_gate(story.backport_of(missed, REL).number, Conclusion::Success);
}

#[test]
fn a_bad_backup_changes_nothing_and_a_good_one_keeps_what_it_replaces() {
    let mut story = Story::stage("");
    let folder = story.folder.path().to_owned();
    assert_contains(&stderr(&run(&folder, &["backup", "good"], 2)), "has the daemon run?");
    story.start();
    run(&folder, &["backup", "good"], 0);
    assert_contains(&stderr(&run(&folder, &["backup", "good"], 2)), "exists already");
    story.backported("After", &[("after.txt", "1\n")]);
    story.kill();

    let good = fs::read(folder.join("good")).unwrap();
    let mut wrong_checksum = good.clone();
    wrong_checksum[good.len() - 6] ^= 1;
    let files = ["stablehand.db", "stablehand.db-wal", "gate/gate.sqlite"];
    let stored = || files.map(|file| fs::read(folder.join("data").join(file)).unwrap());
    let before = stored();
    for (bytes, cause) in [
        (good[..good.len() / 2].to_vec(), "it is damaged"),
        (wrong_checksum, "it is damaged"),
        (b"data = 'data'".to_vec(), "was not made by"),
        (repacked(&good, "gate.sqlite", Vec::clear), "gate.sqlite is damaged"),
        (
            repacked(&good, "stablehand.db", |bytes| bytes[8192..].fill(7)),
            "stablehand.db is damaged",
        ),
        // The header's `user_version`.
        (repacked(&good, "stablehand.db", |bytes| bytes[62] = 9), "a newer Stablehand"),
        (repacked(&good, "gate.sqlite", |bytes| bytes[62] = 9), "a newer Stablehand"),
    ] {
        fs::write(folder.join("bad"), bytes).unwrap();
        assert_contains(&stderr(&run(&folder, &["restore", "bad"], 2)), cause);
        assert!(stored() == before, "{cause}");
    }

    let said = stdout(&run(&folder, &["restore", "good"], 0));
    let kept = said.lines().next().unwrap().rsplit(' ').next().unwrap().trim_end_matches('.');
    assert!(fs::read(format!("{kept}/stablehand.db-wal")).unwrap() == before[1]);
    assert!(story.store().scoped(story.repository_id()).open_backports(REL).unwrap().is_empty());
}

/// `backup`, with one of its files changed.
fn repacked(backup: &[u8], name: &str, change: fn(&mut Vec<u8>)) -> Vec<u8> {
    let mut original = tar::Archive::new(flate2::read::GzDecoder::new(backup));
    let mut copy = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for mut entry in original.entries().unwrap().map(Result::unwrap) {
        let (mut header, mut bytes) = (entry.header().clone(), Vec::new());
        std::io::copy(&mut entry, &mut bytes).unwrap();
        let path = entry.path().unwrap();
        if path.ends_with(name) {
            change(&mut bytes);
        }
        header.set_size(bytes.len() as u64);
        copy.append_data(&mut header, path, &bytes[..]).unwrap();
    }
    copy.into_inner().unwrap().finish().unwrap()
}
