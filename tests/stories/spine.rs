//! From a webhook to a check, and through a restart.

use std::path::Path;

use fake_github::{CheckRun, CheckStatus, Conclusion, Merge};
use stablehand::config::POLICY_PATH;
use stablehand::local::{local_fleet, sample};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::harness::{LABEL, REL, Story, assert_contains, assert_snapshot, lib, until};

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

#[test]
fn a_conflict_is_stored_and_told_to_the_source() {
    let story = Story::begin("");
    let source = story.conflicted();

    assert!(story.backports().is_empty());
    let [record] = &story.store().scoped(story.repository_id()).conflicts().unwrap()[..] else {
        panic!("one conflict is stored");
    };
    assert_eq!(record.conflict.onto.to_string(), story.repo.tip(REL));
    assert_eq!(record.conflict.paths[0].path, "lib.txt");
    assert_snapshot("conflict", &story.repo.bot_comments(source).join("\n\n* * *\n\n"));
}

#[test]
fn a_clean_pick_that_breaks_a_test_gets_a_red_check() {
    let story = Story::begin("");
    let (source, backport) = story.backported("Add a bug", &[("lib.txt", &lib(&[("two", "bug")]))]);

    let check = story.assert_gate(backport.number, Conclusion::Failure);
    assert_contains(&check.summary, "smoke");
    assert_contains(&story.status(source), "failed the gate");
    assert_contains(&story.notice(backport.number), "@maintainer");
}

#[test]
fn a_restart_carries_on_with_a_run_in_flight() {
    let mut story = Story::begin("");
    let source = story.merged("Add a slow test", &[("tests/slow.sh", "sleep 2\n")]);
    story.maintainer.comment(source, "/backport 3.4");
    let running = |run: &CheckRun| run.status == CheckStatus::InProgress;
    until("the run to start", || story.repo.all_check_runs().into_iter().find(running));
    assert!(story.daemon.take().unwrap().terminate().success());
    story.start();

    let backport = story.backport_of(source, REL);
    story.assert_gate(backport.number, Conclusion::Success);
    assert_eq!((story.backports().len(), story.runs(backport.number)), (1, 1));
    assert_eq!(story.repo.all_check_runs().len(), 1);
}

/// Backports two changes of the sample project, of which the second breaks `test`.
fn gate_the_sample(policy: &str, (path, sound, broken): (&str, &str, &str), test: &str) {
    let project = TempDir::new().unwrap();
    sample::write(project.path()).unwrap();
    std::fs::write(
        project.path().join(POLICY_PATH),
        format!("{policy}\n[tips]\nscheduled = false"),
    )
    .unwrap();
    let read = |path: &Path| std::fs::read_to_string(project.path().join(path)).unwrap();
    let files = WalkDir::new(project.path()).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files
        .filter(|path| path.is_file())
        .map(|path| (path.strip_prefix(project.path()).unwrap().display().to_string(), read(&path)))
        .collect();
    let mut story =
        Story::with_files(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    story.configure(
        "",
        &format!(
            "[fleet]\n{}",
            toml::to_string(&local_fleet(&[])).unwrap().replace("\n[", "\n[fleet.")
        ),
    );
    story.start();

    let text = format!("{}// Reviewed.\n", read(path.as_ref()));
    let (_, harmless) = story.backported("Add a remark", &[(path, &text)]);
    story.assert_gate(harmless.number, Conclusion::Success);

    assert_contains(&text, sound);
    let (_, harmful) = story.backported("Plant a bug", &[(path, &text.replace(sound, broken))]);
    let check = story.assert_gate(harmful.number, Conclusion::Failure);
    assert_contains(&check.summary, test);
    assert_contains(&check.summary.to_lowercase(), "regression");
}

#[test]
fn the_samples_host_tests_gate_its_backports() {
    let bug = ("include/prims/bits.h", "(1u << width) - 1", "(1u << width)");
    gate_the_sample(sample::POLICY, bug, "host.bits");
}

#[test]
#[ignore = "needs a GPU"]
fn the_samples_kernels_gate_its_backports_on_a_gpu() {
    let bug = ("include/prims/block_scan.cuh", "other < warp;", "other <= warp;");
    gate_the_sample(&format!("{}\n{}", sample::POLICY, sample::GPU_LANES), bug, "gpu.block_scan");
}
