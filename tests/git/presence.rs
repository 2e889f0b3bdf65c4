//! Whether a branch has a change already, and whether `main` still stands by it.

use git2::Oid;
use stablehand::git::{self, Counterpart, Evidence, Original, Presence};

use super::{Project, text};

/// `main` has the pull request "Fix the scan (#7)", which is returned.
fn project() -> (Project, Oid) {
    let project = Project::new(&[("f", &text(&[]))]);
    let source = project.commit("main", "Fix the scan (#7)", &[("f", &text(&[(10, "fixed")]))]);
    (project, source)
}

fn presence(project: &Project, commits: &[Oid]) -> Presence {
    let original = Original { commits, number: Some(7), title: Some("Fix the scan") };
    git::presence(&project.repo, project.id("rel"), original).unwrap()
}

fn present(commit: Oid, evidence: Evidence) -> Presence {
    Presence::Present(Counterpart { commit, evidence })
}

fn absent(missing: &[Oid]) -> Presence {
    Presence::Absent { missing: missing.to_vec() }
}

#[test]
fn a_trailer_counts_until_it_is_reverted_and_again_when_the_revert_is() {
    let (project, source) = project();
    assert_eq!(presence(&project, &[source]), absent(&[source]));
    let backport = project.cherry_pick(source);
    assert_eq!(presence(&project, &[source]), present(backport, Evidence::Trailer));
    let revert = project.revert("rel", backport);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
    let reapplied = project.revert("rel", revert);
    assert_eq!(presence(&project, &[source]), present(backport, Evidence::Trailer));
    project.revert("rel", reapplied);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
}

#[test]
fn the_same_change_by_hand_counts_until_it_is_undone_by_hand() {
    let (project, source) = project();
    let by_hand = project.commit("rel", "Mend it", &[("f", &text(&[(10, "fixed")]))]);
    assert_eq!(presence(&project, &[source]), present(by_hand, Evidence::PatchId));
    project.commit("rel", "Go back", &[("f", &text(&[]))]);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
    let again = project.commit("rel", "Mend it after all", &[("f", &text(&[(10, "fixed")]))]);
    assert_eq!(presence(&project, &[source]), present(again, Evidence::PatchId));
}

#[test]
fn a_change_that_differs_in_white_space_is_another_change() {
    let (project, source) = project();
    project.commit("rel", "Mend it", &[("f", &text(&[(10, "    fixed")]))]);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
}

#[test]
fn weaker_evidence_is_only_probable() {
    let (project, source) = project();
    let start = project.id("rel").to_string();
    let mention = format!("Mend it\n\nBackport of {:.8}.", source.to_string());
    let cases = [
        (mention.as_str(), Some(Evidence::Mention)),
        ("Mend it (#7) (#9)", Some(Evidence::PullNumber)),
        ("[Backport 1.2] #6 and #7", Some(Evidence::PullNumber)),
        ("Fixes (#9)\n\n* Mend it (#7)", Some(Evidence::Bundle)),
        ("[backport rel] fix the scan (#9)", Some(Evidence::Title)),
        ("Work around the bug that #7 fixes (#70)", None),
    ];
    for (message, evidence) in cases {
        project.on("rel", &["reset", "--hard", &start]);
        let commit = project.commit("rel", message, &[("f", &text(&[(10, "adapted")]))]);
        let probably = |evidence| Presence::Probably(Counterpart { commit, evidence });
        assert_eq!(presence(&project, &[source]), evidence.map_or(absent(&[source]), probably));
    }
}

#[test]
fn a_change_from_before_the_cut_is_there_unless_reverted() {
    let (project, source) = project();
    project.on("rel", &["merge", "main"]);
    assert_eq!(presence(&project, &[source]), present(source, Evidence::Ancestor));
    project.commit("rel", "Go back", &[("f", &text(&[]))]);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
}

#[test]
fn only_the_commits_that_are_not_there_are_missing() {
    let (project, first) = project();
    let second = project.commit("main", "Test it", &[("test", "x")]);
    project.cherry_pick(first);
    assert_eq!(presence(&project, &[first, second]), absent(&[second]));
}

#[test]
fn several_commits_squashed_into_one_are_there() {
    let (project, first) = project();
    let second = project.commit("main", "Test it", &[("test", "x")]);
    let both = project.commit("rel", "Both", &[("f", &text(&[(10, "fixed")])), ("test", "x")]);
    assert_eq!(presence(&project, &[first, second]), present(both, Evidence::PatchId));
}

#[test]
fn a_backported_revert_takes_the_backport_out() {
    let (project, source) = project();
    let message = format!("Bundle\n\n(cherry picked from commit {source})");
    project.commit("rel", &message, &[("f", &text(&[(10, "fixed")])), ("other", "x")]);
    project.cherry_pick(project.revert("main", source));
    assert_eq!(presence(&project, &[source]), absent(&[source]));
}

#[test]
fn reverting_the_merge_of_a_backport_takes_it_out() {
    let (project, source) = project();
    project.git(&["switch", "--quiet", "--create", "backport", "rel"]);
    project.git(&["cherry-pick", "-x", "main"]);
    project.commit("backport", "Adapt it", &[("f", &text(&[(10, "adapted")]))]);
    project.on("rel", &["merge", "--no-ff", "--no-edit", "backport"]);
    assert!(matches!(presence(&project, &[source]), Presence::Present(_)));
    project.on("rel", &["revert", "--no-edit", "--mainline=1", "rel"]);
    assert_eq!(presence(&project, &[source]), absent(&[source]));
}

fn revert_on_main(project: &Project, source: Oid) -> Option<Oid> {
    git::Reverts::starting_at(&project.repo, source, project.id("main")).unwrap().of(source)
}

#[test]
fn a_revert_on_main_stands_until_it_is_reverted() {
    let (project, source) = project();
    assert_eq!(revert_on_main(&project, source), None);
    let revert = project.revert("main", source);
    assert_eq!(revert_on_main(&project, source), Some(revert));
    project.revert("main", revert);
    assert_eq!(revert_on_main(&project, source), None);
}

#[test]
fn a_revert_is_known_by_githubs_wording_or_by_its_title() {
    let (project, source) = project();
    for message in [
        "Undo (#8)\n\nReverts acme/widgets#7",
        "Revert \"Fix the scan\" (#8)",
        "Mend the build (#8)\n\n* Revert \"Fix the scan (#7)\"",
    ] {
        project.on("main", &["reset", "--hard", &source.to_string()]);
        let revert = project.commit("main", message, &[("f", "gone")]);
        assert_eq!(revert_on_main(&project, source), Some(revert));
    }
}

#[test]
fn reverting_an_older_namesake_leaves_a_commit_standing() {
    let (project, older) = project();
    let source = project.commit("main", "Fix the scan (#8)", &[("g", "x")]);
    project.revert("main", older);
    assert_eq!(revert_on_main(&project, source), None);
}
