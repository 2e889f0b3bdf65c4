//! Small CMake projects, made of the things that trip up a gate which takes shortcuts.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::gate::rig::write_script;
use crate::support::WorkTree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    GeneratedHeader,
    ShadowingHeader,
    SharedLibrary,
    PostBuild,
    ExternalProject,
    Symlink,
    UndeclaredData,
    OutputFolder,
    Fixture,
    Order,
    Pollution,
    Submodule,
    Preset,
    Compiler,
    OldFailure,
    BuildStep,
}

use Part::*;

pub const PARTS: [Part; 16] = [
    GeneratedHeader,
    ShadowingHeader,
    SharedLibrary,
    PostBuild,
    ExternalProject,
    Symlink,
    UndeclaredData,
    OutputFolder,
    Fixture,
    Order,
    Pollution,
    Submodule,
    Preset,
    Compiler,
    OldFailure,
    BuildStep,
];

/// Each part has three states. The last is meant to break something, but the fresh clone judges.
pub type States = BTreeMap<Part, u8>;

pub struct Project {
    pub tree: WorkTree,
    library: WorkTree,
    /// The library's commit for each state.
    commits: Vec<String>,
}

/// Naming the compiler spares CMake its slow probes.
const HEAD: &str = r#"cmake_minimum_required(VERSION 3.22)
set(CMAKE_C_COMPILER kit-cc)
set(CMAKE_C_COMPILER_ID_RUN 1)
set(CMAKE_C_COMPILER_ID GNU)
set(CMAKE_C_COMPILER_FORCED 1)
project(p C)
enable_testing()
set(src ${CMAKE_SOURCE_DIR})
function(script name)
  add_test(NAME ${name} COMMAND sh ${src}/${name}.sh ${ARGN})
endfunction()
function(program name)
  add_executable(${name} ${name}.c)
  add_test(NAME ${name} COMMAND ${name})
endfunction()
add_test(NAME steady COMMAND true)
"#;

impl Project {
    pub fn new(has_submodule: bool) -> Self {
        let library = WorkTree::new();
        let states = (0..3).filter(|_| has_submodule);
        let commits =
            states.map(|it| library.commit("State", &[("state", &it.to_string())])).collect();
        Self { tree: WorkTree::new(), library, commits }
    }

    /// Makes the work tree, and the compiler in `kit`, what `states` says. Returns the commit.
    pub fn commit(&self, states: &States, kit: &Path, serial: usize) -> String {
        self.tree.git(&["rm", "-rqf", "--ignore-unmatch", "--", ".", ":!library", ":!.gitmodules"]);
        let compiler = states.get(&Compiler).unwrap_or(&0);
        write_script(&kit.join("bin/kit-cc"), "#!/bin/sh\nexec gcc @\"${0%/*}/../options\" \"$@\"");
        // Not seen by the preprocessor, so only the toolchain's digest can tell.
        fs::write(kit.join("options"), format!("-O0 -Wa,--defsym,KIT={compiler}")).unwrap();
        let lists: Vec<_> = states.iter().map(|(part, state)| self.write(*part, *state)).collect();
        let preset = if states.contains_key(&Preset) { "cmake.preset = 'ci'" } else { "" };
        let policy = format!(
            "[gate.defaults]\ngpu = 'none'\n[gate.rules]\naudit_share = 0\n[gate.suites.unit]\n{preset}"
        );
        self.tree.write(".github/stablehand.toml", policy);
        self.tree.write("CMakeLists.txt", format!("{HEAD}{}\n", lists.join("\n")));
        self.tree.commit("Change", &[("serial", &serial.to_string())])
    }

    /// Writes a part's files, and returns its lines of `CMakeLists.txt`.
    fn write(&self, part: Part, state: u8) -> &'static str {
        let write = |path, text: &str| self.tree.write(path, text.replace('@', &state.to_string()));
        match part {
            GeneratedHeader => {
                write("generate.sh", "echo '#define STATE @' > made.h");
                write("generated.c", "#include <made.h>\nint main() { return STATE == 2; }");
                "add_custom_command(OUTPUT made.h COMMAND sh ${src}/generate.sh)\nprogram(generated)
                target_sources(generated PRIVATE made.h)
                target_include_directories(generated PRIVATE ${CMAKE_BINARY_DIR})"
            }
            ShadowingHeader => {
                write(if state == 0 { "near/other.h" } else { "near/state.h" }, "#define STATE @");
                write("far/state.h", "#define STATE 0");
                write("shadowed.c", "#include <state.h>\nint main() { return STATE == 2; }");
                "program(shadowed)\ntarget_include_directories(shadowed PRIVATE near far)"
            }
            SharedLibrary => {
                write("state.c", "int state(void) { return @; }");
                write("linked.c", "int state(void); int main() { return state() == 2; }");
                "add_library(state SHARED state.c)\nprogram(linked)\ntarget_link_libraries(linked state)"
            }
            Compiler => {
                let kit = r#"__asm__(".pushsection .data; kit: .long KIT; .popsection");"#;
                write(
                    "compiled.c",
                    &format!("{kit} extern int kit; int main() {{ return kit == 2; }}"),
                );
                "program(compiled)"
            }
            PostBuild => {
                write("copied.in", "@");
                write("copied.sh", "! grep -qs 2 $1");
                "add_custom_target(copy ALL)\nscript(copied ${CMAKE_BINARY_DIR}/copied)
                add_custom_command(TARGET copy POST_BUILD COMMAND cp ${src}/copied.in copied)"
            }
            ExternalProject => {
                write("inner/state", "@");
                write("external.sh", "! grep -qs 2 $1");
                "include(ExternalProject)\nscript(external ${CMAKE_BINARY_DIR}/inner/state)
                ExternalProject_Add(inner SOURCE_DIR ${src}/inner BINARY_DIR inner
                  CONFIGURE_COMMAND true BUILD_COMMAND cp <SOURCE_DIR>/state . INSTALL_COMMAND true)"
            }
            Symlink => {
                (0..3).for_each(|it| self.tree.write(&format!("targets/{it}"), it.to_string()));
                symlink(format!("targets/{state}"), self.tree.path().join("link")).unwrap();
                write("follows.sh", "! grep -qs 2 $1");
                "script(follows ${src}/link)"
            }
            Submodule => {
                self.check_out_library(state);
                write("borrows.sh", "grep -qs '[01]' $1");
                "script(borrows ${src}/library/state)"
            }
            Preset => {
                write("CMakePresets.json", r#"{"version": 4, "include": ["more.json"]}"#);
                write(
                    "more.json",
                    r#"{"version": 4, "configurePresets": [{"name": "ci", "binaryDir": "out"}],
                    "buildPresets": [{"name": "ci", "configurePreset": "ci"}],
                    "testPresets": [{"name": "ci", "configurePreset": "ci", "environment": {"STATE": "@"}}]}"#,
                );
                write("preset.sh", "[ $STATE != 2 ]");
                "script(preset)"
            }
            _ => self.write_scripts(part, state),
        }
    }

    /// The parts that are only about how tests, or a step of the build, behave.
    fn write_scripts(&self, part: Part, state: u8) -> &'static str {
        let write = |path, text: &str| self.tree.write(path, text.replace('@', &state.to_string()));
        let by_state = |path, texts: [&str; 3]| write(path, texts[usize::from(state)]);
        match part {
            UndeclaredData => {
                write("data/state", "@");
                write("reads.sh", "! grep -qs 2 ${0%/*}/data/state");
                "script(reads)"
            }
            OutputFolder => {
                write(["results/keep", "results/other", "elsewhere/keep"][usize::from(state)], "");
                write("writes.sh", "touch ${0%/*}/results/new 2>/dev/null");
                "script(writes)"
            }
            Fixture => {
                write("sets_up.sh", "echo @ > fixture");
                write("uses.sh", "grep -qs '[01]' fixture");
                "script(uses)\nscript(sets_up)\nset_property(TEST uses PROPERTY FIXTURES_REQUIRED f)
                set_property(TEST sets_up PROPERTY FIXTURES_SETUP f)"
            }
            Order => {
                by_state("first.sh", ["echo > $TMPDIR/note", "echo 1 > $TMPDIR/note", "true"]);
                write("second.sh", "test -e $TMPDIR/note");
                "script(first)\nscript(second)"
            }
            Pollution => {
                by_state("pollutes.sh", ["true", "echo > harmless", "echo > lock"]);
                write("locks.sh", "(set -C; echo > lock) 2>/dev/null || exit 1; rm lock");
                "script(pollutes)\nscript(locks)"
            }
            OldFailure => {
                write("old.sh", "echo \"took $(date +%N) ns, 1@ failed\"; exit 1");
                "script(old)"
            }
            _ => {
                by_state("step.sh", ["true", "echo fine", "echo 'error: no'; exit 1"]);
                "add_custom_target(step ALL COMMAND sh ${src}/step.sh)"
            }
        }
    }

    fn check_out_library(&self, state: u8) {
        if !self.tree.path().join("library").exists() {
            let from = self.library.path().to_str().unwrap();
            self.tree.git(&[
                "-c",
                "protocol.file.allow=always",
                "submodule",
                "add",
                "-q",
                from,
                "library",
            ]);
        }
        self.tree.git(&["-C", "library", "checkout", "-q", &self.commits[usize::from(state)]]);
    }
}
