//! Labels and commands.

use fake_github::{Merge, Role, State};

use super::harness::{LABEL, OLD, OLD_LABEL, REL, Story, assert_contains, assert_snapshot, lib};

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

#[test]
fn before_the_merge_each_target_shows_how_it_will_pick() {
    let story = Story::begin("");
    story.maintainer.commit(OLD, "Diverge", &[("lib.txt", &lib(&[("two", "old")]))]);
    let source = story.maintainer.propose("main", "Fix", &[("lib.txt", &lib(&[("two", "2")]))]);
    story.maintainer.label_all(source, &[LABEL, OLD_LABEL]);
    story.settle();
    assert_snapshot("preview", &story.status(source));
    assert!(story.backports().is_empty() && story.notices(source).is_empty());

    story.maintainer.merge(source, Merge::Squash);
    story.settle();
    assert_snapshot("status", &story.status(source));
    assert_eq!(story.repo.bot_comments(source).len(), 2, "the status, edited, and the conflict");
}

#[test]
fn a_label_asks_after_the_merge_and_its_removal_withdraws() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    story.maintainer.label(source, LABEL);
    story.settle();
    let first = story.backport_of(source, REL);

    story.maintainer.unlabel(source, LABEL);
    story.settle();
    assert_eq!(story.repo.pull(first.number).state, State::Closed);
    assert!(!story.repo.has(&first.head));
    assert_contains(&story.status(source), "Withdrawn");

    story.maintainer.label(source, LABEL);
    story.settle();
    assert_eq!(story.backport_of(source, REL).state, State::Open);
    assert_eq!(story.backports().len(), 2);
}

#[test]
fn cancelling_or_closing_ends_a_request_though_its_label_stays() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    story.maintainer.label_all(source, &[LABEL, OLD_LABEL]);
    story.settle();
    story.say(source, "/backport cancel 3.3");
    story.maintainer.close(story.backport_of(source, REL).number);
    story.say(source, "A remark that wakes the daemon.");
    assert!(story.backports().iter().all(|pull| pull.state == State::Closed));

    story.say(source, "/backport retry 3.4");
    assert_eq!(story.backport_of(source, REL).state, State::Open);
    story.say(source, "/backport");
    assert_eq!(story.backport_of(source, OLD).state, State::Open);
    assert_eq!(story.backports().len(), 4);
    assert_eq!(story.notices(source), [""; 0]);
}

#[test]
fn a_source_that_is_closed_and_reopened_keeps_its_labels_meaning() {
    let story = Story::begin("");
    let source = story.maintainer.propose("main", "Fix", FIX);
    story.maintainer.label(source, LABEL);
    story.settle();
    story.maintainer.close(source);
    story.settle();
    assert_contains(&story.status(source), "closed without merging");

    story.maintainer.reopen(source);
    story.maintainer.merge(source, Merge::Squash);
    story.settle();
    assert_eq!(story.backport_of(source, REL).state, State::Open);
}

#[test]
fn two_labels_delivered_at_once_and_twice_give_one_backport_each() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    story.settle();
    let webhooks = story.github.webhooks();
    webhooks.hold();
    story.maintainer.label_all(source, &[LABEL, OLD_LABEL]);
    let deliveries = webhooks.take();
    assert_eq!(deliveries.len(), 2);
    webhooks.release();
    std::thread::scope(|scope| {
        for delivery in deliveries.iter().chain(&deliveries[..1]) {
            scope.spawn(|| assert_eq!(webhooks.deliver(delivery), 202));
        }
    });
    story.settle();

    let runs: Vec<_> = story.backports().iter().map(|pull| story.runs(pull.number)).collect();
    assert_eq!(runs, [1, 1]);
    assert_eq!(story.notices(source), [""; 0]);
}

#[test]
fn a_late_delivery_follows_the_live_labels() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    story.settle();
    let webhooks = story.github.webhooks();
    webhooks.hold();
    story.maintainer.label(source, LABEL);
    let late = webhooks.take();
    webhooks.release();
    story.maintainer.unlabel(source, LABEL);
    story.maintainer.label(source, OLD_LABEL);
    story.settle();
    webhooks.deliver(&late[0]);
    story.settle();

    assert_eq!(story.backports().iter().map(|pull| &pull.base).collect::<Vec<_>>(), [OLD]);
}

#[test]
fn a_command_is_obeyed_once_and_its_echoes_never() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let echo = story.repo.user("echo[bot]", Role::Write).comment(source, "/backport 3.3");
    let quoted = story.say(source, "> /backport 3.3\n\n```\n/backport 3.3\n```");
    assert!(story.repo.bot_comments(source).is_empty());
    assert!(story.repo.reactions(echo).is_empty() && story.repo.reactions(quoted).is_empty());

    let command = story.say(source, "Needed there too.\r\n/Backport `3.3.x`, branch/3.4.x\r\n");
    story.maintainer.edit_comment(command, "Needed there.\r\n/Backport `3.3.x`, branch/3.4.x");
    story.say(source, "/backport 3.*");
    assert_eq!(story.repo.reactions(command), ["+1"]);
    assert_eq!(story.backports().iter().map(|pull| &pull.base).collect::<Vec<_>>(), [OLD, REL]);
    assert_eq!(story.notices(source), [""; 0]);
}

#[test]
fn each_refusal_gives_its_reason() {
    let story = Story::begin("[branches.closed]\n\"branch/3.3.x\" = \"Support ended in May.\"");
    let source = story.merged("Fix", FIX);
    story.outsider.comment(source, "/backport 3.4");
    story.settle();
    for command in
        ["/backport 3.5", "/backport 3.3", "/backport", "/backprot 3.4", "/backport cancle"]
    {
        let comment = story.say(source, command);
        assert_eq!(story.repo.reactions(comment), ["confused"], "{command}");
    }
    story.maintainer.label(source, OLD_LABEL);
    story.settle();

    assert!(story.backports().is_empty());
    assert_snapshot("refusals", &story.notices(source).join("\n\n"));
}

#[test]
fn a_mended_typo_counts_and_help_and_status_answer() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let comment = story.say(source, "/backport 4.3");
    story.maintainer.edit_comment(comment, "/backport 3.4");
    story.settle();
    let backport = story.backport_of(source, REL);

    story.say(backport.number, "/backport status\n/backport help");
    let replies = story.repo.bot_comments(backport.number);
    assert_contains(&replies[0], "passed the gate");
    assert_contains(&replies[1], "--with-prerequisites");
}

#[test]
fn a_configured_team_may_ask_without_write_access() {
    let story = Story::begin("[people]\nmaintainers = [\"@acme/triage\"]");
    story.github.team("acme/triage", &["outsider"]);
    let source = story.merged("Fix", FIX);
    story.outsider.comment(source, "/backport 3.4");
    story.settle();
    assert_eq!(story.backports().len(), 1);
}

#[test]
fn a_bundle_is_one_pull_request_in_mains_order() {
    let story = Story::begin("");
    let first = story.merged("First", &[("lib.txt", &lib(&[("two", "2")]))]);
    let second = story.merged("Second", &[("lib.txt", &lib(&[("two", "22")]))]);
    story.say(second, &format!("/backport 3.4 --with #{first}"));

    let backport = story.backport_of(second, REL);
    let picks = story.repo.log(&format!("{REL}..{}", backport.head));
    assert_eq!(
        picks.iter().map(|pick| pick.subject()).collect::<Vec<_>>(),
        ["First (#1)", "Second (#2)"]
    );
    assert_contains(&backport.body, "Backport of #1, #2");
    assert_contains(&story.status(first), &format!("#{} passed", backport.number));
}

#[test]
fn labels_and_names_follow_the_policy_and_keep_foreign_text_inert() {
    let story = Story::begin(
        r#"
[backport]
label = "to: {branch}"
names.branch = "bp/{{ target }}/{{ number }}-{{ title }}"
names.title = "{{ title }} (for {{ target }})"
names.body = "From #{{ number }}:\n\n{{ body }}"
"#,
    );
    let text = "Fixes #7, closes o/r#8. cc @alice @org/team, mail a@b.example {{ target }}";
    story.maintainer.commit("fix", &format!("Fix\n\n{text}"), FIX);
    let source = story.maintainer.open_pull_with_body("fix", "main", "Fixes #7; $(rm) ..", text);
    story.maintainer.merge(source, Merge::Rebase);
    story.maintainer.label_all(source, &["To: 3.3", "to: branch/3.4.x"]);
    story.settle();

    assert_eq!(story.backports().len(), 2);
    for backport in story.backports() {
        assert_eq!(backport.head, format!("bp/{}/1-Fixes--7----rm--", backport.base));
        for live in ["#7", "#8", "@alice", "@org"] {
            assert!(!backport.body.contains(live) && !backport.title.contains(live), "{live}");
        }
        assert_contains(&backport.body, "From #1:");
        assert_contains(&backport.body, "a@b.example {{ target }}");
        assert_contains(&story.repo.show(&backport.head).message, text);
    }
}

#[test]
fn a_title_and_a_body_at_githubs_limits_are_cut_between_characters() {
    let story = Story::begin("[backport.names]\nbody = \"Backport of #{{ number }}. {{ body }}\"");
    story.maintainer.commit("fix", "Fix", FIX);
    let source =
        story.maintainer.open_pull_with_body("fix", "main", &"é".repeat(256), &"語".repeat(65_536));
    story.maintainer.merge(source, Merge::Squash);
    story.say(source, "/backport 3.4");

    let backport = story.backport_of(source, REL);
    assert!(backport.title.ends_with("é…"), "{}", backport.title);
    assert!(backport.body.starts_with("Backport of #1. 語"));
    assert_contains(&backport.body, "語…\n\n<!-- stablehand:request");
}

#[test]
fn a_label_outlives_the_bundle_that_stood_in_for_it() {
    let story = Story::begin("");
    let (first, second) = (story.merged("First", FIX), story.merged("Second", &[("b", "x\n")]));
    story.say(second, &format!("/backport 3.4 --with #{first}"));
    story.maintainer.label(first, LABEL);
    story.settle();
    assert_eq!(story.backports().len(), 1);

    story.say(second, "/backport cancel");
    assert_eq!(story.backport_of(first, REL).state, State::Open);
}

#[test]
fn strangers_get_a_few_answers_an_hour_and_maintainers_all() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let spam: Vec<_> = (0..20).map(|index| format!("/backport 9.{index}")).collect();
    story.outsider.comment(source, &spam.join("\n"));
    story.say(source, "/backport help");
    assert_eq!(story.notices(source).len(), 15 + 1);
}
