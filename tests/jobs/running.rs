//! A test job judges as CTest does, and bounds what a test can cost.

use std::fs;

use stablehand_verify::job::{Outcome, Selection, TestSpec, Work};

use super::{Project, failure, outcome, summary, write_script};
use crate::support::{self, isolated};

const PROPERTIES: &str = r#"
function(sh name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  set_tests_properties(${name} PROPERTIES LABELS any ${ARGN})
endfunction()
sh(plain "true")
sh(status "exit 3")
sh(expected "exit 3" WILL_FAIL ON)
sh(unexpected "true" WILL_FAIL ON)
sh(crash "kill -ABRT $$" WILL_FAIL ON)
sh(says "echo fine && exit 1" PASS_REGULAR_EXPRESSION "f.ne")
sh(silent "true" PASS_REGULAR_EXPRESSION "fine")
sh(swears "echo oops" FAIL_REGULAR_EXPRESSION "o+ps")
sh(inverted "echo oops" FAIL_REGULAR_EXPRESSION "oops" WILL_FAIL ON)
sh(skip_code "exit 77" SKIP_RETURN_CODE 77)
sh(skip_text "echo SKIP && exit 1" SKIP_REGULAR_EXPRESSION "SKIP")
sh(off "false" DISABLED ON)
sh(variable "test $A = bc" ENVIRONMENT A=b ENVIRONMENT_MODIFICATION A=string_append:c)
sh(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${src})
sh(has_file "true" REQUIRED_FILES ${src}/CMakeLists.txt)
sh(lacks_file "false" REQUIRED_FILES ${src}/absent WILL_FAIL ON)
sh(user "grep made note" FIXTURES_REQUIRED good)
sh(maker "echo made > note" FIXTURES_SETUP good)
sh(tidier "rm note" FIXTURES_CLEANUP good)
sh(orphan "true" FIXTURES_REQUIRED bad)
sh(breaker "false" FIXTURES_SETUP bad)
add_test(NAME missing COMMAND no-such-program)
"#;

#[test]
fn every_property_gives_the_result_that_ctest_gives() {
    let mut project = Project::cmake(PROPERTIES);
    project.suite = "tests_per_device = 3".into();
    let ours = summary(&project.build_and_test());

    let plain = project.at("plain");
    isolated("cmake").arg("-S").arg(project.tree.path()).arg("-B").arg(&plain).output().unwrap();
    let output = support::stdout(&isolated("ctest").current_dir(plain).output().unwrap());
    let mut theirs = Vec::new();
    for (_, line) in output.lines().filter_map(|line| line.split_once(" Test ")?.1.split_once(": "))
    {
        let words = [
            ("Passed", "passed"),
            ("Skipped", "skipped"),
            ("Disabled", "skipped"),
            ("Not Run", "unrun"),
        ];
        let word = words.iter().find(|(said, _)| line.contains(said)).map_or("failed", |it| it.1);
        theirs.push(format!("{} {word}", line.split(' ').next().unwrap()));
    }
    theirs.sort();
    assert_eq!(theirs.len(), 22, "{output}");
    assert_eq!(ours, theirs.join(", "));
}

#[test]
fn named_tests_run_with_their_fixtures_and_show_as_they_finish() {
    let project = Project::cmake(PROPERTIES);
    let names = ["status", "user", "plain"].map(String::from);
    let spec = project.test_spec(&project.build());
    let (folder, tested) = project
        .run(Work::Test(TestSpec { tests: Selection::Named(names.to_vec()), ..spec.clone() }));
    let Outcome::Tested(result) = tested else { panic!("{tested:?}") };
    assert_eq!(summary(&result), "plain passed, status failed, user passed");
    let shown: Vec<_> = folder.progress().into_iter().map(|test| test.name).collect();
    assert_eq!(shown, ["plain", "status", "maker", "user", "tidier"]);

    let unknown =
        project.test_as(TestSpec { tests: Selection::Named(vec!["gone".into()]), ..spec });
    assert_eq!(summary(&unknown), "gone unrun");
}

#[test]
fn a_failure_names_its_error_and_a_command_that_repeats_it() {
    let project = Project::cmake(
        r#"add_test(NAME t COMMAND sh ${src}/t.sh "it's $(x)")
        set_tests_properties(t PROPERTIES ENVIRONMENT "WORD=two words")"#,
    );
    project.tree.write("t.sh", "echo starting; echo \"$0:1: error: $WORD, $1\"; kill -ABRT $$");
    let result = project.build_and_test();
    assert_eq!(failure(&result, "t").errors, ["t.sh:1: error: two words, it's $(x)"]);
    assert!(failure(&result, "t").aborted);

    isolated("cmake").args(["-B", "build"]).current_dir(project.tree.path()).output().unwrap();
    let mut again = isolated("sh");
    again.current_dir(project.tree.path()).arg("-c").arg(&outcome(&result, "t").command);
    assert!(support::stdout(&again.output().unwrap()).contains("error: two words, it's $(x)"));
}

#[test]
fn a_test_leaves_the_snapshot_as_it_found_it() {
    let mut project =
        Project::cmake(r#"add_test(NAME t COMMAND sh -ec "mkdir mark; echo >> ${src}/file")"#);
    project.tree.write("file", "");
    let built = project.build();
    assert_eq!(summary(&project.test(&built)), "t passed");

    let without_overlays =
        r#"case "$*" in *--overlay-src*) exit 1;; esac; exec /usr/bin/bwrap "$@""#;
    write_script(&project.at("old/bwrap"), without_overlays);
    project.host.path.push(project.at("old"));
    assert_eq!(summary(&project.test(&built)), "t passed");

    let work = project.test_spec(&built).snapshot.join("work");
    assert_eq!(fs::read(work.join("src/file")).unwrap(), b"");
    assert!(!work.join("build/mark").exists());
}

#[test]
fn of_a_flood_of_output_the_start_and_the_end_are_kept() {
    let project = Project::cmake(
        r#"add_test(NAME t COMMAND sh -c "echo first; seq 3000000; echo error: last; exit 1")"#,
    );
    let (folder, tested) = project.run(Work::Test(project.test_spec(&project.build())));
    let Outcome::Tested(result) = tested else { panic!() };
    assert_eq!(failure(&result, "t").errors, ["error: last"]);
    assert!(failure(&result, "t").truncated);
    let log = fs::read(folder.log_path(result.tests[0].log.as_ref().unwrap())).unwrap();
    assert!(log.starts_with(b"first\n") && log.len() < 9 << 20);
}

/// A test that leaves a child of its own asleep, for a time that no other process shares.
fn sleeper(sandbox: bool, properties: &str) -> (Project, String) {
    let seconds = format!("900.{}", fastrand::u64(..));
    let mut project = Project::cmake(&format!(
        "add_test(NAME t COMMAND sh -c \"sleep {seconds} & wait\")
        set_tests_properties(t PROPERTIES {properties})"
    ));
    project.host.sandbox = sandbox;
    (project, format!("sleep\0{seconds}\0"))
}

#[track_caller]
fn wait_until_running(command_line: &str, expected: bool) {
    let is_it = |entry: fs::DirEntry| {
        fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == command_line.as_bytes())
    };
    super::wait_until(|| fs::read_dir("/proc").unwrap().flatten().any(is_it) == expected);
}

#[test]
fn a_time_limit_ends_the_whole_process_tree() {
    for sandbox in [true, false] {
        let (project, child) = sleeper(sandbox, "TIMEOUT 1");
        assert_eq!(failure(&project.build_and_test(), "t").ending, "timed out after 1s");
        wait_until_running(&child, false);
    }
}

#[test]
fn killing_the_job_ends_the_whole_process_tree() {
    for sandbox in [true, false] {
        let (project, child) = sleeper(sandbox, "TIMEOUT 600");
        let (folder, mut job) = project.prepare(Work::Test(project.test_spec(&project.build())));
        let mut job = job.env("TMPDIR", project.fleet.path()).spawn().unwrap();
        wait_until_running(&child, true);
        job.kill().unwrap();
        job.wait().unwrap();
        wait_until_running(&child, false);
        assert!(folder.result().unwrap().is_none());
    }
}
