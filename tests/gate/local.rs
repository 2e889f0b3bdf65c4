//! This machine as the fleet: its devices, its faults, its queue and its disk.

use std::fs;
use std::process::Command;
use std::time::Duration;

use chrono::TimeDelta;
use stablehand_verify::job::{Fault, JobFolder, JobResult, Outcome};
use stablehand_verify::run::{GateError, Purpose, RunSpec, Status};
use stablehand_verify::verdict::{JobKind, JobState, Report, Verdict};

use super::rig::{FAIL, GPU_LANE, HOST_LANE, PASS, Rig, eventually, expect, has_ended, waiver};

fn count(report: &Report, kind: JobKind) -> usize {
    report.jobs.iter().filter(|job| job.kind == kind).count()
}

#[test]
fn lanes_share_a_build_and_one_that_no_device_serves_is_incomplete_at_once() {
    let mut rig = Rig::new("[suites.unit]\n[[matrix]]\ngpu = ['h100', 'l4']");
    rig.add_gpu("local", "GPU-0", "H100 580");
    rig.add_gpu("local", "GPU-1", "L4 580");
    let head = rig.commit(&[("a", PASS)]);
    let report = rig.run(&rig.spec(Purpose::Tip, &head));
    expect(&report, "pass");
    assert_eq!((count(&report, JobKind::Build), count(&report, JobKind::Test)), (1, 2));
    let models: Vec<_> = report.lanes.iter().map(|lane| &lane.hardware[0].model).collect();
    assert_eq!(models, ["NVIDIA H100", "NVIDIA L4"]);

    rig.policy = "[suites.unit]\n[[matrix]]\ngpu = 'h100'\ngpu_count = 2".into();
    let spec = rig.spec(Purpose::Tip, &head);
    rig.start(&spec);
    let Status::Done(report) = rig.advance(&spec) else { panic!("it should not wait") };
    expect(&report.rejudged(&[waiver("build"), waiver("job")]), "incomplete");
}

#[test]
fn a_sick_device_voids_its_failures_and_stays_out_until_it_is_healthy() {
    let rig = Rig::new(GPU_LANE);
    rig.add_gpu("local", "GPU-0", "H100 580");
    rig.add_gpu("local", "GPU-1", "H100 580");
    let test =
        format!("{}; if [ $CUDA_VISIBLE_DEVICES = GPU-0 ]; then {FAIL}; fi", rig.waits_on("hold"));
    let spec = rig.spec(Purpose::Tip, &rig.commit(&[("a", &test)]));
    rig.raise("hold");
    let job = rig.run_until_testing(&spec);
    eventually("the test to start", || job.join("ctest.log").exists().then_some(()));
    fs::write(rig.path("sick/GPU-0"), "").unwrap();
    rig.lower("hold");
    expect(&rig.run(&spec), "pass; job: infrastructure");

    let out = || {
        let runners = rig.gate.records().runners().unwrap().into_iter();
        runners
            .filter(|runner| runner.quarantined.is_some())
            .map(|runner| runner.name)
            .collect::<Vec<_>>()
    };
    expect(&rig.run(&rig.spec(Purpose::Scheduled, &spec.head)), "pass");
    assert_eq!(out(), ["GPU-0"]);

    fs::write(rig.path("sick/GPU-1"), "").unwrap();
    let report = rig.run(&rig.spec(Purpose::Scheduled, &spec.head));
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert!(report.reasons[0].contains("out of use"), "{:?}", report.reasons);

    fs::remove_file(rig.path("sick/GPU-1")).unwrap();
    expect(&rig.run(&rig.spec(Purpose::Scheduled, &spec.head)), "pass");
    assert_eq!(out(), ["GPU-0"]);
}

#[test]
fn of_a_jobs_devices_the_one_that_is_sick_or_gone_is_taken_out_though_the_tests_would_pass() {
    for (gpus, mishap, device) in [
        (1, ": > \"$rig/sick/GPU-0\"", "GPU-0"),
        (2, ": > \"$rig/sick/GPU-1\"", "GPU-1"),
        (2, "/bin/rm \"$rig/devices/local/GPU-1\"", "GPU-1"),
    ] {
        let rig = Rig::new(&format!("[suites.unit]\n[[matrix]]\ngpu = 'h100'\ngpu_count = {gpus}"));
        (0..=gpus).for_each(|number| rig.add_gpu("local", &format!("GPU-{number}"), "H100 580"));
        rig.before_test_jobs(&[mishap]);
        let report = rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[("a", PASS)])));
        expect(&report, "pass; job: infrastructure");
        let fault = report.jobs.iter().find_map(|job| job.fault.as_ref()).unwrap();
        assert!(fault.contains(device), "{fault}");
    }
}

#[test]
fn a_lost_job_is_tried_a_bounded_number_of_times() {
    let rig = Rig::new(HOST_LANE);
    let head = rig.commit(&[("a", PASS)]);
    rig.before_test_jobs(&["kill -KILL $$", "echo '{' > result.json; exit"]);
    let twice = "job: infrastructure; job: infrastructure";
    expect(&rig.run(&rig.spec(Purpose::Scheduled, &head)), &format!("pass; {twice}"));
    rig.before_test_jobs(&["exit 0"; 3]);
    let report = rig.run(&rig.spec(Purpose::Scheduled, &head));
    expect(&report, &format!("incomplete; {twice}; job: infrastructure"));
}

#[test]
fn what_failed_in_a_lost_job_is_void_but_named() {
    let rig = Rig::new("[suites.unit]\ntests_per_device = 2\n[defaults]\ngpu = 'none'");
    let head = rig.commit(&[("race", &rig.fails_on("hold")), ("slow", &rig.waits_on("hold"))]);
    let spec = rig.spec(Purpose::Tip, &head);
    rig.raise("hold");
    let job = JobFolder::new(rig.run_until_testing(&spec));
    eventually("the failure", || job.progress().pop());
    let pid = fs::read_to_string(job.path().join("wrapper.pid")).unwrap();
    Command::new("sh").args(["-c", "kill -KILL $0", pid.trim()]).status().unwrap();
    eventually("the job to end", || has_ended(&pid).then_some(()));
    rig.lower("hold");
    let report = rig.run(&spec);
    expect(&report, "pass; job: infrastructure");
    assert!(report.failures[0].errors[0].ends_with("race had failed in it"), "{report:#?}");
}

#[test]
fn a_full_disk_costs_old_builds_and_not_the_verdict() {
    let rig = Rig::new(HOST_LANE);
    let old = rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[("a", PASS)])));
    let snapshot = rig.path("state/work/snapshots").join(old.jobs[0].id.as_str());
    assert!(snapshot.exists());
    let (node, started, finished) = ("here".into(), rig.now(), rig.now());
    let outcome = Outcome::Fault(Fault::DiskFull("logs".into()));
    let result = serde_json::to_string(&JobResult { node, started, finished, outcome }).unwrap();
    rig.before_test_jobs(&[&format!("echo '{result}' > full; /bin/mv full result.json; exit")]);
    expect(
        &rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[("b", PASS)]))),
        "pass; job: infrastructure",
    );
    assert!(!snapshot.exists());
}

#[test]
fn a_job_that_hangs_is_given_up_and_tried_again() {
    let rig = Rig::new(HOST_LANE);
    let spec = rig.spec(Purpose::Tip, &rig.commit(&[("a", PASS)]));
    rig.before_test_jobs(&["exec /bin/sleep 600"]);
    let job = rig.run_until_testing(&spec);
    rig.run_until(&spec, |_| job.join("hook").exists());
    rig.skew.set(TimeDelta::hours(13));
    expect(&rig.run(&spec), "pass; job: infrastructure");
}

#[test]
fn an_advisory_lane_blocks_nothing_but_cannot_pass_a_change_by_failing() {
    let mut rig = Rig::new(
        "[suites.unit]\nenvironment.STATUS = '{{status}}'\n[defaults]\ngpu = 'none'\n\
         [[matrix]]\naxes.status = '1'\nadvisory = true\n",
    );
    let head = rig.commit(&[("a", "exit $STATUS")]);
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "incomplete; a: failing");
    rig.policy += "[[matrix]]\naxes.status = '0'";
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "pass; a: failing");
}

#[test]
fn a_failure_whose_baseline_is_lost_is_incomplete_until_waived() {
    let rig = Rig::with(HOST_LANE, |config| config.attempts = 1.try_into().unwrap());
    let base = rig.commit(&[("fine", PASS), ("old", FAIL)]);
    rig.before_test_jobs(&["", "exit 0"]);
    let report = rig.run(&rig.backport(&base, &rig.commit(&[])));
    expect(&report, "incomplete; old: failing; job: infrastructure");
    assert_eq!(report.rejudged(&[waiver("old")]).verdict, Verdict::Pass);
}

#[test]
fn a_restart_at_any_step_starts_no_job_twice() {
    let mut rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", PASS), ("b", PASS)]);
    let spec = rig.backport(&base, &rig.commit(&[("b", FAIL)]));
    let report = eventually("the run to end", || {
        rig.reopen();
        rig.start(&spec);
        let Status::Done(report) = rig.advance(&spec) else { return None };
        Some(report)
    });
    expect(&report, "fail; b: regression");
    assert_eq!((rig.jobs_started(), report.jobs.len()), (4, 4));

    let other = RunSpec { head: base, ..spec };
    assert!(matches!(rig.gate.start(&other, rig.now()), Err(GateError::IdTaken(_))));
}

#[test]
fn cancelling_ends_the_job_and_the_queue_moves_on_by_priority() {
    let rig = Rig::with(HOST_LANE, |config| config.runs_per_repository = 1.try_into().unwrap());
    let head = rig.commit(&[("a", &rig.waits_on("hold"))]);
    rig.raise("hold");
    let first = rig.spec(Purpose::Tip, &head);
    let job = rig.run_until_testing(&first);
    let waiting =
        [Purpose::Tip, Purpose::Backport, Purpose::Candidate].map(|it| rig.spec(it, &head));
    waiting.iter().for_each(|spec| rig.start(spec));
    let is_queued =
        |spec| matches!(rig.advance(spec), Status::Running(progress) if progress.queued);
    assert_eq!(waiting.each_ref().map(is_queued), [true; 3]);
    let elsewhere = RunSpec {
        repository: "other".into(),
        ..rig.spec(Purpose::Tip, &rig.commit(&[("a", PASS)]))
    };
    expect(&rig.run(&elsewhere), "pass");

    rig.gate.cancel(&first.id, rig.now()).unwrap();
    let pid = fs::read_to_string(job.join("wrapper.pid")).unwrap();
    eventually("the job to end", || has_ended(&pid).then_some(()));
    let report = rig.run(&first);
    expect(&report, "incomplete");
    assert_eq!(report.jobs[1].state, JobState::Cancelled);
    assert_eq!(waiting.each_ref().map(is_queued), [true, true, false]);
    rig.lower("hold");
    expect(&rig.run(&waiting[2]), "pass");
    assert_eq!(waiting.each_ref().map(is_queued), [true, false, false]);
    expect(&rig.run(&waiting[1]), "pass");
}

#[test]
fn builds_stay_within_the_budget_and_pruning_leaves_nothing() {
    let mut rig = Rig::new(HOST_LANE);
    let head = rig.commit(&[("a", FAIL)]);
    let entries = |rig: &Rig| {
        ["builds", "snapshots", "jobs"]
            .map(|kind| fs::read_dir(rig.path("state/work").join(kind)).unwrap().count())
    };
    let report = rig.run(&rig.spec(Purpose::Backport, &head));
    rig.gate.prune(Duration::from_hours(24), rig.now()).unwrap();
    assert_eq!(entries(&rig), [1, 1, 2]);

    rig.config.disk_budget_gib = 0;
    rig.reopen();
    expect(&rig.run(&rig.spec(Purpose::Backport, &rig.commit(&[("a", PASS)]))), "pass");
    assert_eq!(entries(&rig), [0, 0, 4]);
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "fail; a: failing");

    rig.gate.prune(Duration::from_hours(24), rig.now() + TimeDelta::days(2)).unwrap();
    assert_eq!(entries(&rig), [0, 0, 0]);
    assert_eq!(rig.gate.records().report(&report.run).unwrap(), None);
}

#[test]
fn a_log_that_leads_out_of_its_folder_is_not_opened() {
    let rig = Rig::new(HOST_LANE);
    let report = rig.run(&rig.spec(Purpose::Backport, &rig.commit(&[("a", FAIL)])));
    let (records, log) = (rig.gate.records(), report.failures[0].log.as_ref().unwrap());
    let path = records.log_path(log).unwrap();
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink(rig.path("state/gate.sqlite"), &path).unwrap();
    assert!(records.log(log).unwrap().is_none());
    assert!(stablehand_verify::verdict::JobId::try_from("../..".to_owned()).is_err());
}
