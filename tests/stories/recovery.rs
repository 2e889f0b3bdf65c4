//! The daemon loses its mirror, or all that it learned since a backup.

use std::fs;
use std::path::{Path, PathBuf};

use fake_github::{CheckStatus, Conclusion, Failure, Merge, State, When};

use super::harness::{LABEL, REL, Story, assert_contains, lib, until};
use crate::support::git;

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

fn mirror(story: &Story) -> PathBuf {
    let mut mirrors = fs::read_dir(story.folder.path().join("data/mirrors")).unwrap();
    mirrors.next().unwrap().unwrap().path()
}

fn empty(file: &Path) {
    fs::remove_file(file).and_then(|()| fs::write(file, "")).unwrap();
}

#[test]
fn a_damaged_mirror_is_made_again_and_ends_no_request() {
    let damages: [fn(&Path, &str); 4] = [
        |mirror, head| empty(&mirror.join("objects").join(&head[..2]).join(&head[2..])),
        |mirror, _| empty(&mirror.join("refs/heads").join(REL)),
        |mirror, _| fs::write(mirror.join("config"), "[[").unwrap(),
        |mirror, _| fs::remove_dir_all(mirror).unwrap(),
    ];
    for damage in damages {
        let story = Story::begin("");
        let (source, backport) = story.backported("Fix", &[("tests/a.sh", "test ! -f bomb\n")]);
        damage(&mirror(&story), &backport.head_sha);
        story.maintainer.commit(REL, "Move", &[("bomb", "")]);
        story.settle();
        story.assert_gate(backport.number, Conclusion::Failure);
        assert_contains(&story.status(source), "failed the gate");
    }
}

#[test]
fn a_file_that_only_jobs_read_is_found_to_be_damaged() {
    let story = Story::begin("");
    let blob = git(&story.repo.path(), &["rev-parse", "main:run-tests.sh"]);
    empty(&mirror(&story).join("objects").join(&blob[..2]).join(&blob[2..]));
    let (_, backport) = story.backported("Fix", FIX);
    story.assert_gate(backport.number, Conclusion::Success);
}

#[test]
fn nothing_is_green_while_the_mirror_cannot_be_made_again() {
    let mut story = Story::begin("");
    let (_, backport) = story.backported("Fix", FIX);
    story.kill();
    fs::remove_dir_all(mirror(&story)).unwrap();
    story.github.fail("* */git-upload-pack", Failure::Status(500), When::Always);
    story.launch();
    let is_void = || story.check(backport.number).status == CheckStatus::Queued;
    until("the check to be queued again", || is_void().then_some(()));

    story.github.heal();
    until("its verdict", || story.check(backport.number).conclusion);
    story.assert_gate(backport.number, Conclusion::Success);
    assert_eq!(story.runs(backport.number), 1);
}

#[test]
fn a_restore_revives_nothing_and_changes_no_answer() {
    let mut story = Story::begin("[landing]\nmerge = true");
    let restore = story.back_up();
    let (_, landed) = story.backported("Landed", &[("landed.txt", "x\n")]);
    story.owner.approve(landed.number);
    let (_, cancelled) = story.backported("Cancelled", FIX);
    story.maintainer.commit(&cancelled.head, "By hand", &[("notes", "x\n")]);
    story.settle();
    let cancel = story.say(cancelled.number, "/backport cancel");
    story.owner.approve(cancelled.number);
    let unlabelled = story.merged("Unlabelled", &[("unlabelled.txt", "x\n")]);
    story.maintainer.label(unlabelled, LABEL);
    story.say(unlabelled, "/backport 3.4");
    story.maintainer.unlabel(unlabelled, LABEL);
    let refused = story.say(unlabelled, "/backport 3.5");
    story.maintainer.branch("branch/3.5.x", REL);
    story.settle();
    let shown = |story: &Story| {
        let comments = story.repo.all_comments().into_iter();
        let texts = comments.map(|it| it.body.split("<!--").next().unwrap().to_owned());
        let pulls = story.repo.pulls().into_iter().map(|pull| pull.state);
        let reactions = [cancel, refused].map(|comment| story.repo.reactions(comment));
        (Vec::from_iter(texts), Vec::from_iter(pulls), reactions)
    };
    let before = shown(&story);

    restore(&mut story);
    assert_eq!(shown(&story), before);
    assert_eq!(story.repo.pull(cancelled.number).state, State::Open);
}

#[test]
fn a_restore_keeps_a_waiver_for_its_own_head_only() {
    let mut story = Story::begin("");
    let restore = story.back_up();
    let [kept, pushed] = ["two", "five"].map(|line| {
        let pull = story.maintainer.propose(REL, line, &[("lib.txt", &lib(&[(line, "bug")]))]);
        story.settle();
        story.github.clock().advance(std::time::Duration::from_secs(2));
        story.owner.comment(pull, "/waive smoke it is known");
        story.settle();
        pull
    });
    story.maintainer.commit(&story.repo.pull(pushed).head, "More", FIX);
    story.settle();

    restore(&mut story);
    story.assert_gate(kept, Conclusion::Success);
    story.assert_gate(pushed, Conclusion::Failure);
    assert_eq!([story.notices(kept), story.notices(pushed)].concat(), [""; 0]);
}

#[test]
fn a_check_that_changed_after_the_backup_is_put_right() {
    let mut story = Story::begin("[gate]\nrequire_checks = [\"ci\"]");
    let source = story.maintainer.propose("main", "Fix", FIX);
    story.maintainer.merge(source, Merge::Squash);
    story.say(source, "/backport 3.4");
    let backport = story.backport_of(source, REL);
    let report = |story: &Story, conclusion| {
        story.repo.outside_check(&backport.head_sha, "ci", Some(conclusion));
        story.settle();
    };
    report(&story, Conclusion::Failure);
    let restore = story.back_up();
    report(&story, Conclusion::Success);
    story.kill();
    story.repo.outside_check(&backport.head_sha, "ci", Some(Conclusion::Failure));

    restore(&mut story);
    story.assert_gate(backport.number, Conclusion::Failure);
    assert_contains(&story.status(source), "failed the gate");
}
