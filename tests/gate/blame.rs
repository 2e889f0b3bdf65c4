//! Whose fault a failure is, and the ways in which one might slip through.

use std::io::read_to_string;

use chrono::TimeDelta;
use stablehand_verify::run::{Purpose, RunSpec, Status};
use stablehand_verify::verdict::Verdict;

use super::rig::{FAIL, HOST_LANE, PASS, Rig, SKIP, baseline_jobs, expect, waiver};

#[test]
fn each_failure_is_compared_with_the_tip_which_is_asked_once() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("broken", PASS), ("fine", PASS), ("old", FAIL), ("worse", FAIL)]);
    let head =
        rig.commit(&[("broken", FAIL), ("new", FAIL), ("worse", "echo 'error: other'; exit 1")]);
    let expected =
        "fail; broken: regression; new: regression; old: already failing; worse: regression";

    let report = rig.run(&rig.backport(&base, &head));
    expect(&report, expected);
    assert_eq!((report.tests.run, report.tests.failed), (5, 4));
    let broken = &report.failures[0];
    assert_eq!(broken.errors, ["error: expected 4, got 5"]);
    let log = rig.gate.records().log(broken.log.as_ref().unwrap()).unwrap().unwrap();
    assert!(read_to_string(log).unwrap().contains("got 5"));

    let another = rig.run(&rig.backport(&base, &rig.commit(&[])));
    expect(&another, expected);
    assert_eq!(baseline_jobs(&another), 0);
}

#[test]
fn an_old_failure_blocks_only_by_policy_and_an_old_abort_is_warned_of() {
    let mut rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("old", "kill -ABRT $$")]);
    let head = rig.commit(&[]);
    let report = rig.run(&rig.backport(&base, &head));
    expect(&report, "pass; old: already failing");
    assert!(report.lanes[0].warnings[0].contains("later cases"), "{:?}", report.lanes);
    assert_eq!(report.warnings, [""; 0], "it would be shown twice");
    let again = rig.run(&rig.backport(&base, &head)).tests;
    assert_eq!((again.run, again.reused, again.failed, again.passed()), (0, 1, 1, 1));

    expect(&rig.run(&rig.spec(Purpose::Tip, &head)), "fail; old: failing");
    rig.policy += "already_failing_blocks = true";
    expect(&rig.run(&rig.backport(&base, &head)), "fail; old: already failing");
}

#[test]
fn an_old_failure_whose_numbers_vary_on_the_tip_is_still_the_same_one() {
    let rig = Rig::new(HOST_LANE);
    let noisy = "echo error: expected 4, got $(od -An -N8 -td8 /dev/urandom); exit 1";
    let base = rig.commit(&[("fine", PASS), ("noisy", noisy), ("steady", FAIL)]);
    let report = rig.run(&rig.backport(&base, &rig.commit(&[("steady", noisy)])));
    expect(&report, "fail; noisy: already failing; steady: regression");
}

#[test]
fn a_test_that_vanishes_or_skips_blocks_until_waived() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("gone", PASS), ("idle", SKIP), ("quiet", PASS)]);
    let spec = rig.backport(&base, &rig.commit(&[("gone", ""), ("quiet", SKIP)]));
    let report = rig.run(&spec);
    expect(&report, "fail; quiet: vanished; gone: vanished");
    assert_eq!(report.lanes[0].excuses[0].test, "idle");
    assert_eq!(report.rejudged(&[waiver("gone")]).verdict, Verdict::Fail);

    let jobs = rig.jobs_started();
    rig.gate.waive(&spec.id, &[waiver("gone"), waiver("quiet")]).unwrap();
    let Status::Done(report) = rig.advance(&spec) else { panic!("it was done") };
    expect(&report, "pass; quiet: vanished; gone: vanished");
    assert_eq!(rig.jobs_started(), jobs);
    expect(&rig.run(&rig.backport(&base, &spec.head)), "fail; quiet: vanished; gone: vanished");
}

#[test]
fn no_tests_and_only_skips_are_incomplete() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[]);
    expect(&rig.run(&rig.spec(Purpose::Backport, &base)), "incomplete");
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[("idle", SKIP)]))), "incomplete");
}

#[test]
fn a_regression_stands_across_retests_and_moves_until_the_change_differs() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("race", PASS)]);
    rig.run(&rig.spec(Purpose::Tip, &base));
    let head = rig.commit(&[("race", &rig.fails_on("unlucky"))]);
    let attempt = |base, head, change: &str| {
        rig.run(&RunSpec { change: Some(change.into()), ..rig.backport(base, head) })
    };

    rig.raise("unlucky");
    expect(&attempt(&base, &head, "first"), "fail; race: regression");
    rig.lower("unlucky");
    let retest = attempt(&base, &head, "first");
    expect(&retest, "fail; race: regression");
    assert_eq!(retest.tests.failed, 1);

    let moved = rig.commit(&[("race", PASS), ("other", PASS)]);
    let rebased = rig.commit(&[("race", &rig.fails_on("unlucky"))]);
    expect(&attempt(&moved, &rebased, "first"), "fail; race: regression");
    expect(&attempt(&moved, &rig.commit(&[("race", "true; true")]), "mended"), "pass");
}

#[test]
fn a_failure_is_shown_at_once_and_cancelling_does_not_lose_it() {
    let rig = Rig::new("[suites.unit]\ntests_per_device = 2\n[defaults]\ngpu = 'none'");
    let base = rig.commit(&[("race", PASS)]);
    let head = rig.commit(&[("race", &rig.fails_on("unlucky")), ("slow", &rig.waits_on("hold"))]);
    rig.run(&rig.spec(Purpose::Tip, &base));

    rig.raise("unlucky");
    rig.raise("hold");
    let first = rig.backport(&base, &head);
    let progress = rig.run_until(&first, |progress| progress.first_regression.is_some());
    assert_eq!(progress.first_regression.unwrap().name, "race");
    rig.gate.cancel(&first.id, rig.now()).unwrap();
    expect(&rig.run(&first), "incomplete");

    rig.lower("unlucky");
    rig.lower("hold");
    expect(&rig.run(&rig.backport(&base, &head)), "fail; race: regression");
}

#[test]
fn a_pass_on_retry_is_forgiven_only_while_landed_trees_show_the_test_flaky() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("shaky", &rig.fails_on("unlucky"))]);
    rig.raise_once("unlucky");
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass; shaky: flaky");
    let flaky = rig.gate.records().flaky_tests(rig.now() - TimeDelta::days(1)).unwrap();
    assert_eq!(flaky[0].test, "shaky");

    rig.raise_once("unlucky");
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[]))), "pass; shaky: flaky");
    rig.raise("unlucky");
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[]))), "fail; shaky: regression");

    rig.skew.set(TimeDelta::days(15));
    rig.raise_once("unlucky");
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[]))), "fail; shaky: regression");
}

#[test]
fn a_regression_is_lifted_once_the_tip_proves_the_test_flaky() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("fine", PASS), ("shaky", &rig.fails_on("unlucky"))]);
    let head = rig.commit(&[]);
    rig.raise_once("unlucky");
    expect(&rig.run(&rig.backport(&base, &head)), "fail; shaky: regression");
    rig.raise_once("unlucky");
    rig.run(&rig.spec(Purpose::Scheduled, &base));
    expect(&rig.run(&rig.backport(&base, &head)), "pass; shaky: flaky");
}

#[test]
fn build_failures_are_classed_like_tests() {
    let rig = Rig::new(HOST_LANE);
    let with = |file: &str, text: &str| {
        rig.repository.write(file, text);
        rig.commit(&[("fine", PASS)])
    };
    let good = with("build.sh", PASS);
    let bad = with("build.sh", FAIL);
    expect(&rig.run(&rig.backport(&good, &bad)), "fail; build: regression");
    expect(&rig.run(&rig.backport(&bad, &rig.commit(&[]))), "incomplete; build: already failing");
    let worse = with("build.sh", "echo 'error: other'; exit 1");
    expect(&rig.run(&rig.backport(&bad, &worse)), "fail; build: regression");

    let dead = with("CMakeLists.txt", "message(FATAL_ERROR \"no toolkit\")");
    let report = rig.run(&rig.backport(&dead, &rig.commit(&[])));
    expect(&report, "incomplete; build: already failing");
    assert_eq!(report.rejudged(&[waiver("build")]).verdict, Verdict::Pass);

    // What mends the branch can land, but a failure beside it has nothing to be compared with.
    expect(&rig.run(&rig.backport(&dead, &good)), "pass");
    rig.repository.git(&["checkout", "--quiet", &good.commit]);
    let unknown = rig.commit(&[("other", FAIL)]);
    expect(&rig.run(&rig.backport(&dead, &unknown)), "fail; other: failing");
}

#[test]
fn a_lane_that_only_builds_does_not_pass_by_stopping_where_the_tip_stops() {
    let rig = Rig::new("[suites.unit]\n[defaults]\nbuild_only = true");
    rig.repository.write("build.sh", FAIL);
    let report = rig.run(&rig.backport(&rig.commit(&[]), &rig.commit(&[])));
    expect(&report, "incomplete; build: already failing");

    rig.repository.write("CMakeLists.txt", "message(FATAL_ERROR \"no compiler\")");
    let report = rig.run(&rig.backport(&rig.commit(&[]), &rig.commit(&[])));
    expect(&report, "incomplete; build: already failing");
    assert_eq!(report.rejudged(&[waiver("build")]).verdict, Verdict::Pass);
}

fn suite_of_commands() -> Rig {
    let rig = Rig::new("[suites.unit.commands]\ntest = 'sh run.sh'\n[defaults]\ngpu = 'none'");
    rig.repository.write(
        "run.sh",
        r#"cd tests; { echo '<testsuites><testsuite name="all">'
           for test in *; do
             echo "<testcase name='$test'>"
             sh "$test" > /dev/null || echo '<failure message="wrong"/>'
             echo '</testcase>'
           done; echo '</testsuite></testsuites>'; } > "$REPORTS/all.xml""#,
    );
    rig
}

#[test]
fn a_suite_of_commands_is_judged_by_its_reports() {
    let rig = suite_of_commands();
    let base = rig.commit(&[("broken", PASS), ("fine", PASS), ("gone", PASS), ("old", FAIL)]);
    let report = rig.run(&rig.backport(&base, &rig.commit(&[("broken", FAIL), ("gone", "")])));
    expect(&report, "fail; broken: regression; old: already failing; gone: vanished");
}

#[test]
fn a_failure_counts_though_it_shows_only_while_another_test_is_retried() {
    let rig = suite_of_commands();
    let base = rig.commit(&[("race", PASS), ("shaky", &rig.fails_on("unlucky"))]);
    rig.raise_once("unlucky");
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass; shaky: flaky");

    let head = rig.commit(&[("race", &rig.fails_on("late"))]);
    rig.raise("unlucky");
    rig.before_test_jobs(&["", r#"/bin/mv "$rig/outside/unlucky" "$rig/outside/late""#]);
    expect(&rig.run(&rig.backport(&base, &head)), "fail; race: regression; shaky: flaky");
}

#[test]
fn a_regression_under_a_mistaken_policy_does_not_stand_under_the_mended_one() {
    let policy =
        |mode| HOST_LANE.replace("[defaults]", &format!("environment.MODE = '{mode}'\n[defaults]"));
    let mut rig = Rig::new(&policy("wrong"));
    let base = rig.commit(&[("a", PASS)]);
    let head = rig.commit(&[("a", "[ $MODE = right ]")]);
    expect(&rig.run(&rig.backport(&base, &head)), "fail; a: regression");
    rig.policy = policy("right");
    expect(&rig.run(&rig.backport(&base, &head)), "pass");
}
