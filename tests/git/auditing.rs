//! `audit`: what each commit of a branch carries.

use git2::Oid;
use serde_json::{Value, json};
use stablehand::git;

use super::Project;
use crate::support::stdout;

const AUDIT: [&str; 5] = ["audit", "--source", "main", "--branch", "rel"];

/// The contract's fields of each backport, and the commits that are none.
fn audit(project: &Project) -> (Vec<Value>, Value) {
    let report = project.json(&AUDIT);
    let fields =
        |row: &Value| json!([row["commit"], row["sources"], row["evidence"], row["reverted"]]);
    (
        report["backports"].as_array().unwrap().iter().map(fields).collect(),
        report["branch_only"].clone(),
    )
}

fn ids(commits: &[Oid]) -> Value {
    commits.iter().map(Oid::to_string).collect()
}

fn row(commit: Oid, sources: &[Oid], evidence: &str, reverted: bool) -> Value {
    json!([commit.to_string(), ids(sources), vec![evidence; sources.len()], reverted])
}

#[test]
fn each_kind_of_evidence_finds_its_source() {
    let project = Project::new(&[]);
    let add = |n: usize| {
        project.commit("main", &format!("Add file {n} (#{n})"), &[(&n.to_string(), "x")])
    };
    let main: Vec<Oid> = (0..7).map(add).collect();
    let on_rel = |message, path, content| project.commit("rel", message, &[(path, content)]);
    let expected = [
        row(project.cherry_pick(main[0]), &main[..1], "trailer", false),
        row(on_rel("Other words", "1", "x"), &main[1..2], "patch-id", false),
        row(on_rel("Other words (#2) (#20)", "2", "adapted"), &main[2..3], "pull-number", false),
        row(
            on_rel("Two (#21)\n\n* Three (#3)\n* Four (#4)", "3", "both"),
            &main[3..5],
            "bundle",
            false,
        ),
        row(on_rel("[Backport 1.x] Add file 5 (#22)", "5", "adapted"), &main[5..6], "title", false),
    ];
    let own =
        [on_rel("Add file 6", "unrelated", "x"), on_rel("Repair what #6 broke", "version", "2")];
    assert_eq!(audit(&project), (expected.to_vec(), ids(&own)));
}

#[test]
fn a_namesake_is_the_source_only_if_nothing_speaks_against_it() {
    for (namesakes, numbers, is_found) in [
        (&["Update the list (#1)"][..], "(#2) (#3)", false),
        (&["Update the list"; 2], "(#2) (#3)", false),
        (&["Update the list"], "(#2) (#3)", true),
        (&["Update the list"; 2], "(#3)", true),
        (&["Update the list"; 3], "(#3)", false),
    ] {
        let project = Project::new(&[]);
        for (place, subject) in namesakes.iter().enumerate() {
            project.commit("main", subject, &[("list", &place.to_string())]);
        }
        let subject = format!("Update the list {numbers}");
        let backport = project.commit("rel", &subject, &[("list", "picked")]);
        let (_, branch_only) = audit(&project);
        assert_eq!(branch_only != ids(&[backport]), is_found, "{namesakes:?} {numbers}");
    }
}

#[test]
fn what_the_source_itself_names_is_not_carried() {
    let project = Project::new(&[]);
    let earlier = project.commit("main", "Add a (#1)", &[("a", "a")]);
    let message =
        format!("Extend a (#1) (#2)\n\n* Add a (#1)\n\n(cherry picked from commit {earlier})");
    let source = project.commit("main", &message, &[("b", "b")]);
    let backport = project.cherry_pick(source);
    assert_eq!(audit(&project).0, [row(backport, &[source], "trailer", false)]);
}

#[test]
fn a_change_that_landed_twice_stands_only_the_second_time() {
    let project = Project::new(&[]);
    let source = project.commit("main", "Add a (#1)", &[("a", "a")]);
    let first = project.cherry_pick(source);
    let revert = project.revert("rel", first);
    let second = project.cherry_pick(source);
    let expected =
        vec![row(first, &[source], "trailer", true), row(second, &[source], "trailer", false)];
    assert_eq!(audit(&project), (expected, ids(&[revert])));
}

#[test]
fn a_source_that_main_has_reverted_is_pointed_out() {
    let project = Project::new(&[]);
    let source = project.commit("main", "Add a (#1)", &[("a", "a")]);
    let backport = project.cherry_pick(source);
    let bump = project.commit("rel", "Bump the version", &[("version", "2")]);
    let revert = project.revert("main", source);
    let [source, backport, bump, revert] =
        [source, backport, bump, revert].map(|id| id.to_string());
    let expected = format!(
        "{backport:.10} Add a (#1)\n    carries {source:.10} Add a (#1) [cherry-pick trailer]\n        \
         reverted on main by {revert:.10}\n\nOnly on rel:\n{bump:.10} Bump the version\n\n\
         rel has 1 backport from main, and 1 commit of its own.\n"
    );
    assert_eq!(stdout(&project.stablehand(&AUDIT)), expected);
}

#[test]
fn an_open_pull_request_is_linked_to_its_sources_alone() {
    let project = Project::new(&[]);
    let landed = project.commit("main", "Add a (#1)", &[("a", "a")]);
    let source = project.commit("main", "Add b (#2)", &[("b", "b")]);
    let base = project.cherry_pick(landed);
    let head = project.commit("rel", "Mine", &[("b", "b")]);

    let audit = git::audit_range(&project.repo, project.id("main"), base, head).unwrap();
    let links = audit.backports.iter().flat_map(|backport| &backport.links);
    assert_eq!(
        links.map(|link| (link.source, link.number)).collect::<Vec<_>>(),
        [(source, Some(2))]
    );
}

#[test]
fn a_source_is_found_behind_a_release_that_was_merged_back() {
    let project = Project::new(&[]);
    let first = project.commit("main", "Mend the accessor (#1)", &[("a", "mended")]);
    let released = project.commit("rel", "[1.0] Mend the accessor (#1)", &[("a", "mended")]);
    let second = project.commit("main", "Mend the view (#2)", &[("b", "mended")]);
    project.on("main", &["merge", "--no-edit", "rel"]);
    let later = project.commit("rel", "[1.0] Mend the view (#2)", &[("b", "mended")]);
    assert_eq!(audit(&project).0, [row(later, &[second], "patch-id", false)]);

    let since = |word: &str| {
        let report = project.json(&[&AUDIT[..], &["--since", word]].concat());
        report["backports"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["sources"].clone())
            .collect::<Vec<_>>()
    };
    for word in ["rel~2", "2001-01-31"] {
        assert_eq!(since(word), [ids(&[first]), ids(&[second])], "{word}");
    }
    assert_eq!(since(&released.to_string()), [ids(&[second])]);
    assert!(since("2999-01-01").is_empty());
    let refused = project.stablehand(&[&AUDIT[..], &["--since", "last week"]].concat());
    assert!(crate::support::stderr(&refused).contains("or a day such as"));
}
