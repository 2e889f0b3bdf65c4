//! A device is checked before it is trusted, and again before a failure is believed.

use serde_json::json;
use stablehand_verify::job::{Fault, Outcome, TestResult, TestSpec, Work};

use super::{Project, failure, summary, write_script};

/// Runs the project's tests on one pretended device, which passes this many checks.
fn run_on_device(project: &Project, healthy_checks: usize, gpus: u32) -> Outcome {
    let device = json!({
        "name": "H100", "uuid": "GPU-7", "sm": 90, "memory": 1, "driver": "580", "healthy": false,
    });
    let probe = tempfile::tempdir_in(&project.fleet).unwrap().keep().join("probe");
    let script = format!(
        r#"[ -z "$2" ] && echo '{}' && exit
        echo >> "$0.checks"
        [ "$(wc -l < "$0.checks")" -le {healthy_checks} ] && echo '{{"Ok":null}}' && exit
        echo '{{"Err":"wrong answers"}}'"#,
        json!({"devices": [device]})
    );
    write_script(&probe, &script);
    project.run(Work::Test(TestSpec { gpus, probe, ..project.test_spec(&project.build()) })).1
}

#[test]
fn a_test_gets_the_device_that_was_checked() {
    let project =
        Project::cmake(r#"add_test(NAME t COMMAND sh -c "test $CUDA_VISIBLE_DEVICES = GPU-7")"#);
    let Outcome::Tested(result) = run_on_device(&project, 1, 1) else { panic!() };
    assert_eq!(summary(&result), "t passed");
    assert_eq!(result.devices[0].driver, "580");
    assert!(result.gpu_seconds >= result.command_seconds);

    assert!(matches!(run_on_device(&project, 0, 1), Outcome::Fault(Fault::SickDevice { .. })));
    assert!(matches!(run_on_device(&project, 9, 2), Outcome::Fault(Fault::Machine(_))));
}

#[test]
fn a_failure_on_a_device_that_has_fallen_sick_is_not_the_codes() {
    let project = Project::cmake("add_test(NAME t COMMAND false)");
    let sick = Fault::SickDevice { uuid: "GPU-7".into(), reason: "wrong answers".into() };
    assert_eq!(run_on_device(&project, 1, 1), Outcome::Fault(sick.clone()));
    assert!(matches!(run_on_device(&project, 2, 1), Outcome::Tested(_)));

    project.set_lists(
        "add_test(NAME t COMMAND false)\nset_property(TEST t PROPERTY SKIP_RETURN_CODE 1)",
    );
    assert_eq!(run_on_device(&project, 1, 1), Outcome::Fault(sick));
}

/// Runs the project's tests under a stand-in for compute-sanitizer.
fn run_sanitized(mut project: Project, sanitizer: &str) -> TestResult {
    // CTest names a file for the sanitizer's own words.
    let script = format!(r#"if [ "$1" = --log-file ]; then exec > "$2"; shift 2; fi; {sanitizer}"#);
    write_script(&project.at("tools/compute-sanitizer"), &script);
    project.host.read_only.push(project.at("tools"));
    project.host.path.push(project.at("tools"));
    let spec = project.test_spec(&project.build());
    project.test_as(TestSpec { sanitizer: Some("racecheck".into()), ..spec })
}

#[test]
fn what_the_sanitizer_finds_fails_a_test_whatever_its_properties_say() {
    let project = Project::cmake(
        "add_test(NAME t COMMAND echo fine)
        set_tests_properties(t PROPERTIES PASS_REGULAR_EXPRESSION fine)",
    );
    let sanitizer = r#"echo "========= Error: Race reported by $1"; echo fine >&2; exit "${2#*=}""#;
    assert_eq!(
        failure(&run_sanitized(project, sanitizer), "t").errors,
        ["========= Error: Race reported by --tool=racecheck"]
    );
}

#[test]
fn an_expected_failure_does_not_hide_what_the_sanitizer_finds() {
    let project = Project::cmake(
        "add_test(NAME clean COMMAND sh 0)
        add_test(NAME expected COMMAND sh 2)
        add_test(NAME skipping COMMAND sh 2)
        set_tests_properties(clean expected PROPERTIES WILL_FAIL ON)
        set_tests_properties(skipping PROPERTIES SKIP_RETURN_CODE 1)",
    );
    let sanitizer = r#"for last; do :; done; echo "========= ERROR SUMMARY: $last errors"; exit 1"#;
    assert_eq!(
        summary(&run_sanitized(project, sanitizer)),
        "clean passed, expected failed, skipping failed"
    );
}
