//! What the gate and a reviewer are told about a backport's head.

use git2::Oid;
use stablehand::git::{self, Comparison, Marker, Merge};

use super::{Project, committer, text};

fn markers(project: &Project, base: Oid, head: Oid) -> Vec<(String, u32)> {
    let markers = git::added_markers(&project.repo, base, head).unwrap();
    markers.into_iter().map(|Marker { path, line }| (path, line)).collect()
}

#[test]
fn a_committed_conflict_always_leaves_markers() {
    let project = Project::new(&[("f", &text(&[])), ("g", "old")]);
    project.on("rel", &["rm", "--quiet", "g"]);
    let base = project.commit("rel", "Edit", &[("f", &text(&[(5, "ours")]))]);
    let in_text = project.commit("main", "Edit f", &[("f", &text(&[(5, "theirs")]))]);
    let in_tree = project.commit("main", "Edit g", &[("g", "new")]);
    let clean = project.commit("main", "Add h", &[("h", "h")]);
    let draft = |sources: &[Oid]| {
        git::pick_with_markers(&project.repo, base, sources, &committer()).unwrap()
    };

    let head = draft(&[in_text, clean]);
    assert_eq!(markers(&project, base, head), [("f".into(), 5), ("f".into(), 9)]);
    assert_eq!(project.file(head, "h").unwrap(), "h");
    let head = draft(&[in_tree]);
    assert_eq!(markers(&project, base, head)[0].0, "UNRESOLVED-CONFLICTS");
    assert!(project.file(head, "UNRESOLVED-CONFLICTS").unwrap().contains("g (modify/delete)"));
}

#[test]
fn underlines_banners_and_the_bases_own_markers_are_no_alarm() {
    let fixture = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n";
    let project = Project::new(&[("edited", fixture), ("moved", fixture)]);
    project.git(&["mv", "moved", "elsewhere"]);
    let prose = "Heading\n=======\n\nSection\n>>>>>>>\n\n<<<<<<< note <<<<<<<\n>>>>>>>>>> look\n";
    let head = project.commit(
        "main",
        "Edit",
        &[("notes.md", prose), ("edited", &format!("x\n{fixture}"))],
    );
    assert_eq!(markers(&project, project.id("rel"), head), []);

    let head =
        project.commit("main", "Half resolve", &[("code.c", "a\r\n>>>>>>> 1a2b3c4 (Fix)\r\n")]);
    assert_eq!(markers(&project, project.id("rel"), head), [("code.c".into(), 2)]);
}

#[test]
fn a_backport_is_the_same_change_through_a_rename_and_differs_once_edited() {
    let project = Project::new(&[("f", &text(&[]))]);
    let source = project.commit("main", "Fix", &[("f", &text(&[(10, "fixed")]))]);
    project.on("rel", &["mv", "f", "g"]);
    let base = project.commit("rel", "Rename", &[]);
    let compare = |head| git::compare(&project.repo, &[source], base, head).unwrap();
    assert_eq!(compare(project.cherry_pick(source)), Comparison::Same);

    let head = project.commit("rel", "Adapt", &[("g", &text(&[(10, "adapted")])), ("h", "new\n")]);
    let Comparison::Differs(files) = compare(head) else { panic!("the same") };
    assert_eq!(
        [&files[0].only_in_original, &files[0].only_in_backport],
        ["+fixed\n", "+adapted\n"]
    );
    assert_eq!([&files[1].path, &files[1].summary], ["h", "only the backport changes this file"]);
}

#[test]
fn the_same_lines_in_another_place_are_not_the_same_change() {
    let project = Project::new(&[("f", &text(&[]))]);
    let base = project.id("rel");
    let source = project.commit("main", "Lock", &[("f", &text(&[(10, "line 10\nlock();")]))]);
    let head = project.commit("rel", "Lock", &[("f", &text(&[(20, "line 20\nlock();")]))]);
    let Comparison::Differs(files) = git::compare(&project.repo, &[source], base, head).unwrap()
    else {
        panic!("the same")
    };
    assert_eq!(files[0].summary, "the same lines change, in different surroundings");
}

#[test]
fn a_change_keeps_its_id_when_rebased_and_loses_it_when_edited() {
    let project = Project::new(&[("f", &text(&[]))]);
    let source = project.commit("main", "Fix", &[("f", &text(&[(20, "fixed")]))]);
    let base = project.commit("rel", "Shift the lines", &[("f", &text(&[(1, "one\nmore")]))]);
    let id = |head| git::change_id(&project.repo, base, head).unwrap();
    assert_eq!(id(project.cherry_pick(source)), id(source));
    assert_ne!(id(project.commit("rel", "Add a file", &[("g", "")])), id(source));
}

#[test]
fn a_merge_gives_gits_tree_even_with_two_common_ancestors() {
    let project = Project::new(&[("f", &text(&[]))]);
    let ours = project.commit("rel", "Top", &[("f", &text(&[(1, "top")]))]);
    project.commit("main", "Bottom", &[("f", &text(&[(30, "bottom")]))]);
    project.on("rel", &["merge", "--no-edit", "main"]);
    project.on("main", &["merge", "--no-edit", &ours.to_string()]);
    let base = project.commit("rel", "Again", &[("f", &text(&[(1, "top"), (30, "lower")]))]);
    let head = project.commit("main", "Again", &[("f", &text(&[(1, "higher"), (30, "bottom")]))]);

    let Merge::Clean { tree } = git::merge(&project.repo, base, head).unwrap() else {
        panic!("conflict")
    };
    assert_eq!(project.file(tree, "f").unwrap(), text(&[(1, "higher"), (30, "lower")]));
    assert_eq!(tree.to_string(), project.git(&["merge-tree", "--write-tree", "rel", "main"]));

    let head = project.commit("main", "Clash", &[("f", &text(&[(1, "higher"), (30, "other")]))]);
    assert!(matches!(git::merge(&project.repo, base, head).unwrap(), Merge::Conflict(_)));
}
