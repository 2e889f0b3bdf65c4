//! Seeded histories, each commit gated with warm caches and compared with a fresh clone.

mod project;

use std::collections::BTreeSet;
use std::path::Path;

use project::{PARTS, Part, Project, States};
use tempfile::TempDir;

use crate::support::{self, isolated, seeds};

const CHANGES: usize = 4;

/// The tests that fail, or `None` if it does not build.
type Failing = Option<BTreeSet<String>>;

#[test]
fn the_gate_agrees_with_a_fresh_clone() {
    let next = std::sync::Mutex::new(seeds::chosen(1..=8));
    let take = || next.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| std::iter::from_fn(take).for_each(play));
        }
    });
}

fn play(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    // Two parts go by the seed, so that any eight seeds in a row change every part.
    let sure = [0, 8].map(|offset| PARTS[(seed as usize + offset) % PARTS.len()]);
    let parts: Vec<_> = sure.into_iter().chain(random.choose_multiple(PARTS, 3)).collect();
    let mut states: States = parts.iter().map(|part| (*part, random.u8(..2))).collect();
    let (project, folder) =
        (Project::new(parts.contains(&Part::Submodule)), TempDir::new().unwrap());
    let kit = folder.path().join("kit");
    std::fs::create_dir_all(kit.join("bin")).unwrap();

    let mut base = project.commit(&states, &kit, 0);
    let mut on_base = fresh_clone(&project, &base, &kit);
    assert_eq!(gate(&project, folder.path(), &[]).1, on_base, "seed {seed}: {states:?}");
    for change in 1..=CHANGES {
        let before = states.clone();
        let part = *sure.get(change - 1).unwrap_or(&parts[random.usize(..parts.len())]);
        let is_broken = change <= sure.len() && part != Part::BuildStep || change == CHANGES;
        states
            .entry(part)
            .and_modify(|it| *it = if is_broken { 2 } else { (*it + random.u8(1..3)) % 3 });
        let head = project.commit(&states, &kit, change);
        if part == Part::Compiler {
            on_base = fresh_clone(&project, &base, &kit);
        }
        let on_head = fresh_clone(&project, &head, &kit);
        let is_old = on_head.as_ref().is_some_and(|failing| {
            failing.is_subset(on_base.as_ref().unwrap_or(&BTreeSet::new()))
                && states.get(&Part::OldFailure) == before.get(&Part::OldFailure)
        });
        let (passed, failing, report) = gate(&project, folder.path(), &["--base", &base]);
        let story = format!("seed {seed}: from {before:?} to {states:?}: {report:#}");
        assert_eq!((passed, &failing), (is_old, &on_head), "{story}");
        (base, on_base) = (head, on_head);
    }
}

fn gate(project: &Project, folder: &Path, options: &[&str]) -> (bool, Failing, serde_json::Value) {
    let mut verify = support::stablehand();
    verify.current_dir(project.tree.path()).args(["verify", "--json"]).args(options);
    verify.arg("--cache").arg(folder.join("cache")).arg("--toolchain").arg(folder.join("kit"));
    let report = support::json(&verify.output().unwrap());
    let subjects = report["failures"].as_array().unwrap().iter().map(|it| &it["subject"]);
    let failing = subjects.map(|subject| subject["test"].as_str().map(String::from)).collect();
    (report["verdict"] == "pass", failing, report["failures"].clone())
}

fn fresh_clone(project: &Project, commit: &str, kit: &Path) -> Failing {
    let folder = TempDir::new().unwrap();
    let (clone, from) = (folder.path().join("clone"), project.tree.path().to_str().unwrap());
    support::git(folder.path(), &["clone", "-q", "--no-checkout", from, "clone"]);
    support::git(&clone, &["checkout", "-q", commit]);
    if clone.join(".gitmodules").exists() {
        support::git(
            &clone,
            &["-c", "protocol.file.allow=always", "submodule", "update", "--init"],
        );
    }
    let run = |line: &str| {
        let path = format!("{}/bin:{}", kit.display(), std::env::var("PATH").unwrap());
        let mut shell = isolated("sh");
        shell.args(["-c", line]).current_dir(&clone).env("PATH", path).env("TMPDIR", folder.path());
        shell.env("CMAKE_GENERATOR", "Ninja").output().unwrap()
    };
    let (build, test) = if clone.join("CMakePresets.json").exists() {
        ("cmake --preset ci && cmake --build --preset ci", "ctest --preset ci")
    } else {
        ("cmake -B build && cmake --build build", "ctest --test-dir build")
    };
    let built = run(build);
    if !built.status.success() {
        assert!(support::stdout(&built).contains("error: no"), "{built:?}");
        return None;
    }
    let printed = support::stdout(&run(test));
    let list = printed.split_once("The following tests FAILED:").unwrap_or_default().1;
    Some(list.lines().filter_map(|line| Some(line.split_whitespace().nth(2)?.to_owned())).collect())
}
