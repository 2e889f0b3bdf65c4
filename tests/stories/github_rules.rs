//! Where GitHub does something other than what its API seems to say.

use std::time::Duration;

use fake_github::{Conclusion, Failure, Protection, When};

use super::harness::{REL, Story, assert_contains, until};
use crate::support::generate_ssh_key;

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];
const MERGING: &str = "[landing]\nmerge = true\n";

#[test]
fn a_red_outside_check_is_superseded_by_a_run_in_another_suite() {
    let story = Story::begin(&format!("{MERGING}checks = [\"CI\"]"));
    let (_, backport) = story.backported("Fix", FIX);
    story.repo.outside_workflow(&backport.head_sha, "CI", Some(Conclusion::Success));
    story.repo.outside_workflow(&backport.head_sha, "CI", Some(Conclusion::Failure));
    story.owner.approve(backport.number);
    story.settle();
    assert_eq!(story.repo.pull(backport.number).merged_by, None);

    story.repo.outside_workflow(&backport.head_sha, "CI", Some(Conclusion::Success));
    story.settle();
    assert!(story.repo.pull(backport.number).merged_by.is_some());
}

#[test]
fn a_signature_that_github_does_not_verify_is_explained_and_made_again() {
    let mut story = Story::stage(MERGING);
    story.repo.protect(REL, Protection { signed_commits: true, ..Protection::default() });
    generate_ssh_key(&story.folder.path().join("key"));
    story.configure("", "[commits]\nsigning_key_file = 'key'");
    story.start();
    let (source, backport) = story.backported("Fix", FIX);
    assert_contains(&story.notice(backport.number), "(`no_user`)");
    assert_contains(&story.notice(backport.number), "`commits.email`");

    story.kill();
    let email = story.maintainer.add_signing_key();
    story.configure("", &format!("[commits]\nsigning_key_file = 'key'\nemail = '{email}'"));
    story.start();
    story.say(source, "/backport retry");
    // An approval in the second of a push could be the old head's.
    story.github.clock().advance(Duration::from_secs(1));
    story.owner.approve(backport.number);
    story.settle();
    assert!(story.repo.pull(backport.number).merged_by.is_some());
    let (_, next) = story.backported("Fix more", &[("more.txt", "x\n")]);
    assert_eq!(story.notices(next.number), [""; 0]);
}

#[test]
fn a_push_that_github_could_not_examine_in_time_is_repeated() {
    let story = Story::begin("");
    story.repo.time_out_pushes(1);
    let source = story.merged("Fix", FIX);
    story.say(source, "/backport 3.4");
    story.assert_gate(story.backport_of(source, REL).number, Conclusion::Success);
    assert_eq!(story.notices(source), [""; 0]);
    assert_eq!(story.github.count("POST */git-receive-pack"), 2);
}

#[test]
fn a_merge_that_github_refuses_for_a_moment_is_repeated_in_silence() {
    let story = Story::begin(MERGING);
    let (_, backport) = story.backported("Fix", FIX);
    for refusal in [
        Failure::Message(405, "Base branch was modified. Review and try the merge again."),
        Failure::Status(422),
    ] {
        story.github.fail("PUT */merge", refusal, When::Times(1));
    }
    story.owner.approve(backport.number);
    until("the merge, or a comment", || {
        let has_spoken = !story.notices(backport.number).is_empty();
        (has_spoken || story.repo.pull(backport.number).merged_by.is_some()).then_some(())
    });
    story.settle();
    assert_eq!(story.notices(backport.number), [""; 0]);
    assert_eq!(story.github.count("PUT */merge"), 3);
}
