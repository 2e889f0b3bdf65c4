//! People's own backports, and their commits on the daemon's.

use fake_github::{Conclusion, Merge, Person, Role, State};

use super::harness::{OLD, REL, Story, assert_contains, lib};

const FIX: &[(&str, &str)] = &[("fix.txt", "fixed\n")];

#[test]
fn a_hand_made_backport_is_gated_linked_and_compared() {
    let story = Story::begin("");
    let source = story.conflicted();
    let title = format!("[backport 3.4] Change two (#{source})");
    let by_hand = story.maintainer.propose(REL, &title, &[("lib.txt", &lib(&[("two", "both")]))]);
    story.settle();
    let check = story.assert_gate(by_hand, Conclusion::Success);
    assert_contains(&check.summary, &format!("**Differs from the original**: #{source}"));
    assert_contains(&check.summary, "+both");
    assert_contains(&story.status(source), &format!("#{by_hand} passed the gate"));

    // A title is a claim and no proof, so the request is not ended on it.
    story.owner.merge(by_hand, Merge::Squash);
    story.settle();
    assert_contains(&story.status(source), "Probably present");
}

#[test]
fn closing_somebody_elses_claim_does_not_end_a_request() {
    let story = Story::begin("");
    let source = story.conflicted();
    let claim = story.maintainer.propose(REL, &format!("Backport #{source}"), FIX);
    story.settle();
    story.maintainer.close(claim);
    story.settle();
    assert_contains(&story.status(source), "Conflict");
    assert_contains(&story.notice(source), "has a conflict");
}

#[test]
fn a_strangers_claim_does_not_hold_up_a_clean_pick() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    story.outsider.branch("outsider:claim", REL);
    story.outsider.commit("outsider:claim", "Something", &[("other.txt", "x\n")]);
    story.outsider.open_pull("outsider:claim", REL, &format!("Backport #{source}"));
    story.settle();
    story.say(source, "/backport 3.4");
    assert_eq!(story.backports().len(), 1);
}

#[test]
fn another_bots_backport_is_taken_as_the_requests_own() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let (bot, branch) =
        (story.repo.user("backporter[bot]", Role::None), format!("backport-1-to-{REL}"));
    bot.branch(&branch, REL);
    bot.cherry_pick(&branch, "main");
    let theirs = bot.open_pull(&branch, REL, "[Backport branch/3.4.x] Fix");
    story.say(source, "/backport 3.4");

    assert!(story.backports().is_empty());
    assert_contains(&story.status(source), &format!("#{theirs} needs approval"));
}

#[test]
fn leftovers_of_closed_pull_requests_neither_block_nor_pass_for_the_backport() {
    let story = Story::begin("");
    let (_, unrelated) = story.backported("Other", &[("other.txt", "x\n")]);
    let (source, first) = story.backported("Fix", FIX);
    story.maintainer.close(unrelated.number);
    // Closed and asked for again before the daemon hears of either.
    story.github.webhooks().hold();
    story.maintainer.close(first.number);
    story.github.webhooks().take();
    story.github.webhooks().release();
    story.say(source, "/backport 3.4 please");

    let open: Vec<_> =
        story.backports().into_iter().filter(|pull| pull.state == State::Open).collect();
    assert_eq!(open.len(), 1);
    assert_eq!(story.repo.changed(REL, &open[0].head), ["fix.txt"]);
    assert_contains(&story.status(source), &format!("#{} passed", open[0].number));
}

#[test]
fn a_persons_branch_of_the_same_name_is_passed_over() {
    let story = Story::begin("");
    let source = story.merged("Fix", FIX);
    let name = format!("backport-{source}-to-{REL}");
    let theirs = story.maintainer.commit(&name, "Work in progress", &[("notes.txt", "x\n")]);
    story.say(source, "/backport 3.4");

    assert_eq!(story.repo.tip(&name), theirs);
    assert_eq!(story.backports()[0].head, format!("{name}-2"));
}

#[test]
fn a_persons_commit_or_amendment_stays_the_tip_and_is_what_gets_tested() {
    let story = Story::begin("");
    for amends in [false, true] {
        let name = format!("amends-{amends}");
        let (source, backport) = story.backported(&name, &[(&name, "x\n")]);
        let files = [("lib.txt", &*lib(&[("two", "bug")]))];
        let theirs = match amends {
            true => story.maintainer.amend(&backport.head, &files),
            false => story.maintainer.commit(&backport.head, "Adapt", &files),
        };
        story.maintainer.commit(REL, "Move on", &[("moved.txt", &name)]);
        story.say(source, "/backport branch/3.4.x\n/backport retry");

        assert_eq!(story.repo.tip(&backport.head), theirs);
        story.assert_gate(backport.number, Conclusion::Failure);
        assert_contains(&story.status(source), "leaves its branch alone");

        story.say(source, "/backport cancel");
        assert_eq!(story.repo.pull(backport.number).state, State::Open);
    }
}

#[test]
fn a_push_between_the_daemons_fetch_and_its_own_wins() {
    let story = Story::begin("");
    let (source, backport) = story.backported("Fix", FIX);
    story.maintainer.commit(REL, "Move on", &[("moved.txt", "x\n")]);
    story.settle();
    let (person, branch) = (story.maintainer.clone(), backport.head.clone());
    story.github.before_push(move || {
        drop(person.commit(&branch, "Just in time", &[("theirs.txt", "x\n")]))
    });
    story.say(source, "/backport retry");

    assert_eq!(story.repo.show(&backport.head).subject(), "Just in time");
    story.assert_gate(backport.number, Conclusion::Success);
    assert_eq!(story.notices(source), [""; 0]);
}

#[test]
fn a_request_follows_the_pull_request_that_replaces_the_daemons() {
    let story = Story::begin("");
    let (source, own) = story.backported("Fix", FIX);
    story.maintainer.branch("by-hand", REL);
    story.maintainer.cherry_pick("by-hand", "main");
    let by_hand = story.maintainer.open_pull("by-hand", REL, "Fix, adapted");
    story.settle();
    story.maintainer.close(own.number);
    story.maintainer.commit("by-hand", "Adapt", &[("more.txt", "x\n")]);
    story.settle();
    story.owner.merge(by_hand, Merge::Squash);
    story.settle();

    assert_contains(&story.status(source), &format!("Landed in #{by_hand}"));
    assert_eq!(story.backports().len(), 1);
}

#[test]
fn a_strangers_claim_or_copy_takes_over_nothing() {
    let story = Story::begin("");
    let source = story.conflicted();
    let (_, backport) = story.backported(&format!("Fix regression from #{source}"), FIX);
    story.outsider.branch("outsider:copy", &backport.head);
    story.outsider.open_pull("outsider:copy", REL, &format!("Backport #{source}"));
    story.settle();

    assert_contains(&story.notice(source), "has a conflict");
    story.assert_gate(backport.number, Conclusion::Success);
}

#[test]
fn a_source_whose_base_was_deleted_is_refused_and_its_mention_harms_nothing() {
    let mut story = Story::begin("");
    story.kill();
    story.maintainer.branch("stack", "main");
    let source = story.maintainer.propose("stack", "Fix", FIX);
    story.maintainer.merge(source, Merge::Squash);
    story.maintainer.delete_branch("stack");
    story.github.webhooks().settle();
    story.start();
    let by_hand = story.maintainer.propose(REL, &format!("Backport #{source}"), FIX);
    story.say(source, "/backport 3.3");

    story.assert_gate(by_hand, Conclusion::Success);
    assert_contains(&story.notice(source), "no longer exists");
}

#[test]
fn a_backport_that_is_given_another_base_has_not_landed() {
    let story = Story::begin("");
    let (source, backport) = story.backported("Fix", FIX);
    story.maintainer.retarget(backport.number, OLD);
    story.owner.merge(backport.number, Merge::Squash);
    story.settle();
    assert_contains(&story.status(source), "was given another base");
}

#[test]
fn a_backport_that_leaves_before_the_gate_has_seen_it_ends_its_request() {
    let story = Story::begin("");
    let ask = |name: &str, leave: fn(&Person, u64)| {
        let source = story.merged(name, &[(name, "fixed\n")]);
        let (maintainer, backport) = (story.maintainer.clone(), source + 1);
        story.github.before(&format!("GET */pulls/{backport}"), move || {
            leave(&maintainer, backport);
        });
        story.say(source, &format!("/backport {REL}"));
        story.settle();
        story.status(source)
    };
    assert_contains(&ask("closed", |person, pull| person.close(pull)), "was closed");
    let moved = ask("moved", |person, pull| person.retarget(pull, "main"));
    assert_contains(&moved, "was given another base");
}
