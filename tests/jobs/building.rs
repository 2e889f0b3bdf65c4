//! Every build is clean, and only the compiler cache makes one quicker.

use std::fs;

use stablehand_verify::job::{BuildSpec, BuildStatus, Fault, Outcome, TestSpec, Work};

use super::{Project, summary, write_script};

/// `NAME.txt` is built from `NAME.in`, and passes its test if it says "good".
const GENERATED: &str = r#"
function(generate name)
  add_custom_command(OUTPUT ${name}.txt DEPENDS ${name}.in VERBATIM
    COMMAND sh -c "! grep error: ${src}/${name}.in && cp ${src}/${name}.in ${name}.txt")
  add_custom_target(${name} ${ARGN} DEPENDS ${name}.txt)
  add_test(NAME ${name} COMMAND grep good ${CMAKE_BINARY_DIR}/${name}.txt)
endfunction()
"#;

fn two_targets() -> Project {
    let project = Project::cmake(&format!("{GENERATED}generate(a ALL)\ngenerate(b ALL)"));
    project.tree.write("a.in", "good");
    project.tree.write("b.in", "good");
    project
}

#[test]
fn older_snapshots_stay_as_they_were() {
    let project = two_targets();
    let first = project.build();
    project.tree.write("a.in", "evil");
    let second = project.build();

    assert_eq!(summary(&project.test(&second)), "a failed, b passed");
    assert_eq!(summary(&project.test(&first)), "a passed, b passed");

    let mixed = TestSpec { tree: second.tree, ..project.test_spec(&first) };
    assert!(matches!(project.run(Work::Test(mixed)).1, Outcome::Fault(Fault::Refused(_))));
}

#[test]
fn a_target_that_no_longer_builds_is_not_tested_in_its_old_form() {
    let project = two_targets();
    project.build();
    project.tree.write("a.in", "a.in:1: error: no");
    let broken = project.build();

    let BuildStatus::Partial(failure) = &broken.status else { panic!("{broken:?}") };
    assert_eq!(failure.cases, ["a.txt"]);
    assert_eq!(failure.errors, ["a.in:1: error: no"]);
    assert_eq!(summary(&project.test(&broken)), "a failed, b passed");

    project.tree.write("a.in", "good again");
    assert_eq!(summary(&project.build_and_test()), "a passed, b passed");
}

#[test]
fn a_target_that_left_the_build_is_not_tested_in_its_old_form() {
    let project = two_targets();
    project.build();
    project.set_lists(&format!("{GENERATED}generate(a)\ngenerate(b ALL)"));
    assert_eq!(summary(&project.build_and_test()), "a failed, b passed");
}

#[test]
fn nothing_of_an_earlier_configuration_lingers() {
    let lists = |default| {
        format!(
            "set(WORD {default} CACHE STRING word)\nfile(COPY data DESTINATION .)
            add_test(NAME option COMMAND test ${{WORD}} = good)
            add_test(NAME copied COMMAND grep -r good data)"
        )
    };
    let project = Project::cmake(&lists("good"));
    project.tree.write("data/one", "good");
    assert_eq!(summary(&project.build_and_test()), "copied passed, option passed");
    project.tree.write("data/one", "evil");
    assert_eq!(summary(&project.build_and_test()), "copied failed, option passed");
    project.tree.write("data/two", "good");
    assert_eq!(summary(&project.build_and_test()), "copied passed, option passed");
    fs::remove_file(project.tree.path().join("data/two")).unwrap();
    assert_eq!(summary(&project.build_and_test()), "copied failed, option passed");
    project.set_lists(&lists("evil"));
    assert_eq!(summary(&project.build_and_test()), "copied failed, option failed");
}

#[test]
fn what_a_build_did_to_the_source_is_undone() {
    let project = Project::new("[commands]\nbuild = 'sh -e build.sh'\ntest = 'true'");
    let outside = project.at("outside");
    fs::create_dir(&outside).unwrap();
    project.tree.write("folder/file", "mine");
    project.tree.write("kept", "mine");
    let script = format!(
        "grep mine kept; grep mine folder/file; test ! -e stray
        touch -r kept stray; printf ours > kept; touch -r stray kept
        rm -r folder; ln -s {} folder",
        outside.display()
    );
    project.tree.write("build.sh", script);
    for _ in 0..2 {
        assert_eq!(project.build().status, BuildStatus::Complete);
    }
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn builds_in_flight_together_each_get_their_own_tree() {
    let project = two_targets();
    let good = project.build_spec();
    project.tree.write("a.in", "evil");
    let evil = project.build_spec();
    let [good, evil] = std::thread::scope(|scope| {
        [good, evil].map(|spec| scope.spawn(|| project.build_as(spec))).map(|it| it.join().unwrap())
    });
    assert_eq!(summary(&project.test(&good)), "a passed, b passed");
    assert_eq!(summary(&project.test(&evil)), "a failed, b passed");
}

#[test]
fn a_project_that_does_not_configure_gives_its_error_and_no_snapshot() {
    let project = Project::cmake("message(FATAL_ERROR \"no toolkit\")");
    let spec = project.build_spec();
    let BuildStatus::Failed(failure) = project.build_as(spec.clone()).status else { panic!() };
    assert_eq!(failure.errors, ["CMake Error at CMakeLists.txt:5 (message): no toolkit"]);
    assert!(!spec.snapshot.exists());
}

#[test]
fn presets_options_targets_and_filters_reach_cmake_from_a_staged_tree() {
    let mut project = Project::cmake(&format!("{GENERATED}generate(${{ONE}})\ngenerate(${{TWO}})"));
    project.suite =
        "[cmake]\npreset = 'ci'\noptions = ['-DTWO=b']\ntargets = ['b']\ntests = '^b$'".into();
    project.tree.write("a.in", "error: never built");
    project.tree.write("b.in", "good");
    let presets = r#"{"version": 3, "configurePresets":
        [{"name": "ci", "binaryDir": "elsewhere", "cacheVariables": {"ONE": "a"}}]}"#;
    project.tree.write("CMakePresets.json", presets);
    let mut spec = project.build_spec();
    spec.source = spec.source.staged_in(&project.at("store")).unwrap();
    fs::remove_dir_all(project.tree.path().join(".git")).unwrap();
    assert_eq!(summary(&project.test(&project.build_as(spec))), "b passed");
}

#[test]
fn a_launcher_goes_before_every_command_and_rules_out_reuse() {
    let mut project = Project::cmake(r#"add_test(NAME $ENV{TOOLS} COMMAND printenv TOOLS)"#);
    write_script(&project.at("tools/enter"), r#"TOOLS=new exec "$@""#);
    project.host.read_only.push(project.at("tools"));
    project.host.path.push(project.at("tools"));
    // A link inside a system folder, as `/usr/local/cuda` is.
    project.host.read_only.push("/usr/bin/cc".into());
    project.launcher = vec!["enter".into()];
    let built = project.build();
    assert_eq!(summary(&project.test(&built)), "new passed");
    assert_eq!(built.tests.unwrap()[0].key, None);
}

#[test]
fn without_the_sandbox_each_tree_is_still_tested_on_its_own_build() {
    let mut project = two_targets();
    project.host.sandbox = false;
    let first = project.build();
    project.tree.write("a.in", "evil");
    assert_eq!(summary(&project.build_and_test()), "a failed, b passed");
    let result = project.test(&first);
    assert_eq!(summary(&result), "a passed, b passed");
    assert!(result.tests.iter().all(|test| !test.reusable));
}

#[test]
fn sccache_serves_later_builds_and_takes_nothing_from_a_throw_away_one() {
    let mut project = Project::cmake("enable_language(C)\nadd_executable(a a.c)");
    project.suite = "sccache = true".into();
    let hits = |status: u8, throw_away| {
        project.tree.write("a.c", format!("int main() {{ return {status}; }}"));
        let built = project.build_as(BuildSpec { throw_away, ..project.build_spec() });
        assert_eq!(built.status, BuildStatus::Complete);
        built.cache.map(|cache| (cache.hits, cache.misses))
    };
    let (hit, miss) = (Some((1, 0)), Some((0, 1)));
    assert_eq!([hits(1, false), hits(2, true), hits(2, false)], [miss; 3]);
    assert_eq!(hits(1, false), hit);
}

#[test]
fn ccache_serves_every_build_and_takes_nothing_from_a_throw_away_one() {
    let project = Project::cmake("enable_language(C)\nadd_executable(a a.c)");
    let hits = |status: u8, throw_away| {
        project.tree.write("a.c", format!("int main() {{ return {status}; }}"));
        project.build_as(BuildSpec { throw_away, ..project.build_spec() }).cache.unwrap().hits
    };
    assert_eq!([hits(1, false), hits(1, true), hits(2, true), hits(2, false)], [0, 1, 0, 0]);
}

#[test]
fn a_comment_that_decides_a_warning_is_not_lost_in_the_cache() {
    let lists = "enable_language(C)\nadd_compile_options(-Werror=implicit-fallthrough)";
    let project = Project::cmake(&format!("{lists}\nadd_executable(a a.c)"));
    let builds = |comment| {
        let cases = format!("case 1: n++;\n/* {comment} */\ncase 2: n++;");
        project
            .tree
            .write("a.c", format!("int main(int n, char **v) {{ switch (n) {{ {cases} }} }}"));
        project.build().status == BuildStatus::Complete
    };
    assert_eq!([builds("fall through"), builds("nothing here")], [true, false]);
}

/// `nvcc -E` shows the device's pass alone. This stand-in does too, and makes both for `-M --keep`.
#[test]
fn a_change_to_host_code_alone_is_not_lost_in_the_cache() {
    let nvcc = r#"for word; do case $last in -o) out=$word ;; --keep-dir) keep=$word ;; esac; last=$word; done
        case " $* " in
        *" -E "*) cpp -D__CUDA_ARCH__ a.cu > "${out:-/dev/stdout}" ;;
        *" -M "*) cpp -D__CUDA_ARCH__ a.cu > "$keep/a.cpp1.ii"; cpp a.cu > "$keep/a.cpp4.ii" ;;
        *) cpp -P a.cu > "$out" ;;
        esac"#;
    let build = "sh -c '$CMAKE_CUDA_COMPILER_LAUNCHER nvcc -c a.cu -o $BUILD/a.o'";
    let mut project = Project::new(&format!("[commands]\nbuild = \"{build}\"\ntest = 'true'"));
    write_script(&project.at("tools/nvcc"), nvcc);
    project.host.read_only.push(project.at("tools"));
    project.host.path.push(project.at("tools"));
    for (word, hits) in [("one", 0), ("two", 0), ("one", 1)] {
        project.tree.write("a.cu", format!("#ifndef __CUDA_ARCH__\n{word}\n#endif\n"));
        let spec = project.build_spec();
        assert_eq!(project.build_as(spec.clone()).cache.unwrap().hits, hits);
        assert_eq!(fs::read_to_string(spec.output().join("a.o")).unwrap().trim(), word);
    }
}

#[test]
fn build_and_test_presets_bring_their_configuration_environment_and_filter() {
    let project = Project::cmake(
        "add_custom_target(t ALL COMMAND sh -c \"echo $<CONFIG> $BUILT > made\" VERBATIM)
        add_test(NAME t COMMAND sh -c \"grep 'Release yes' made && test $TESTED\")
        add_test(NAME slow COMMAND false)
        add_test(NAME waits COMMAND sh -c \"until [ -e met ]; do sleep 0.1; done\")
        add_test(NAME meets COMMAND touch met)",
    );
    let presets = r#"{"version": 3,
        "configurePresets": [{"name": "c", "binaryDir": "out/c", "generator": "Ninja Multi-Config"}],
        "buildPresets": [{"name": "b", "configurePreset": "c", "configuration": "Release",
            "environment": {"BUILT": "yes"}}],
        "testPresets": [{"name": "t", "configurePreset": "c", "configuration": "Release",
            "execution": {"jobs": 2, "timeout": 60},
            "environment": {"TESTED": "yes"}, "filter": {"exclude": {"name": "slow"}}}]}"#;
    project.tree.write("CMakePresets.json", presets);
    let project = Project { suite: "cmake.preset = 'c'".into(), ..project };
    assert_eq!(summary(&project.build_and_test()), "meets passed, t passed, waits passed");
}
