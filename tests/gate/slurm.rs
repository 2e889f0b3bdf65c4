//! Stories on a real Slurm cluster. Only its GPUs are make-believe.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use chrono::TimeDelta;
use fake_github::{Conclusion, Merge};
use stablehand::gate::report;
use stablehand::templates::Templates;
use stablehand_verify::run::{Purpose, Status};
use stablehand_verify::verdict::{JobKind, JobState, Verdict};

use super::cluster::Cluster;
use super::rig::{FAIL, GPU_LANE, HOST_LANE, PASS, eventually, expect, write_script};
use crate::stories::harness::{LABEL, REL, Story};
use crate::support::stablehand;

#[test]
fn an_abort_on_one_gpu_type_in_two_lanes_is_one_group_blamed_on_the_backport() {
    let cluster = Cluster::start();
    let rig = cluster.rig(
        "[suites.unit]\nenvironment.STD = '{{std}}'\n[[matrix]]\ngpu = ['h100', 'l4']\naxes.std = ['17', '20']",
    );
    let base = rig.commit(&[("scan", PASS), ("topk", PASS)]);
    let abort = "if [ $CUDA_VISIBLE_DEVICES = GPU-H100 ]; then
                   echo \"topk.cu:$STD: Assertion \\`k < n' failed.\"; kill -ABRT $$; fi";
    let report = rig.run(&rig.backport(&base, &rig.commit(&[("topk", abort)])));
    expect(&report, "fail; topk: regression; topk: regression");
    let [group] = &report::groups(&report, "rel")[..] else { panic!("{:#?}", report.failures) };
    assert_eq!(group.lanes, ["unit/std=17/h100", "unit/std=20/h100"]);
    assert_eq!(group.only[0].to_lowercase(), "only on h100");

    // Two trees were built in two ways, and no build held a GPU.
    let jobs = cluster.jobs("%P %b");
    assert_eq!(jobs.iter().filter(|job| *job == "cpu N/A").count(), 4, "{jobs:?}");
    assert_eq!(jobs.iter().filter(|job| job.contains("gpu:nvidia_l4:1")).count(), 2, "{jobs:?}");
}

#[test]
fn a_test_already_broken_on_the_branch_does_not_block() {
    let cluster = Cluster::start();
    let rig = cluster.rig(GPU_LANE);
    let base = rig.commit(&[("fine", PASS), ("old", FAIL)]);
    let report = rig.run(&rig.backport(&base, &rig.commit(&[])));
    expect(&report, "pass; old: already failing");
    assert!(report.baseline_gpu_seconds > 0.0 && report.gpu_seconds > report.baseline_gpu_seconds);

    let spec = fs::read_to_string(rig.path("started")).unwrap();
    let environment = spec.lines().last().unwrap().replace("spec.json", "environment");
    let environment = fs::read_to_string(environment).unwrap();
    let inherited: Vec<_> = environment.lines().filter(|line| !line.starts_with("PWD=")).collect();
    assert_eq!(inherited, ["CUDA_VISIBLE_DEVICES=0"]);
}

#[test]
fn a_thousand_compiler_errors_in_an_advisory_lane_are_one_group_under_a_green_headline() {
    let cluster = Cluster::start();
    let rig = cluster.rig(
        "[suites.unit]\nenvironment.COMPILER = '{{cxx}}'\n[[matrix]]\naxes.cxx = 'stable'\n\
         [[matrix]]\naxes.cxx = 'nightly'\nadvisory = true\nbuild_only = true",
    );
    let base = rig.commit(&[("fine", PASS)]);
    let source: String =
        (0..1000).map(|index| format!("void f{index}(void) {{ removed = 1; }}\n")).collect();
    rig.repository.write("uses.c", source);
    rig.repository
        .write("build.sh", "[ $COMPILER = stable ] || cc -fsyntax-only \"${0%/*}/uses.c\"");
    let spec = rig.backport(&base, &rig.commit(&[]));
    let report = rig.run(&spec);
    expect(&report, "pass; build: regression");
    assert_eq!(report::groups(&report, "rel").len(), 1);
    let check =
        report::finished(&Templates::load(None).unwrap(), &report, &spec.plan, "rel").unwrap();
    assert!(check.title.contains("Passed"), "{}", check.title);
    let log = rig.gate.records().log(report.failures[0].log.as_ref().unwrap()).unwrap().unwrap();
    assert_eq!(std::io::read_to_string(log).unwrap().matches("error:").count(), 1000);
}

#[test]
fn a_node_killed_mid_job_is_retried_elsewhere() {
    let mut cluster = Cluster::start();
    let rig = cluster.rig(GPU_LANE);
    let spec = rig.spec(Purpose::Tip, &rig.commit(&[("long", &rig.waits_on("hold"))]));
    rig.raise("hold");
    let job = rig.run_until_testing(&spec);
    eventually("the test to start", || job.join("ctest.log").exists().then_some(()));
    let read = |name| fs::read_to_string(job.join(name)).unwrap().trim().to_owned();
    cluster.kill_node(&read("node"), &read("wrapper.pid"));
    rig.lower("hold");

    let report = rig.run(&spec);
    expect(&report, "pass; job: infrastructure");
    assert!(report.failures[0].errors[0].contains("NODE_FAIL"), "{:?}", report.failures);
    let [_, lost, retry] = &report.jobs[..] else { panic!("{:#?}", report.jobs) };
    assert_eq!((lost.state, retry.state), (JobState::Faulted, JobState::Passed));
    assert_eq!(lost.node, Some(read("node")));
    assert_ne!(lost.node, retry.node);
}

#[test]
fn a_daemon_killed_mid_run_submits_nothing_twice() {
    let cluster = Cluster::start();
    let mut story = Story::begin(
        "[gate.suites.quick.environment]\nSTD = '{{std}}'\n[[gate.matrix]]\naxes.std = [17, 20, 23]",
    );
    story.kill();
    story.configure("", &format!("[fleet.slurm]\n{}", cluster.settings()));
    let source = story.maintainer.propose("main", "Fix", &[("fix.txt", "fixed\n")]);
    story.maintainer.label(source, LABEL);
    story.owner.merge(source, Merge::Squash);

    // Jobs stay queued for now, so that only Slurm can tell a new daemon about them.
    let set_partition = |state| cluster.ask(&["scontrol", "update", "partition=cpu", state]);
    set_partition("state=down");
    // The worst moments: after Slurm has the job, while `sbatch` is still on its way, and just before.
    for sbatch in [
        r#"/usr/bin/sbatch "$@"; kill -KILL $PPID"#,
        r#"kill -KILL $PPID; sleep 5; exec /usr/bin/sbatch "$@""#,
        "kill -KILL $PPID",
    ] {
        let tools = tempfile::tempdir_in(story.folder.path()).unwrap().keep();
        write_script(&tools.join("sbatch"), &format!("#!/bin/sh\n{sbatch}\n"));
        let mut serve = stablehand();
        serve.arg("serve").arg("--config").arg(story.config()).stderr(Stdio::null());
        let mut daemon =
            serve.env("PATH", format!("{}:/usr/bin:/bin", tools.display())).spawn().unwrap();
        assert_eq!(eventually("the kill", || daemon.try_wait().unwrap()).signal(), Some(9));
    }
    story.launch();
    eventually("each lane's first job", || (cluster.jobs("%j").len() >= 3).then_some(()));
    set_partition("state=up");
    story.settle();
    story.assert_gate(story.backport_of(source, REL).number, Conclusion::Success);

    // In each lane a build and a test job, for the tip and for the head.
    let jobs = cluster.jobs("%j");
    assert_eq!((jobs.len(), BTreeSet::from_iter(&jobs).len()), (12, 12), "{jobs:#?}");
}

#[test]
fn a_job_is_not_given_up_while_slurm_cannot_be_asked() {
    let cluster = Cluster::start();
    let mut rig = cluster.rig(GPU_LANE);
    let spec = rig.spec(Purpose::Tip, &rig.commit(&[("long", &rig.waits_on("hold"))]));
    rig.raise("hold");
    rig.run_until_testing(&spec);
    assert_eq!(cluster.jobs("%y"), ["2000"; 2], "a tip gives way to candidates and backports");

    fs::write(rig.path("broken.conf"), "nonsense").unwrap();
    rig.config.slurm.as_mut().unwrap().conf = Some(rig.path("broken.conf"));
    rig.reopen();
    assert!(matches!(rig.advance(&spec), Status::Running(_)));
    assert!(rig.gate.check().iter().any(|check| !check.passed));
    rig.lower("hold");
    expect(&rig.run(&spec), "pass");
}

#[test]
fn a_node_with_a_sick_device_stays_out_until_it_is_healthy() {
    let cluster = Cluster::start();
    let rig = cluster.rig("[suites.unit]\n[defaults]\ngpu = 'h100'");
    let head = rig.commit(&[("a", PASS)]);
    fs::write(rig.path("sick/GPU-H100"), "").unwrap();
    assert_eq!(rig.run(&rig.spec(Purpose::Tip, &head)).verdict, Verdict::Incomplete);
    let out = || {
        rig.gate
            .records()
            .runners()
            .unwrap()
            .iter()
            .map(|node| node.quarantined.is_some())
            .collect::<Vec<_>>()
    };
    assert_eq!(out(), [true, false]);

    fs::remove_file(rig.path("sick/GPU-H100")).unwrap();
    expect(&rig.run(&rig.spec(Purpose::Tip, &head)), "pass");
    assert_eq!(out(), [false, false]);
}

#[test]
fn a_job_vouches_for_the_hardware_before_a_pass_is_reused() {
    let cluster = Cluster::start();
    let rig = cluster.rig("[suites.unit]\n[defaults]\ngpu = 'h100'\n[rules]\naudit_share = 0");
    rig.commit(&[("a", PASS), ("b", PASS), ("c", PASS)]);
    for (hardware, run) in [("H100 580", 3), ("H100 580", 1), ("H100 590", 3)] {
        rig.add_gpu("n1", "GPU-H100", hardware);
        let report = rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[])));
        expect(&report, "pass");
        assert_eq!((report.tests.run, report.tests.reused), (run, 3 - run), "{hardware}");
    }
    // Slurm's label is not taken on trust.
    rig.add_gpu("n1", "GPU-H100", "A100 590");
    assert_eq!(rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[]))).verdict, Verdict::Incomplete);
}

#[test]
fn jobs_that_cannot_run_or_are_no_longer_wanted_leave_the_queue() {
    let cluster = Cluster::start();
    let mut rig = cluster.rig("[suites.unit]\n[defaults]\ngpu = 'b200'");
    assert!(rig.gate.check().iter().all(|check| check.passed), "{:?}", rig.gate.check());
    let head = rig.commit(&[("long", &rig.waits_on("hold"))]);
    let impossible = rig.spec(Purpose::Tip, &head);
    rig.start(&impossible);
    let Status::Done(report) = rig.advance(&impossible) else { panic!("it should not wait") };
    expect(&report, "incomplete");
    assert!(report.reasons[0].contains("gpu:b200:1"), "{:?}", report.reasons);

    rig.policy = rig.policy.replace("b200", "h100");
    rig.raise("hold");
    let (first, second) = (rig.spec(Purpose::Tip, &head), rig.spec(Purpose::Tip, &head));
    rig.run_until_testing(&first);
    rig.run_until(&second, |it| {
        it.jobs_done == 1 && cluster.jobs("%T").contains(&"PENDING".into())
    });
    rig.skew.set(TimeDelta::hours(5));
    let report = rig.run(&second);
    expect(&report, "incomplete; job: infrastructure");
    assert!(report.reasons[0].contains("queue deadline"), "{:?}", report.reasons);
    assert_eq!(report.jobs.last().unwrap().kind, JobKind::Test);

    rig.gate.cancel(&first.id, rig.now()).unwrap();
    let ended = || cluster.jobs("%T") == ["COMPLETED", "CANCELLED", "COMPLETED", "CANCELLED"];
    eventually("both jobs to be cancelled", || ended().then_some(()));
}

#[test]
fn runs_wait_out_a_shared_folder_that_hangs() {
    let cluster = Cluster::start();
    let rig = cluster.rig(HOST_LANE);
    let spec = rig.spec(Purpose::Tip, &rig.commit(&[("a", PASS)]));
    let job = rig.run_until_testing(&spec);
    // Writing to a pipe blocks until somebody reads it.
    let pipe = job.ancestors().nth(2).unwrap().join("reached");
    fs::remove_file(&pipe).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    eventually("the job to end", || job.join("result.json").exists().then_some(()));
    assert!(matches!(rig.advance(&spec), Status::Running(_)));
    assert!(rig.gate.cancel(&spec.id, rig.now()).is_err());
    rig.start(&rig.spec(Purpose::Tip, &spec.head));

    fs::read(&pipe).unwrap();
    fs::remove_file(&pipe).unwrap();
    expect(&rig.run(&spec), "pass");
}
