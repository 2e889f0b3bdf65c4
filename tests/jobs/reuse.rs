//! A key changes with whatever its test depends on, and a pass that went beyond its key is not kept.

use std::collections::BTreeMap;

use stablehand_verify::job::{BuildResult, Selection, TestSpec, TestStatus};

use super::{Project, outcome};

/// The names of the tests whose keys differ.
fn changed(before: &BuildResult, after: &BuildResult) -> Vec<String> {
    let keys = |built: &BuildResult| -> BTreeMap<_, _> {
        built.tests.iter().flatten().map(|it| (it.name.clone(), it.key.clone().unwrap())).collect()
    };
    let before = keys(before);
    keys(after).into_iter().filter(|(name, key)| before[name] != *key).map(|it| it.0).collect()
}

#[test]
fn a_key_follows_the_program_as_loaded_and_everything_that_it_is_given() {
    let mut project = Project::cmake(
        "enable_language(C)
        add_library(shared SHARED shared.c)
        add_executable(alone alone.c)
        add_executable(linked linked.c)
        target_link_libraries(linked shared)
        add_test(NAME alone COMMAND alone)
        add_test(NAME linked COMMAND linked)
        add_test(NAME given COMMAND grep -q 1 ${src}/link)
        add_test(NAME declared COMMAND grep -rq 1 ${src}/cases)
        add_test(NAME wrapped COMMAND ${CMAKE_COMMAND} -DTEST=$<TARGET_FILE:linked> -P ${src}/run.cmake)",
    );
    project.suite = "inputs = { 'decl*' = ['cases/'] }\n[environment]\nCFLAGS = '-g'".into();
    let alone =
        |name, value| format!("static int {name} = {value}; int main() {{ return !{name}; }}");
    project.tree.write("alone.c", alone("one", 1));
    project.tree.write("linked.c", "int f(void); int main() { return !f(); }");
    project.tree.write("shared.c", "int f(void) { return 1; }");
    project.tree.write("run.cmake", "execute_process(COMMAND ${TEST})");
    project.tree.write("data", "1");
    project.tree.write("cases/first", "1");
    std::os::unix::fs::symlink("data", project.tree.path().join("link")).unwrap();
    let mut before = project.build();
    for test in project.test(&before).tests {
        assert!(test.reusable, "{test:?}");
    }

    for (file, content, expected) in [
        ("alone.c", format!("\n\n{}", alone("renamed", 1)).as_str(), &[][..]),
        ("alone.c", &alone("one", 2), &["alone"]),
        ("shared.c", "int f(void) { return 2; }", &["linked", "wrapped"]),
        ("run.cmake", "", &["wrapped"]),
        ("data", "2", &["given"]),
        ("cases/new/second", "", &["declared"]),
        ("unrelated", "", &[]),
    ] {
        project.tree.write(file, content);
        let after = project.build();
        assert_eq!(changed(&before, &after), expected, "{file}");
        before = after;
    }
}

#[test]
fn a_key_follows_the_command_the_environment_and_the_properties() {
    let lists = |word, variable, code| {
        format!(
            "add_test(NAME word COMMAND true {word})
            add_test(NAME variable COMMAND true)
            add_test(NAME property COMMAND true)
            add_test(NAME same COMMAND true)
            set_tests_properties(variable PROPERTIES ENVIRONMENT A={variable})
            set_tests_properties(property PROPERTIES SKIP_RETURN_CODE {code})"
        )
    };
    let project = Project::cmake(&lists(1, 1, 1));
    let before = project.build();
    project.set_lists(&lists(2, 2, 2));
    assert_eq!(changed(&before, &project.build()), ["property", "variable", "word"]);
}

#[test]
fn tests_find_the_build_as_on_a_disk() {
    let build = "cd $BUILD; mkdir -m 700 out; touch -d @1 out; mkfifo pipe
        echo 1 > one; chmod 4755 one; ln one other";
    let unchanged = "test \"$(stat -c '%a %Y' out) $(stat -c %a one)\" = '700 1 4755'; test -p pipe
        git -C $SOURCE diff-index --quiet HEAD; ln $SOURCE/build.sh linked";
    for hazard in ["cmake -E rename out old", "echo 2 > one; grep 2 other"] {
        let project = Project::cmake(
            "execute_process(COMMAND sh -e ${src}/build.sh)
            add_test(NAME t COMMAND sh -e ${src}/test.sh)",
        );
        project.tree.write("build.sh", build);
        project.tree.write("test.sh", format!("{unchanged}\n{hazard}"));
        let outcome = &project.build_and_test().tests[0];
        assert_eq!((&outcome.status, outcome.reusable), (&TestStatus::Passed, false), "{hazard}");
    }
}

#[test]
fn a_pass_that_touched_anything_outside_its_key_is_not_reusable() {
    let cases = [
        ("reads", "cat data", Some("data")),
        ("asks", "test -e data", Some("data")),
        ("misses", "test ! -e override", Some("override")),
        ("lists", "ls > /dev/null", Some("/stablehand/src")),
        ("detours", "mkdir new; cat new/../data", Some("data")),
        ("aliases", "ln -s $PWD/data /tmp/alias; cat /tmp/alias", Some("data")),
        ("moves", "mv movable $BUILD/moved", Some("movable")),
        ("strolls", "cat /proc/self/cwd/data", Some("data")),
        ("sneaks", "cat /proc/$$/cwd/data", Some("data")),
        ("climbs", "exec 3< .; cat /dev/fd/3/data", Some("data")),
        ("passes", "cat empty/../$0", None),
        ("clears", "! rmdir $BUILD/hollow", Some("$BUILD/hollow")),
        ("replaces", "mkdir $BUILD/new; ! mv -T $BUILD/new $BUILD/vacant", Some("$BUILD/vacant")),
        (
            "interprets",
            "echo \"#!$BUILD/echo\" > /tmp/s; chmod +x /tmp/s; /tmp/s",
            Some("$BUILD/echo"),
        ),
        ("escapes", "ln -s $PWD/declared /tmp/in; cat /tmp/in/out/.keep", Some("empty/.keep")),
        ("returns", "ln -s $PWD/declared /tmp/up; cat /tmp/up/../data", Some("data")),
        ("links", "ln -s $PWD/declared /tmp/only; cat /tmp/only/case", None),
        ("compiles", "cc -E -xc /dev/null", Some("it compiles as it runs")),
        ("inspects", "grep -q ELF $1", Some("$BUILD/true")),
        ("borrows", "cat $DATA/set", Some("/")),
        ("runs", "$1", None),
        ("resembles", "test ! -e /proc/self/cwd/fd/3", Some("fd/3")),
        ("counts", "ls -l /proc/$$/fd/", None),
        ("writes", "echo 1 > $BUILD/out; cat $BUILD/out; date > /tmp/now", None),
    ];
    let mut project = Project::cmake(
        "file(COPY /bin/true /bin/echo DESTINATION .)
        file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/hollow/in ${CMAKE_BINARY_DIR}/vacant/in)
        file(GLOB scripts RELATIVE ${src} *.sh)
        foreach(script ${scripts})
          add_test(NAME ${script} COMMAND sh -e ${script} ${CMAKE_BINARY_DIR}/true
                   ${CMAKE_BINARY_DIR}/hollow ${CMAKE_BINARY_DIR}/vacant
                   WORKING_DIRECTORY ${src})
        endforeach()",
    );
    project.tree.write("data", "");
    project.tree.write("movable", "");
    project.tree.write("empty/.keep", "");
    project.tree.write("declared/case", "");
    std::os::unix::fs::symlink("../empty", project.tree.path().join("declared/out")).unwrap();
    super::write_script(&project.at("granted/set"), "");
    project.host.read_only.push(project.at("granted"));
    project.suite = format!(
        "environment = {{ DATA = {:?} }}\ninputs = {{ '{{escapes,returns,links}}.sh' = ['declared'] }}",
        project.at("granted")
    );
    for (name, script, _) in cases {
        project.tree.write(&format!("{name}.sh"), script);
    }
    let result = project.build_and_test();
    for (name, _, gap) in cases {
        let test = outcome(&result, &format!("{name}.sh"));
        assert_eq!((&test.status, test.reusable), (&TestStatus::Passed, gap.is_none()), "{test:?}");
        let undeclared = test.undeclared.as_deref().unwrap_or_default();
        assert!(undeclared.starts_with(gap.unwrap_or_default()), "{test:?}");
    }
}

#[test]
fn only_cmake_is_trusted_with_io_uring() {
    let project = Project::cmake(
        "enable_language(C)
        foreach(name cmake other)
          add_executable(${name} ring.c)
          add_test(NAME ${name} COMMAND ${name})
        endforeach()",
    );
    project.tree.write("ring.c", "long syscall(long, ...); int main() { syscall(425, 0, 0); }");
    let built = project.build();
    let alone =
        TestSpec { tests: Selection::Named(vec!["cmake".into()]), ..project.test_spec(&built) };
    assert!(outcome(&project.test_as(alone), "cmake").reusable);
    // Nobody can tell what the other did to its files.
    let result = project.test(&built);
    assert!(!outcome(&result, "cmake").reusable);
    assert_eq!(outcome(&result, "other").undeclared.as_deref(), Some("it uses io_uring"));
}

#[test]
fn being_watched_does_not_fail_a_script_that_gets_signals() {
    let project = Project::cmake("add_test(NAME t COMMAND sh -e ${src}/t.sh)");
    let script =
        "for i in $(seq 300); do /bin/true & for j in 1 2 3 4 5 6; do test -e $0; done; done";
    project.tree.write("t.sh", script);
    assert_eq!(project.build_and_test().tests[0].status, TestStatus::Passed);
}

#[test]
fn failures_skips_and_tests_that_lean_on_others_are_never_reusable() {
    let project = Project::cmake(
        "add_test(NAME fails COMMAND false)
        add_test(NAME skips COMMAND true)
        add_test(NAME first COMMAND true)
        add_test(NAME second COMMAND true)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 0)
        set_tests_properties(second PROPERTIES DEPENDS first)",
    );
    let result = project.build_and_test();
    assert_eq!(result.tests.iter().filter(|test| !test.reusable).count(), 4);
}
