//! What turns a check green, and what must not.

use fake_github::{CheckStatus, Conclusion, Failure, Merge, StatusState, When};
use stablehand::config::POLICY_PATH;

use super::harness::{QUICK_POLICY, QUICK_PROJECT, REL, Story, assert_contains, lib, until};

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

#[test]
fn no_suite_and_no_gpu_are_incomplete() {
    let many_gpus = QUICK_POLICY.replace("gpu = \"none\"", "gpu = \"no-such-model\"");
    for policy in ["", &many_gpus] {
        let mut story = Story::with_files(&[&QUICK_PROJECT[..], &[(POLICY_PATH, policy)]].concat());
        story.start();
        let (source, backport) = story.backported("Fix", FIX);
        story.assert_gate(backport.number, Conclusion::Failure);
        assert_contains(&story.status(source), "could not be verified");
    }
}

#[test]
fn a_change_to_ignored_files_alone_passes_and_says_so() {
    let story = Story::begin("[gate]\nignore = [\"**/*.md\"]");
    let (_, backport) = story.backported("Reword", &[("README.md", "Words.\n")]);
    let check = story.assert_gate(backport.number, Conclusion::Success);
    assert_contains(&check.title.to_lowercase(), "nothing to verify");
}

#[test]
fn a_result_for_an_old_head_never_passes_the_new_one() {
    let story = Story::begin("");
    let pull = story.maintainer.propose(REL, "Fix", &[("tests/slow.sh", "sleep 3\n")]);
    let running = || {
        story.repo.all_check_runs().into_iter().find(|run| run.status == CheckStatus::InProgress)
    };
    let old = until("the run to start", running).head_sha;
    let files = [("tests/slow.sh", "true\n"), ("lib.txt", &*lib(&[("two", "bug")]))];
    story.maintainer.commit(&story.repo.pull(pull).head, "Break it", &files);
    story.settle();

    story.assert_gate(pull, Conclusion::Failure);
    assert!(story.repo.check_runs(&old).iter().all(|run| run.status == CheckStatus::Completed));
}

#[test]
fn each_retest_is_a_new_check_run() {
    let story = Story::begin("");
    let (_, backport) = story.backported("Add a bug", &[("lib.txt", &lib(&[("two", "bug")]))]);
    story.say(backport.number, "/retest");
    story.maintainer.rerun(story.check(backport.number).id);
    story.settle();
    story.say(backport.number, "/retest full");

    let attempts = story.repo.check_runs(&backport.head_sha);
    assert_eq!(
        attempts.iter().map(|run| run.conclusion).collect::<Vec<_>>(),
        [Some(Conclusion::Failure); 4]
    );
    assert_eq!((story.runs(backport.number), story.notices(backport.number).len()), (4, 1));
}

#[test]
fn a_waiver_takes_an_owner_and_holds_for_one_head() {
    let story = Story::begin("");
    let (_, backport) = story.backported("Add a bug", &[("lib.txt", &lib(&[("two", "bug")]))]);
    story.say(backport.number, "/waive smoke I know better");
    story.owner.comment(backport.number, "/waive smokey a typo");
    story.settle();
    assert_contains(story.notices(backport.number).last().unwrap(), "smoke\" a typo");
    story.assert_gate(backport.number, Conclusion::Failure);

    let test = story.notices(backport.number).last().unwrap().split('"').nth(1).unwrap().to_owned();
    let remark = story.owner.comment(backport.number, "A remark.");
    story.github.clock().advance(std::time::Duration::from_secs(1));
    story.maintainer.edit_comment(remark, &format!("/waive {test} forged"));
    story.settle();
    story.assert_gate(backport.number, Conclusion::Failure);

    story.owner.comment(backport.number, &format!("/waive {test} The test is wrong here"));
    story.settle();
    let check = story.assert_gate(backport.number, Conclusion::Success);
    assert_contains(&check.summary, "The test is wrong here");
    assert_eq!(story.runs(backport.number), 1);

    story.maintainer.commit(&backport.head, "More", FIX);
    story.settle();
    story.assert_gate(backport.number, Conclusion::Failure);
}

#[test]
fn the_gate_waits_for_the_outside_checks_that_it_requires() {
    let story = Story::begin("[gate]\nrequire_checks = [\"Windows\", \"docs\"]");
    let (_, backport) = story.backported("Fix", FIX);
    story.maintainer.set_status(&backport.head_sha, "docs", StatusState::Success);
    story.settle();
    assert_eq!(story.check(backport.number).status, CheckStatus::InProgress);

    for (outside, gate) in
        [(Conclusion::Skipped, Conclusion::Failure), (Conclusion::Success, Conclusion::Success)]
    {
        story.repo.outside_check(&backport.head_sha, "Windows", Some(outside));
        story.settle();
        story.assert_gate(backport.number, gate);
    }
    assert_eq!(story.runs(backport.number), 1);
}

#[test]
fn a_tree_that_lands_unverified_has_the_tip_verified_and_a_red_branch_noticed() {
    let story = Story::begin("");
    let (_, verified) = story.backported("Fix", FIX);
    story.owner.merge(verified.number, Merge::Squash);
    story.settle();
    assert!(story.repo.check_runs(REL).is_empty());

    let (_, red) = story.backported("Add a bug", &[("lib.txt", &lib(&[("two", "bug")]))]);
    story.owner.merge(red.number, Merge::Squash);
    story.settle();
    assert_contains(story.notices(red.number).last().unwrap(), "had not passed the gate");
    assert_eq!(
        story.repo.check_run(REL, "stablehand/tip").unwrap().conclusion,
        Some(Conclusion::Failure)
    );
    assert_contains(
        &story.store().alerts().unwrap()[0].message,
        "branch/3.4.x of acme/widgets is red",
    );

    let (_, innocent) = story.backported("Add a test", &[("tests/other.sh", "true\n")]);
    let check = story.assert_gate(innocent.number, Conclusion::Success);
    assert_contains(&check.summary.to_lowercase(), "already failing");

    story.maintainer.revert(REL, REL);
    story.settle();
    assert_eq!(story.store().alerts().unwrap(), []);
}

#[test]
fn each_open_branch_gets_a_scheduled_run() {
    let policy =
        QUICK_POLICY.replace("scheduled = false", "[branches.closed]\n\"branch/3.3.x\" = \"Old.\"");
    let mut story = Story::with_files(&[&QUICK_PROJECT[..], &[(POLICY_PATH, &policy)]].concat());
    story.maintainer.commit(REL, "Move on", FIX);
    story.start();

    let checks = story.repo.all_check_runs();
    let seen: Vec<_> =
        checks.iter().map(|run| (&*run.name, run.head_sha.clone(), run.conclusion)).collect();
    assert_eq!(seen, [("stablehand/tip", story.repo.tip(REL), Some(Conclusion::Success))]);
}

#[test]
fn green_is_withdrawn_when_the_target_moves_and_the_pull_request_cannot_be_read() {
    let story = Story::begin("");
    let (_, backport) = story.backported("Fix", FIX);
    story.github.fail("GET */comments", Failure::Status(500), When::Always);
    story.maintainer.commit(REL, "Move on", &[("moved.txt", "x\n")]);
    until("green to go", || story.check(backport.number).conclusion.is_none().then_some(()));
}
