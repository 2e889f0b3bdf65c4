use stablehand::config::Policy;

use super::{BITS, POLICY, Project};
use crate::support::{json, stderr, stdout};

const MANUAL: &str = include_str!("../../docs/matrix.md");

fn examples() -> impl Iterator<Item = &'static str> {
    MANUAL.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn the_manuals_policies_are_valid() {
    let parsed: Vec<_> = examples().map(|text| Policy::parse("manual", text.as_bytes())).collect();
    assert!(parsed.len() >= 2 && parsed.iter().all(Result::is_ok), "{parsed:?}");
}

#[test]
fn plan_shows_each_lane_and_why() {
    let project = Project::new();
    project.tree.commit("Adopt a matrix", &[(POLICY, examples().nth(1).unwrap())]);
    insta::assert_snapshot!(stdout(&project.run("plan --rev branch/1.0.x core/a.h", 0)), @r"
    4 lanes and 3 builds for branch/1.0.x.
    algorithms (lite): depends on core
      algorithms/cxx=g++,std=17/l4
    core (full): core/a.h changed
      core/cxx=g++,std=17/l4
      core/cxx=g++,std=17/h100
      core/cxx=clang++,std=17/l4
    On GitHub the gate also requires: Windows build.
    ");
}

#[test]
fn the_policy_is_the_default_branchs_and_not_the_changes() {
    let project = Project::new();
    project.tree.git(&["switch", "--quiet", "--create", "topic"]);
    project.tree.commit("Test nothing", &[(POLICY, "[gate]\nignore = ['**']"), (BITS, "")]);
    let plan = json(&project.run("plan --base main --json", 0));
    assert_eq!(plan["lanes"][0]["name"], "host");
    let own = json(&project.run(&format!("plan --base main --json --config {POLICY}"), 0));
    assert_eq!(own["nothing_to_verify"], true);
}

#[test]
fn a_file_renamed_to_an_ignored_name_is_still_a_change() {
    let project = Project::new();
    project.tree.git(&["mv", BITS, "bits.md"]);
    project.tree.commit("Move a header", &[]);
    assert_eq!(json(&project.run("plan --base HEAD~ --json", 0))["nothing_to_verify"], false);
}

#[test]
fn bad_input_is_named() {
    let project = Project::new();
    project.tree.write("typo.toml", "\u{feff}[gate]\r\n\r\nignored = []\r\n");
    for (line, expected) in [
        ("plan --config typo.toml", "typo.toml:3: unknown field `ignored`"),
        ("plan --config absent.toml", "cannot read absent.toml"),
        ("verify --rev nowhere", "nowhere"),
        ("verify --lane hots", "there is no lane `hots`; the nearest is `host`"),
        ("verify --toolchain absent", "--toolchain absent"),
        ("backport --to nowhere HEAD", "nowhere"),
        ("backport --to branch/1.0.x --name a..b HEAD", "`a..b` cannot name a branch"),
        ("demo --keep .", "is not empty"),
    ] {
        let complaint = stderr(&project.run(line, 2));
        assert!(complaint.contains(expected), "{line}: {complaint}");
    }
    project.tree.git(&["rm", "--quiet", POLICY]);
    project.tree.commit("Drop the policy", &[]);
    assert!(stderr(&project.run("plan", 2)).contains("main has no .github/stablehand.toml"));
}
