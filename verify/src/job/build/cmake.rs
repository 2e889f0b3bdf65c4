//! Builds a CMake project in a warm folder so that it ends as a cold build would.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::checkout::Changes;
use super::runner::{Runner, Stop, failure};
use super::warm::Warm;
use crate::job::disk::{self, At};
use crate::job::folder::read_plain;
use crate::job::{Failure, Fault};
use crate::suite::ctest::{self, Test};
use crate::suite::ninja::{self, Graph};
use crate::suite::{CMake, Ending};

pub struct Built {
    pub failure: Option<Failure>,
    pub tests: Vec<Test>,
    /// What the build should have made and could not, as commands would see it.
    pub lacking: HashSet<PathBuf>,
}

/// `changes` is `None` when the folder is new, or its last build was cut short.
pub fn build(
    runner: &mut Runner,
    cmake: &CMake,
    warm: &Warm,
    changes: Option<&Changes>,
) -> Result<Built, Stop> {
    let folder =
        Folder { path: warm.work().join("build"), seen: runner.sandbox.root().join("build") };
    if changes.is_none_or(alter_the_configuration) {
        folder.forget_configuration()?;
    }
    // Configuring may read any file, and tells Ninja of only some.
    if changes.is_none_or(|changes| changes.removed || !changes.written.is_empty()) {
        runner.configure(&configure_command(cmake))?;
    }

    let targets = if cmake.targets.is_empty() { &["all".to_owned()][..] } else { &cmake.targets };
    let ninja = |options: &[&str]| {
        [words(&["ninja", "-C", "$BUILD"]), words(options), targets.to_vec()].concat()
    };
    let ending = runner.build(&ninja(&["-k", "0", "--"]))?;
    if !matches!(ending, Ending::Exited(_)) {
        runner.insist(&ending)?;
    }
    warm.mark_settled()?;
    let graph = runner.ask(&ninja(&["-t", "graph", "build.ninja"]))?;
    let graph = Graph::parse(&graph);
    let printed = runner.printed()?;
    let failed = if ending == Ending::SUCCESS { Vec::new() } else { graph.failed(&printed.text) };
    // Unless we know all that failed, we cannot know what is stale.
    if failed.is_empty() || !printed.is_whole || printed.text.contains("\nninja: error:") {
        runner.insist(&ending)?;
    }
    let log = folder.ninja_log();
    let spoiled = graph.spoiled_by(&failed);
    let mut stale = graph.stale(&ninja::logged_outputs(&log), &spoiled);
    stale.extend(&spoiled);
    if !stale.is_empty() {
        folder.remove(&stale.iter().map(|file| folder.seen.join(file)).collect())?;
        // Or the log would go on claiming a name that configuring may write next.
        runner.ask(&words(&["ninja", "-C", "$BUILD", "-t", "recompact"]))?;
    }

    let tests = ctest::parse(runner.ask(&list_command(cmake))?.as_bytes()).map_err(|error| {
        Fault::Refused(format!("CTest's list of tests cannot be read: {error}"))
    })?;
    let failure = (!failed.is_empty()).then(|| failure(&printed, &failed, &ending));
    let lacking = spoiled.iter();
    Ok(Built { failure, tests, lacking: lacking.map(|file| folder.seen.join(file)).collect() })
}

/// The cache would keep an option's old default, and the folder a copy of a file that is gone.
fn alter_the_configuration(changes: &Changes) -> bool {
    let is_cmake = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("CMake") || name.contains(".cmake")
    };
    changes.removed || changes.written.iter().any(is_cmake)
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn configure_command(cmake: &CMake) -> Vec<String> {
    let source = cmake.source.as_ref().map_or("$SOURCE".into(), |inner| format!("$SOURCE/{inner}"));
    let mut command = words(&["cmake", "-S", &source, "-B", "$BUILD", "-G", "Ninja"]);
    command.extend(cmake.preset.iter().map(|preset| format!("--preset={preset}")));
    command.extend(cmake.options.iter().cloned());
    command
}

fn list_command(cmake: &CMake) -> Vec<String> {
    let mut command = words(&["ctest", "--test-dir", "$BUILD", "--show-only=json-v1"]);
    command.extend(cmake.filters());
    command
}

struct Folder {
    path: PathBuf,
    seen: PathBuf,
}

impl Folder {
    fn ninja_log(&self) -> String {
        let log = read_plain(&self.path.join(".ninja_log"), 1 << 30).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Removes all that configuring or a cancelled build left, except downloads. What Ninja saw
    /// built stays, and is built again if its command turns out to differ.
    fn forget_configuration(&self) -> Result<(), Fault> {
        let log = self.ninja_log();
        let logged = ninja::logged_outputs(&log).into_iter();
        let logged: HashMap<_, _> = logged.map(|(file, it)| (self.seen.join(file), it)).collect();
        let swept = disk::walk(&self.path, &mut |path, metadata| {
            let written = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            let entry = logged.get(&self.seen.join(path)).filter(|_| path != "CMakeCache.txt");
            let is_kept = [".ninja_log", ".ninja_deps", "_deps"].map(Path::new).contains(&path)
                || entry.is_some_and(|entry| written <= entry.written_by);
            if !is_kept && !metadata.is_dir() {
                disk::remove(&self.path.join(path))?;
            }
            Ok(!is_kept)
        });
        swept.at(&self.path)
    }

    /// The names come from the build, so they are looked for, never followed.
    fn remove(&self, stale: &HashSet<PathBuf>) -> Result<(), Fault> {
        let swept = disk::walk(&self.path, &mut |path, metadata| {
            if !metadata.is_dir() && stale.contains(&self.seen.join(path)) {
                disk::remove(&self.path.join(path))?;
            }
            Ok(true)
        });
        swept.at(&self.path)
    }
}
