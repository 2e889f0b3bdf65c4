//! What may stand in for running a test, and what may not.

use chrono::TimeDelta;
use stablehand_verify::run::{Purpose, RunSpec, Status, Trust};
use stablehand_verify::verdict::Report;

use stablehand_verify::verdict::JobKind;

use super::rig::{FAIL, GPU_LANE, HOST_LANE, PASS, Rig, baseline_jobs, eventually, expect};

fn run_and_reused(report: &Report) -> (usize, usize) {
    (report.tests.run, report.tests.reused)
}

#[test]
fn only_changed_tests_run_until_their_passes_expire() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", PASS), ("b", PASS), ("c", PASS)]);
    assert_eq!(run_and_reused(&rig.run(&rig.spec(Purpose::Tip, &base))), (3, 0));
    let report = rig.run(&rig.backport(&base, &rig.commit(&[("b", "true; true")])));
    expect(&report, "pass");
    assert_eq!((run_and_reused(&report), baseline_jobs(&report)), ((1, 2), 0));

    let head = rig.commit(&[]);
    let elsewhere = RunSpec { repository: "other".into(), ..rig.spec(Purpose::Tip, &head) };
    assert_eq!(run_and_reused(&rig.run(&elsewhere)), (3, 0));
    rig.skew.set(TimeDelta::days(8));
    assert_eq!(run_and_reused(&rig.run(&rig.backport(&base, &head))), (3, 0));
}

#[test]
fn a_verified_tree_needs_no_work_unless_the_run_must_be_fresh() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", PASS)]);
    let head = rig.commit(&[("b", PASS)]);
    let first = rig.run(&rig.backport(&base, &head));
    let landed = rig.run(&rig.spec(Purpose::Tip, &head));
    expect(&landed, "pass");
    assert!(landed.jobs.is_empty());
    assert_eq!(landed.lanes[0].carried_from, Some(first.run));

    let full = RunSpec { reuse: false, ..rig.backport(&base, &head) };
    for spec in [full, rig.spec(Purpose::Candidate, &head), rig.spec(Purpose::Scheduled, &head)] {
        assert_eq!(run_and_reused(&rig.run(&spec)), (2, 0), "{:?}", spec.purpose);
    }
    // Against another tip, the same tree may have lost a test.
    let richer = rig.commit(&[("c", PASS)]);
    expect(&rig.run(&rig.backport(&richer, &head)), "fail; c: vanished");
}

#[test]
fn backports_in_flight_together_share_the_build_of_the_tip_and_no_other() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", PASS), ("b", PASS)]);
    let bad = rig.backport(&base, &rig.commit(&[("a", FAIL)]));
    let good = rig.backport(&base, &rig.commit(&[("a", "true; true")]));
    [&bad, &good].into_iter().for_each(|spec| rig.start(spec));
    let [bad, good] = eventually("both to end", || match [rig.advance(&bad), rig.advance(&good)] {
        [Status::Done(bad), Status::Done(good)] => Some([bad, good]),
        _ => None,
    });
    expect(&bad, "fail; a: regression");
    expect(&good, "pass");
    let jobs = bad.jobs.iter().chain(&good.jobs);
    assert_eq!(jobs.filter(|job| job.baseline && job.kind == JobKind::Build).count(), 1);
}

#[test]
fn a_retest_repeats_only_the_lanes_that_did_not_pass() {
    let rig = Rig::new(
        "[suites.unit]\nenvironment.MODE = '{{mode}}'\n[rules]\nreuse = false\n\
         [defaults]\ngpu = 'none'\naxes.mode = ['bad', 'good']",
    );
    let head = rig.commit(&[("a", &format!("if [ $MODE = bad ]; then {FAIL}; fi"))]);
    let first = rig.run(&rig.spec(Purpose::Backport, &head));
    let retest =
        rig.run(&RunSpec { previous: Some(first.run), ..rig.spec(Purpose::Backport, &head) });
    expect(&retest, "fail; a: failing");
    assert!(
        retest.jobs.iter().all(|job| job.lane.as_str() == "unit/mode=bad"),
        "{:#?}",
        retest.jobs
    );
}

#[test]
fn an_audit_that_disagrees_blocks_and_ends_reuse_of_that_test() {
    let mut rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("sly", &rig.fails_on("changed"))]);
    rig.run(&rig.spec(Purpose::Tip, &base));
    rig.raise("changed");
    let fooled = rig.commit(&[]);
    expect(&rig.run(&rig.backport(&base, &fooled)), "pass");
    rig.policy = HOST_LANE.replace("audit_share = 0", "audit_share = 1");
    let report = rig.run(&rig.backport(&base, &rig.commit(&[])));
    expect(&report, "fail; sly: audit disagreement");
    assert_eq!(report.tests.audited, 2);

    // Nor as part of a lane that passed before the audit.
    rig.policy = HOST_LANE.into();
    expect(&rig.run(&rig.backport(&base, &fooled)), "fail; sly: regression");

    // Even with new inputs and a new pass.
    rig.run(&rig.backport(&base, &rig.commit(&[("sly", PASS)])));
    assert_eq!(run_and_reused(&rig.run(&rig.backport(&base, &rig.commit(&[])))), (1, 1));

    let unban = || {
        let mut command = crate::support::stablehand();
        command
            .args(["unban", "sly", "--cache"])
            .arg(rig.path("state"))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert_eq!([unban(), unban()], [true, false]);
    assert_eq!(run_and_reused(&rig.run(&rig.backport(&base, &rig.commit(&[])))), (0, 2));
}

#[test]
fn inputs_that_have_failed_are_not_reused_though_they_pass_later() {
    let rig = Rig::new(HOST_LANE);
    rig.commit(&[("fine", PASS), ("shaky", &rig.fails_on("unlucky"))]);
    let verify = || rig.run(&rig.spec(Purpose::Backport, &rig.commit(&[])));
    rig.raise_once("unlucky");
    expect(&verify(), "fail; shaky: failing");
    expect(&verify(), "pass");
    assert_eq!(run_and_reused(&verify()), (1, 1));
}

#[test]
fn a_pass_holds_only_on_its_model_and_driver() {
    let mut rig = Rig::new(GPU_LANE);
    rig.commit(&[("a", PASS)]);
    for (hardware, reused) in [("H100 580", 0), ("H100 580", 1), ("H100 590", 0), ("L4 580", 0)] {
        rig.add_gpu("local", "GPU-0", hardware);
        rig.reopen();
        let report = rig.run(&rig.spec(Purpose::Tip, &rig.commit(&[])));
        expect(&report, "pass");
        assert_eq!(report.tests.reused, reused, "{hardware}");
        assert_eq!(report.gpu_seconds == 0.0, reused == 1);
        assert!(hardware.ends_with(&report.lanes[0].hardware[0].driver));
    }
}

#[test]
fn nothing_from_a_head_that_needed_approval_serves_anybody_else() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("old", PASS)]);
    rig.run(&rig.spec(Purpose::Tip, &base));
    let head = rig.commit(&[("new", PASS)]);
    let run_for = |trust| rig.run(&RunSpec { trust, ..rig.backport(&base, &head) });
    let fork = |owner: &str| Trust::Approved { owner: owner.into() };

    assert_eq!(run_and_reused(&run_for(fork("#1"))), (1, 1));
    assert!(run_for(fork("#1")).jobs.is_empty());
    for trust in [fork("#2"), Trust::Trusted] {
        let report = run_for(trust);
        assert_eq!((run_and_reused(&report), report.jobs.len()), ((1, 1), 2));
    }
}

#[test]
fn a_pass_needs_a_folder_that_it_went_through_but_nothing_in_it() {
    let rig = Rig::new(HOST_LANE);
    rig.repository.write("build.sh", "mkdir passed");
    let base = rig.commit(&[("a", "test -d passed/.."), ("b", PASS)]);
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass");
    rig.repository.write("build.sh", "mkdir -p passed/more");
    assert_eq!(rig.run(&rig.backport(&base, &rig.commit(&[]))).tests.reused, 2);
    rig.repository.write("build.sh", PASS);
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[]))), "fail; a: regression");
}
