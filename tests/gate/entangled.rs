//! Leaving a test out, or giving it a job of its own, changes no other test's result.

use stablehand_verify::run::Purpose;
use stablehand_verify::verdict::{JobKind, Report};

use super::rig::{FAIL, HOST_LANE, PASS, Rig, expect};

fn test_jobs(report: &Report) -> usize {
    report.jobs.iter().filter(|job| job.kind == JobKind::Test).count()
}

#[test]
fn tests_that_hand_on_a_file_come_to_share_a_job() {
    let rig = Rig::new(&format!("{HOST_LANE}shard_time = '1ns'\nreuse = false"));
    let head =
        rig.commit(&[("a", "echo > /var/tmp/note"), ("b", "cat /var/tmp/note"), ("c", PASS)]);
    let [first, second] = [(); 2].map(|()| rig.run(&rig.spec(Purpose::Backport, &head)));
    expect(&first, "pass");
    expect(&second, "pass");
    assert_eq!([test_jobs(&first), test_jobs(&second)], [3 + 1, 2]);
}

#[test]
fn a_pass_is_not_reused_once_another_test_gets_in_its_way() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", PASS), ("b", "mkdir out"), ("c", PASS)]);
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass");
    let harmless = rig.run(&rig.backport(&base, &rig.commit(&[("a", "echo > other")])));
    assert_eq!((harmless.tests.run, harmless.tests.reused), (1, 2));
    expect(
        &rig.run(&rig.backport(&base, &rig.commit(&[("a", "echo > out")]))),
        "fail; b: regression",
    );
}

#[test]
fn the_tip_excuses_a_failure_only_beside_its_other_tests() {
    let rig = Rig::new(HOST_LANE);
    let reader = format!("[ -e note ] || {{ {FAIL}; }}");
    let base = rig.commit(&[("a", "echo > note"), ("b", &reader), ("c", PASS)]);
    expect(&rig.run(&rig.backport(&base, &rig.commit(&[("a", PASS)]))), "fail; b: regression");

    let polluted = rig.commit(&[("a", "echo > note"), ("b", "test ! -e note")]);
    expect(&rig.run(&rig.backport(&polluted, &rig.commit(&[]))), "pass; b: already failing");
}

#[test]
fn an_old_failure_may_move_with_its_line_and_no_further() {
    let rig = Rig::new(HOST_LANE);
    let with = |source: &str| {
        rig.repository.write("scan.cu", source);
        let old =
            "cd $SOURCE; echo scan.cu:$(grep -n check scan.cu | tail -1 | cut -d: -f1): no; exit 1";
        rig.commit(&[("fine", PASS), ("old", old)])
    };
    let base = with("one\ncheck\n");
    expect(
        &rig.run(&rig.backport(&base, &with("new\none\ncheck\n"))),
        "pass; old: already failing",
    );
    let report = rig.run(&rig.backport(&base, &with("one\ncheck\ncheck\n")));
    assert!(report.failures[0].explanation.contains("on the tip too, but differently"));
    assert_eq!(report.failures[0].errors[..2], ["- scan.cu:2: no", "+ scan.cu:3: no"]);
}

#[test]
fn a_test_that_is_left_out_still_needs_its_folder() {
    let rig = Rig::new(HOST_LANE);
    let lists = |first| {
        format!(
            "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()
            make_directory(${{CMAKE_BINARY_DIR}}/w)\nadd_test(NAME a COMMAND {first} w)
            add_test(NAME b COMMAND true WORKING_DIRECTORY w)"
        )
    };
    rig.repository.write("CMakeLists.txt", lists("true"));
    let base = rig.commit(&[]);
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass");
    rig.repository.write("CMakeLists.txt", lists("rmdir"));
    let report = rig.run(&rig.backport(&base, &rig.commit(&[])));
    assert_eq!(
        (report.verdict.to_string(), report.failures[0].subject.name()),
        ("fail".into(), "b")
    );
}

#[test]
fn side_by_side_a_lock_or_a_passing_file_ties_two_tests() {
    let ties = |policy: &str, passing: &str| {
        let rig = Rig::new(policy);
        let base = rig.commit(&[("a", passing)]);
        rig.run(&rig.spec(Purpose::Tip, &base));
        rig.run(&rig.backport(&base, &rig.commit(&[("b", passing)]))).tests.reused == 0
    };
    let scratch = "mkdir scratch && rmdir scratch; true";
    assert!(!ties(HOST_LANE, scratch));
    let parallel = |setting| HOST_LANE.replace("[defaults]", &format!("{setting}\n[defaults]"));
    assert!(ties(&parallel("tests_per_device = 2"), scratch));
    assert!(ties(&parallel("environment.CTEST_PARALLEL_LEVEL = '2'"), "flock . true"));
}

#[test]
fn what_a_test_does_through_a_link_is_done_to_its_target() {
    for harm in ["rm data/f", "mv data/f data/g", "dd if=$0 of=data/f conv=nocreat,notrunc"] {
        let rig = Rig::new(HOST_LANE);
        rig.repository.write("data/f", "good");
        rig.repository.write("build.sh", "ln -s $SOURCE/data data");
        let lists = std::fs::read_to_string(rig.repository.path().join("CMakeLists.txt")).unwrap();
        let reader = "add_test(NAME reader COMMAND grep -q good ${PROJECT_SOURCE_DIR}/data/f)";
        rig.repository.write("CMakeLists.txt", lists + reader);
        let base = rig.commit(&[("a", PASS)]);
        expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass");
        let report = rig.run(&rig.backport(&base, &rig.commit(&[("a", harm)])));
        expect(&report, "fail; reader: regression");
    }
}

#[test]
fn a_folder_that_a_test_fails_to_remove_is_in_the_way() {
    let rig = Rig::new(HOST_LANE);
    let base = rig.commit(&[("a", "mkdir work; rmdir work"), ("b", "mkdir work && rmdir work")]);
    expect(&rig.run(&rig.spec(Purpose::Tip, &base)), "pass");
    let untidy = rig.commit(&[("a", "mkdir work; echo > work/left; rmdir work; true")]);
    expect(&rig.run(&rig.backport(&base, &untidy)), "fail; b: regression");
}
