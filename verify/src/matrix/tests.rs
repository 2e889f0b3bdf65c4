use super::*;

/// `core` and `algorithms` depend on each other's headers; `bindings` is two steps from `core`.
const LIBRARIES: &str = r#"
    ignore = ["**.md", "docs/"]
    require_checks = ["Windows"]

    [suites.library.cmake]
    preset = "{{project}}-cpp{{std}}"

    [projects]
    core_api = { paths = ["core/include"], lite_dependencies = ["algorithms_api"] }
    algorithms_api = { paths = ["algorithms/include/**"], lite_dependencies = ["core_api"] }
    bindings = { suite = "library", paths = ["./bindings/"], full_dependencies = ["algorithms"] }

    [projects.core]
    suite = "library"
    paths = ["core"]
    exclude_paths = ["core/vendor"]
    exclude_projects = ["core_api"]
    full_dependencies = ["core_api"]

    [projects.algorithms]
    suite = "library"
    paths = ["algorithms"]
    exclude_projects = ["algorithms_api"]
    full_dependencies = ["algorithms_api"]

    [defaults]
    axes.std = 17
    gpu = "l4"

    [[matrix]]
    axes.std = [17, 20]
    gpu = ["l4", "H100"]

    [[matrix]]
    project = ["core", "algorithms"]
    lite = true

    [[exclude]]
    project = "bindings"
    gpu = "h100"

    [[overrides]]
    branches = "branch/1.*"
    exclude = [{ axes.std = 20 }]
    require_checks = []
"#;

fn policy(text: &str) -> GatePolicy {
    let policy: GatePolicy = toml::from_str(text).unwrap();
    policy.validate().unwrap();
    policy
}

fn changing(text: &str, paths: &[&str]) -> Plan {
    let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
    plan(&policy(text), "main", Scope::Changed(&paths)).unwrap()
}

fn full(text: &str, branch: &str) -> Plan {
    plan(&policy(text), branch, Scope::Full).unwrap()
}

fn lanes(plan: &Plan) -> Vec<&str> {
    plan.lanes.iter().map(|lane| lane.name.as_str()).collect()
}

fn reasons(plan: &Plan) -> Vec<String> {
    plan.projects.iter().map(|it| format!("{} {:?}: {}", it.project, it.depth, it.reason)).collect()
}

#[test]
fn one_suite_is_one_lane_on_any_gpu() {
    let plan = changing("[suites.tests]", &["a.cu"]);
    assert_eq!(lanes(&plan), ["tests/gpu"]);
    assert_eq!(plan.lanes[0].gpu, Some(GpuNeed { model: None, count: 1 }));
}

#[test]
fn a_public_header_reaches_dependants_fully_or_lightly() {
    let plan = changing(LIBRARIES, &["core/include/a.h", "README.md"]);
    assert_eq!(
        reasons(&plan),
        [
            "algorithms Lite: depends on core_api through algorithms_api",
            "algorithms_api Lite: depends on core_api",
            "bindings Lite: depends on core_api through algorithms",
            "core Full: depends on core_api",
            "core_api Full: core/include/a.h changed",
        ]
    );
    assert_eq!(
        lanes(&plan),
        [
            "algorithms/std=17/l4",
            // No lite row names it, so it takes all of its lanes.
            "bindings/std=17/l4",
            "bindings/std=20/l4",
            "core/std=17/l4",
            "core/std=17/h100",
            "core/std=20/l4",
            "core/std=20/h100",
        ]
    );
}

#[test]
fn a_projects_own_tests_reach_nobody_else() {
    let plan = changing(LIBRARIES, &["core/test/a.cu", "core/test/b.cu"]);
    assert_eq!(reasons(&plan), ["core Full: core/test/a.cu and 1 more changed"]);
}

#[test]
fn an_unowned_file_selects_everything() {
    for path in ["CMakeLists.txt", "core/vendor/a.h", "core2/a.h", "core/a.md.cu/b"] {
        let plan = changing(LIBRARIES, &[path, "cmake/flags.cmake"]);
        assert_eq!(plan.lanes, full(LIBRARIES, "main").lanes, "{path}");
    }
    assert_eq!(changing(LIBRARIES, &["core/vendor/a.h"]).lanes.len(), 10);
}

#[test]
fn only_ignored_changes_leave_nothing_to_verify() {
    let ignored = changing(LIBRARIES, &["core/README.md", "docs/conf.py"]);
    assert!(ignored.nothing_to_verify && ignored.lanes.is_empty());
    assert!(!changing(LIBRARIES, &["core/README.md", "core/docs/a.cu"]).nothing_to_verify);
    let no_suites = changing("", &["a.cu"]);
    assert!(!no_suites.nothing_to_verify && no_suites.lanes.is_empty());
    assert!(!full("", "main").nothing_to_verify);
}

#[test]
fn a_suite_outside_the_project_graph_runs_on_every_change() {
    let plan = changing(&format!("{LIBRARIES}\n[suites.lint]"), &["core/test/a.cu"]);
    assert_eq!(reasons(&plan)[1], "lint Full: runs on every change");
    assert_eq!(lanes(&plan)[4..], ["lint/l4", "lint/h100"]);
}

#[test]
fn lanes_that_differ_only_in_their_device_share_a_build() {
    let plan = changing(LIBRARIES, &["core/test/a.cu"]);
    let [l4, h100, newer, _] = &plan.lanes[..] else { panic!("{:?}", lanes(&plan)) };
    assert_eq!(l4.build, h100.build);
    assert_ne!(l4.build, newer.build);
    assert_eq!(newer.suite.cmake.as_ref().unwrap().preset.as_deref(), Some("core-cpp20"));
}

#[test]
fn an_override_changes_only_its_branches() {
    let (main, old) = (full(LIBRARIES, "main"), full(LIBRARIES, "branch/1.4.x"));
    assert_eq!((main.lanes.len(), old.lanes.len()), (10, 5));
    assert_eq!((main.required_checks.len(), old.required_checks.len()), (1, 0));
    assert_ne!(main.digest, old.digest);
    let edited = LIBRARIES.replace("axes.std = 20", "axes.std = 17");
    assert_eq!(full(&edited, "main").digest, main.digest);
}

#[test]
fn rows_describe_special_lanes_and_overlap_to_the_stricter() {
    let text = r#"
        suites.t = {}
        matrix = [
            { gpu = ["none", "h100"], advisory = true },
            { gpu = "h100", gpu_count = [1, 2] },
            { sanitizer = "racecheck" },
            { build_only = true, axes.cpu = "arm64", features = "{{cpu}}", launcher = ["in-{{ cpu }}"] },
        ]
    "#;
    let plan = full(text, "main");
    assert_eq!(lanes(&plan), ["t", "t/h100", "t/h100:2", "t/gpu/racecheck", "t/cpu=arm64/build"]);
    assert_eq!((plan.lanes[0].advisory, plan.lanes[1].advisory), (true, false));
    assert_eq!([&plan.lanes[4].launcher[0], &plan.lanes[4].features[0]], ["in-arm64", "arm64"]);
    assert_eq!(serde_json::from_value::<Plan>(serde_json::json!(plan)).unwrap(), plan);
}

#[test]
fn an_advisory_lite_lane_cannot_stand_in_for_the_required_ones() {
    let text = LIBRARIES.replace("lite = true", "lite = true\nadvisory = true\ngpu = 't4'");
    let plan = changing(&text, &["core/include/a.h"]);
    assert!(lanes(&plan).contains(&"algorithms/std=20/h100"));
}

#[test]
fn each_fault_is_named() {
    let huge: String = (0..40).map(|n| format!("axes.a{n} = [1, 2, 3, 4, 5]\n")).collect();
    for (text, expected) in [
        ("matrix = [{ gpus = 'l4' }]", "unknown field `gpus`"),
        ("matrix = [{ gpu = [] }]", "this list is empty"),
        ("defaults.axes.ctk = 12.10", "put a version in quotes"),
        ("matrix = [{}, { project = 'x' }]", "row 2: there is no project with a suite named `x`"),
        ("matrix = [{ axes.cxx = ['gcc', 'clang'] }]", "axis `cxx` changes nothing"),
        ("defaults.launcher = ['{{ctk}}']", "project `t` uses {{ctk}}"),
        ("suites.u.commands.test = 'run {{ ctk }}'", "without any"),
        ("matrix = [{ gpu = 'none', sanitizer = 'memcheck' }]", "must run its tests on a GPU"),
        ("defaults.gpu_count = 0", "gpu_count is `0`"),
        ("defaults.gpu = 'rtx 4090'", "not one word"),
        ("matrix = [{ launcher = ['a'] }, { launcher = ['b'] }]", "tell them apart"),
        ("exclude = [{}]", "would exclude every lane"),
        ("ignore = ['!a']", "cannot be negated"),
        ("ignore = ['[a']", "gate.ignore: error parsing glob"),
        ("projects.t.lite_dependencies = ['x']", "gate.projects.t: there is no project `x`"),
        ("projects.p.suite = 'x'", "there is no suite `x` (known: `t`)"),
        ("suites.u = {}\nmatrix = [{ project = 't' }]", "no row runs project `u`"),
        ("overrides = [{ branches = 'b', defaults.gpu_count = 0 }]", "gate.overrides, entry 1"),
        (&format!("[[matrix]]\n{huge}"), "more than 10000 lanes"),
    ] {
        let parsed = toml::from_str::<GatePolicy>(&format!("suites.t = {{}}\n{text}"));
        let fault = parsed.map_or_else(
            |error| error.to_string(),
            |policy| policy.validate().expect_err(text).to_string(),
        );
        assert!(fault.contains(expected), "{text}\n{fault}");
    }
}
