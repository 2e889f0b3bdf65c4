//! Living with GitHub's limits and faults.

use fake_github::{Conclusion, Failure, Level, Merge, Role, When};
use stablehand::config::POLICY_PATH;

use super::harness::{LABEL, QUICK_POLICY, QUICK_PROJECT, REL, Story, assert_contains, until};

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

#[test]
fn a_rate_limit_after_the_push_is_waited_out() {
    for status in [403, 429] {
        let story = Story::begin("");
        story.github.fail(
            "POST */pulls",
            Failure::SecondaryLimit { status, seconds: 2 },
            When::Times(1),
        );
        story.backported("Fix", FIX);

        let calls: Vec<_> = story
            .github
            .requests()
            .into_iter()
            .filter(|call| call.path.starts_with("/repos/"))
            .collect();
        let refused = calls.iter().position(|call| call.status == Some(status)).unwrap();
        assert!((calls[refused + 1].at - calls[refused].at).num_milliseconds() >= 1990);
        assert_eq!(story.backports().len(), 1);
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_not_repeated() {
    for failure in [Failure::StatusAfter(502), Failure::ReplyLost] {
        let story = Story::begin("");
        for route in [
            "POST */pulls",
            "POST */comments",
            "POST */check-runs",
            "PATCH */check-runs/*",
            "POST */git-receive-pack",
        ] {
            story.github.fail(route, failure, When::Times(1));
        }
        let (source, backport) = story.backported("Fix", FIX);

        story.assert_gate(backport.number, Conclusion::Success);
        assert_eq!(story.backports().len(), 1);
        assert_eq!(
            (story.repo.bot_comments(source).len(), story.repo.all_check_runs().len()),
            (1, 1)
        );
    }
}

#[test]
fn one_backports_fault_stalls_no_other() {
    let story = Story::begin("");
    story.github.fail("GET */issues/1/events", Failure::Status(500), When::Always);
    story.github.fail("POST */pulls", Failure::Disconnect, When::Times(1));
    for name in ["a", "b"] {
        story.maintainer.label(story.merged(name, &[(name, "x\n")]), LABEL);
    }
    assert_contains(&until("the second backport", || story.backports().pop()).title, "] b");

    story.github.heal();
    story.say(1, "A remark, which ends the back-off.");
    assert_eq!(story.backports().len(), 2);
}

#[test]
fn an_expired_token_is_replaced_for_git_and_the_api() {
    let story = Story::begin("");
    story.github.expire_tokens();
    let (_, backport) = story.backported("Fix", FIX);
    story.assert_gate(backport.number, Conclusion::Success);
}

#[test]
fn a_workflow_change_names_the_missing_permission_and_does_not_loop() {
    let story = Story::begin("");
    let source =
        story.merged("Fix CI", &[(".github/workflows/ci.yml", "on: push\n"), ("a", "x\n")]);
    story.say(source, "/backport 3.4");
    assert_contains(&story.notice(source), "lacks the `workflows` permission");

    let (_, normal) = story.backported("Fix", FIX);
    story.owner.merge(normal.number, Merge::Squash);
    story.settle();
    assert_eq!(
        story.github.count("POST */git-receive-pack"),
        3,
        "one refused, one made, one deleted"
    );

    story.github.grant("workflows", Level::Write);
    story.github.expire_tokens();
    story.say(source, "/backport retry");
    assert_eq!(
        story.repo.changed(REL, &story.backport_of(source, REL).head),
        [".github/workflows/ci.yml", "a"]
    );
}

#[test]
fn a_missing_permission_is_reported_by_name() {
    let mut story = Story::stage("");
    story.github.grant("contents", Level::Read);
    story.start();
    let source = story.merged("Fix", FIX);
    story.say(source, "/backport 3.4");

    assert_contains(&story.notice(source), "contents=write");
    assert_contains(&story.store().alerts().unwrap()[0].message, "contents=write");

    story.github.grant("contents", Level::Write);
    story.github.revoke("checks");
    story.github.expire_tokens();
    story.say(source, "/backport retry");
    assert_contains(&story.store().alerts().unwrap()[0].message, "checks=");
}

#[test]
fn a_command_on_the_third_page_of_comments_is_found() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let bot = story.repo.user("chatter[bot]", Role::Read);
    (0..210).for_each(|_| _ = bot.comment(source, "Noise."));
    story.say(source, "/backport 3.4");
    assert_eq!(story.backports().len(), 1);
}

#[test]
fn one_daemon_serves_an_installation_that_is_added_while_it_runs() {
    let story = Story::begin("");
    let other = story.github.repository("globex/gadgets");
    let person = other.user("maintainer", Role::Write);
    person.commit("main", "Start", &[&QUICK_PROJECT[..], &[(POLICY_PATH, QUICK_POLICY)]].concat());
    person.branch(REL, "main");
    let source = person.propose("main", "Fix", FIX);
    person.merge(source, Merge::Squash);
    person.label(source, LABEL);
    story.backported("Fix", FIX);

    assert_eq!(other.pulls()[1].title, "[Backport branch/3.4.x] Fix");
}

#[test]
fn the_sweep_finds_what_no_webhook_announced() {
    let mut story = Story::stage("");
    story.configure("", "sweep = \"1s\"");
    story.launch();
    until("the first sweep", || (story.github.count("GET */issues") > 0).then_some(()));
    story.github.webhooks().hold();
    story.maintainer.label(story.merged("Fix", FIX), LABEL);
    until("a green check", || {
        story
            .repo
            .all_check_runs()
            .into_iter()
            .find(|run| run.conclusion == Some(Conclusion::Success))
    });
}
