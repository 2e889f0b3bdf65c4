//! The policy file, and shadow mode.

use fake_github::{CheckStatus, Commit, Conclusion, Failure, Merge, When};
use stablehand::config::POLICY_PATH;
use stablehand::records::{BackportState, RequestState};

use super::harness::{LABEL, OLD_LABEL, QUICK_POLICY, REL, Story, assert_contains, lib, until};

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

#[test]
fn a_broken_policy_fails_its_pull_request_and_leaves_the_last_good_one_in_force() {
    let mut story = Story::begin("");
    let broken = format!("[landing]\nmerge = true\nmethdo = \"squash\"\n{QUICK_POLICY}");
    let pull = story.maintainer.propose("main", "Merge for us", &[(POLICY_PATH, &broken)]);
    story.settle();
    let check = story.repo.check_run(&story.repo.pull(pull).head, "stablehand/policy").unwrap();
    assert_eq!(
        (check.conclusion, &check.annotations[0]["start_line"]),
        (Some(Conclusion::Failure), &3.into())
    );
    assert_contains(&check.title, "methdo");

    story.maintainer.merge(pull, Merge::Squash);
    story.settle();
    story.kill();
    story.start();
    assert_contains(&story.store().alerts().unwrap()[0].message, "stablehand.toml:3");
    story.assert_gate(story.backported("Fix", FIX).1.number, Conclusion::Success);

    story.merged("Mend the policy", &[(POLICY_PATH, QUICK_POLICY)]);
    story.settle();
    assert_eq!(story.store().alerts().unwrap(), []);
}

#[test]
fn a_policy_that_goes_missing_is_a_broken_one() {
    let story = Story::begin("");
    story.maintainer.push("tidy", &Commit::new("Tidy up").remove(POLICY_PATH));
    let pull = story.maintainer.open_pull("tidy", "main", "Tidy up");
    story.settle();
    let check = story.repo.check_run("tidy", "stablehand/policy").unwrap();
    assert_eq!(check.conclusion, Some(Conclusion::Failure));

    story.maintainer.merge(pull, Merge::Squash);
    story.assert_gate(story.backported("Fix", FIX).1.number, Conclusion::Success);
    assert_contains(&story.store().alerts().unwrap()[0].message, "the file is gone");

    story.maintainer.commit("main", "Use the defaults", &[(POLICY_PATH, "")]);
    story.settle();
    assert!(story.store().alerts().unwrap().iter().all(|alert| !alert.message.contains("gone")));
}

#[test]
fn with_no_good_policy_yet_a_request_waits_for_one() {
    let mut story = Story::stage("nonsense");
    story.start();
    let source = story.merged("Fix", FIX);
    story.say(source, "/backport 3.4");
    assert_contains(&story.notice(source), "has to wait: .github/stablehand.toml");
    assert_eq!(story.github.writes().len(), 1);

    let mending = story.maintainer.propose("main", "Mend it", &[(POLICY_PATH, QUICK_POLICY)]);
    story.settle();
    let check = story.repo.check_run(&story.repo.pull(mending).head, "stablehand/policy");
    assert_eq!(check.unwrap().conclusion, Some(Conclusion::Success));
    story.maintainer.merge(mending, Merge::Squash);
    story.settle();
    assert_contains(&story.notice(source), "has been taken up");
    story.assert_gate(story.backport_of(source, REL).number, Conclusion::Success);
    assert_eq!(story.store().alerts().unwrap(), []);
}

#[test]
fn the_policy_comes_from_the_default_branch_and_a_change_of_it_voids_green() {
    let story = Story::begin("");
    let lenient = "[gate]\nignore = [\"**\"]";
    let pull = story.maintainer.propose(
        REL,
        "Bug",
        &[(POLICY_PATH, lenient), ("lib.txt", &lib(&[("two", "bug")]))],
    );
    let (_, backport) = story.backported("Fix", FIX);
    story.assert_gate(pull, Conclusion::Failure);

    let strict = format!("{QUICK_POLICY}\n[gate.suites.strict.commands]\ntest = \"false\"");
    story.maintainer.commit("main", "Add a suite", &[(POLICY_PATH, &strict)]);
    story.settle();
    story.assert_gate(backport.number, Conclusion::Failure);
}

#[test]
fn a_change_of_policy_voids_green_though_the_pull_request_cannot_be_read() {
    let story = Story::begin("");
    let (_, backport) = story.backported("Fix", FIX);
    let route = format!("GET */pulls/{}", backport.number);
    story.github.fail(&route, Failure::Status(500), When::Always);
    let strict = format!("{QUICK_POLICY}\n[gate.suites.strict.commands]\ntest = \"false\"");
    story.maintainer.commit("main", "Add a suite", &[(POLICY_PATH, &strict)]);
    let is_void = || story.check(backport.number).status == CheckStatus::Queued;
    until("the check to be queued again", || is_void().then_some(()));
}

#[test]
fn shadow_mode_works_everything_out_and_writes_nothing() {
    let mut story = Story::stage("[landing]\nmerge = true");
    story.configure("shadow = true", "");
    story.start();
    let source = story.conflicted();
    story.maintainer.label_all(source, &[LABEL, OLD_LABEL]);
    let by_hand = story.maintainer.propose(REL, "By hand", FIX);
    story.owner.approve(by_hand);
    story.say(source, "/backport help");

    assert_eq!(story.github.writes().len(), 0);
    let store = story.store();
    let (scoped, number) =
        (store.scoped(story.repository_id()), stablehand::ids::Number(source.cast_signed()));
    let states: Vec<_> =
        scoped.requests_of(number).unwrap().into_iter().map(|request| request.state).collect();
    assert!(
        matches!(states[..], [RequestState::Conflict, RequestState::Shadowed { .. }]),
        "{states:?}"
    );
    assert_eq!(scoped.open_backports(REL).unwrap()[0].state, BackportState::Passed);

    story.kill();
    story.configure("", "");
    story.start();
    assert_eq!(story.backports().len(), 1);
    assert_contains(&story.notice(source), "has a conflict");
    assert!(story.repo.pull(by_hand).merge_commit.is_some());
}
