use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use stablehand::local::sample;

use super::{BITS, POLICY, Project, exits_with};
use crate::support::{isolated, json, stdout};

#[test]
fn a_regression_is_told_from_an_old_failure_and_can_be_reproduced() {
    let project = Project::new();
    project.edit("Break an example", "tests/data/scan.txt", "23 25", "23 26");
    project.edit("Break rounding", BITS, "count % size != 0", "count % size > 1");

    let report = json(&project.run("verify --base HEAD~ --json", 1));
    assert_eq!(report["verdict"], "fail");
    let groups = report["groups"].as_array().unwrap();
    let classes: Vec<_> = groups.iter().map(|it| json!([it["class"], it["subjects"]])).collect();
    assert_eq!(
        json!(classes),
        json!([["regression", ["host.bits"]], ["already_failing", ["host.scan_file"]]])
    );

    let again = groups[0]["reproduce"].as_str().unwrap().strip_prefix("stablehand ").unwrap();
    let printed = stdout(&project.run(again, 1));
    assert!(
        printed.contains("> tests/host/bits.cpp:8: error: prims::ceil_div(9, 4) is 2"),
        "{printed}"
    );
    let logs = printed.lines().filter_map(|line| line.trim().strip_prefix("Log: "));
    let logs: String = logs.map(|log| std::fs::read_to_string(log).unwrap()).collect();
    assert!(logs.contains("ceil_div(9, 4)"), "{logs}");
}

#[test]
fn a_second_run_reuses_passes_unless_told_not_to() {
    let project = Project::new();
    let first = json(&project.run("verify --json", 0));
    assert_eq!([&first["tests"]["run"], &first["tests"]["reused"]], [6, 0]);
    assert_eq!(first["gpu_seconds"], 0.0);
    project.tree.write(BITS, "uncommitted, so no part of any revision");
    assert!(json(&project.run("verify --json", 0))["tests"]["reused"].as_u64() > Some(0));
    assert_eq!(json(&project.run("verify --json --no-reuse", 0))["tests"]["run"], 6);
}

#[test]
fn ignored_changes_pass_and_say_so() {
    let project = Project::new();
    project.tree.commit("Reword", &[("README.md", "# prims\n")]);
    assert!(stdout(&project.run("verify --base HEAD~", 0)).starts_with("Nothing to verify"));
}

#[test]
fn a_lane_with_no_device_to_run_on_is_incomplete() {
    let project = Project::new();
    project.tree.commit("Add lanes", &[(POLICY, &[sample::POLICY, sample::GPU_LANES].concat())]);
    let mut command = project.command("verify --lane kernels/gpu --json");
    let report = json(&exits_with(command.env("CUDA_VISIBLE_DEVICES", ""), 1));
    assert_eq!(report["verdict"], "incomplete");
}

#[test]
fn an_interrupt_ends_the_jobs_and_leaves_the_run_incomplete() {
    // No other process has this number on its command line.
    let seconds = (900_000_000 + std::process::id()).to_string();
    let project = Project::new();
    let policy =
        format!("[gate]\ndefaults.gpu = 'none'\nsuites.slow.commands.test = 'sleep {seconds}'");
    project.tree.commit("Wait", &[(POLICY, &policy)]);
    let is_sleeping = || {
        let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
        let wanted = format!("sleep\0{seconds}\0");
        processes.any(|it| {
            std::fs::read_to_string(it.path().join("cmdline")).is_ok_and(|line| line == wanted)
        })
    };

    let verify = project.command("verify --json").stdout(Stdio::piped()).spawn().unwrap();
    wait_until(is_sleeping);
    exits_with(isolated("sh").args(["-c", &format!("kill -INT {}", verify.id())]), 0);
    let output = verify.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(json(&output)["verdict"], "incomplete");
    wait_until(|| !is_sleeping());
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
