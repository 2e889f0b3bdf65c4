//! From a webhook to a check, and through a restart.

use fake_github::{Conclusion, Merge};

use super::harness::{LABEL, REL, Story, assert_contains};

#[test]
fn a_labelled_merge_becomes_a_green_backport() {
    let story = Story::begin("");
    let source = story.maintainer.propose("main", "Fix the race", &[("fix.txt", "fixed\n")]);
    story.maintainer.label(source, LABEL);
    let landed = story.owner.merge(source, Merge::Squash);
    story.settle();

    let backport = story.backport_of(source, REL);
    assert_eq!((&*backport.title, &*backport.base), ("[Backport branch/3.4.x] Fix the race", REL));
    let (original, pick) = (story.repo.show(&landed), story.repo.show(&backport.head_sha));
    assert_eq!(pick.author, original.author);
    assert_eq!(pick.parents, [story.repo.tip(REL)]);
    assert_contains(&pick.message, &format!("(cherry picked from commit {landed})"));
    assert_eq!(story.repo.changed(REL, &backport.head_sha), ["fix.txt"]);
    let check = story.assert_gate(backport.number, Conclusion::Success);
    assert_contains(&check.summary, "Same change as the original");
    assert_contains(&story.status(source), "passed the gate");

    story.owner.merge(backport.number, Merge::Squash);
    story.settle();
    assert_contains(&story.status(source), &format!("Landed in #{}", backport.number));
    assert!(!story.repo.has(&backport.head));
    assert_eq!(story.notices(source), [""; 0]);
    assert_eq!(story.notices(backport.number), [""; 0]);
}
