//! Which heads may run on the fleet.

use fake_github::{Commit, Conclusion, Role};

use super::harness::{OLD, REL, Story, assert_contains};

const FORK: &str = "outsider:fix";

fn from_fork(story: &Story) -> (u64, String) {
    story.outsider.branch(FORK, REL);
    let forged = Commit::new("Fix").write("fix.txt", "x\n").authored_by("maintainer");
    let head = story.outsider.push(FORK, &forged);
    (story.outsider.open_pull(FORK, REL, "Fix"), head)
}

#[test]
fn a_forks_head_runs_only_after_a_maintainer_approves_that_commit() {
    let story = Story::begin("");
    let (pull, head) = from_fork(&story);
    story.outsider.comment(pull, &format!("/ok to test {head}"));
    story.say(pull, "/ok to test 1234567\n/retest");
    story.maintainer.rerun(story.check(pull).id);
    story.settle();
    story.assert_gate(pull, Conclusion::ActionRequired);
    assert_eq!(story.runs(pull), 0);

    story.say(pull, &format!("/ok to test [{}](https://example.test/commit)", &head[..7]));
    story.assert_gate(pull, Conclusion::Success);

    let later = story.outsider.commit(FORK, "More", &[("fix.txt", "y\n")]);
    story.say(pull, &format!("/ok to test {head}"));
    story.assert_gate(pull, Conclusion::ActionRequired);
    assert_eq!(story.runs(pull), 1);
    assert_contains(story.notices(pull).last().unwrap(), &format!("/ok to test {later}"));

    story.say(pull, &format!("/ok to test\r\n{later}"));
    story.assert_gate(pull, Conclusion::Success);
}

#[test]
fn a_branch_of_the_repository_is_trusted_by_who_pushed_it() {
    let story = Story::begin("");
    let trusted = story.maintainer.propose(REL, "Fix", &[("fix.txt", "x\n")]);
    story.settle();
    story.assert_gate(trusted, Conclusion::Success);

    let unknown = story.repo.user("copier[bot]", Role::None);
    unknown.commit(&story.repo.pull(trusted).head, "More", &[("fix.txt", "y\n")]);
    story.settle();
    story.assert_gate(trusted, Conclusion::ActionRequired);
}

#[test]
fn policy_can_demand_approval_of_the_daemons_own_picks() {
    let story = Story::begin("[people]\napprove_all_heads = true");
    let (_, backport) = story.backported("Fix", &[("fix.txt", "x\n")]);
    story.assert_gate(backport.number, Conclusion::ActionRequired);
    story.say(backport.number, &format!("/ok to test {}", backport.head_sha));
    story.assert_gate(backport.number, Conclusion::Success);
}

#[test]
fn the_approval_bots_commands_on_other_pull_requests_are_left_to_it() {
    let story = Story::begin("");
    let pull = story.maintainer.propose("main", "Feature", &[("feature.txt", "x\n")]);
    story.say(pull, "/ok to test\n/retest");
    assert_eq!(story.github.writes().len(), 0);
}

#[test]
fn a_green_commit_does_not_vouch_for_another_target() {
    let story = Story::begin("");
    story.maintainer.commit(OLD, "Be strict", &[("tests/strict.sh", "! test -e fix.txt\n")]);
    let first = story.maintainer.propose(REL, "Fix", &[("fix.txt", "x\n")]);
    story.settle();
    story.assert_gate(first, Conclusion::Success);

    let second = story.maintainer.open_pull(&story.repo.pull(first).head, OLD, "Fix");
    story.settle();
    assert_contains(
        &story.assert_gate(second, Conclusion::ActionRequired).title,
        "share this commit",
    );

    story.maintainer.close(second);
    story.settle();
    story.assert_gate(first, Conclusion::Success);
    story.maintainer.retarget(first, OLD);
    story.settle();
    story.assert_gate(first, Conclusion::Failure);
}
