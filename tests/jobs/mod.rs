//! Build and test jobs, run through `stablehand job` as every executor runs them.

mod building;
mod devices;
mod isolation;
mod limits;
mod planted_changes;
mod reports;
mod reuse;
mod running;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use stablehand_verify::job::{
    BuildResult, BuildSpec, Failure, Host, JobFolder, JobSpec, Outcome, Selection, Source,
    TestOutcome, TestResult, TestSpec, TestStatus, TreeId, Work,
};
use tempfile::TempDir;

use crate::support::{self, WorkTree};

/// A repository, and the folders that a fleet would keep for it.
struct Project {
    tree: WorkTree,
    fleet: TempDir,
    suite: String,
    host: Host,
    launcher: Vec<String>,
}

impl Project {
    fn new(suite: &str) -> Self {
        let (tree, fleet) = (WorkTree::new(), TempDir::new().unwrap());
        Self { tree, fleet, suite: suite.into(), host: Host::default(), launcher: Vec::new() }
    }

    /// A CMake project that needs no compiler, which makes it quick to configure.
    fn cmake(body: &str) -> Self {
        let project = Self::new("");
        project.set_lists(body);
        project
    }

    fn set_lists(&self, body: &str) {
        let head = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()";
        self.tree
            .write("CMakeLists.txt", format!("{head}\nset(src ${{CMAKE_SOURCE_DIR}})\n{body}"));
    }

    fn at(&self, name: &str) -> PathBuf {
        self.fleet.path().join(name)
    }

    /// For the files as they are now.
    fn build_spec(&self) -> BuildSpec {
        self.tree.git(&["add", "--all"]);
        let tree = TreeId(self.tree.git(&["write-tree"]).parse().unwrap());
        BuildSpec {
            source: Source { repository: self.tree.path().into(), tree },
            warm: self.at("warm"),
            throw_away: false,
            compiler_cache: self.at("cache"),
            snapshot: self.at(&tree.to_string()),
        }
    }

    fn test_spec(&self, built: &BuildResult) -> TestSpec {
        TestSpec {
            snapshot: self.at(&built.tree.to_string()),
            tree: built.tree,
            tests: Selection::All,
            gpus: 0,
            probe: support::binary(),
            sanitizer: None,
        }
    }

    fn prepare(&self, work: Work) -> (JobFolder, Command) {
        let folder = JobFolder::new(tempfile::tempdir_in(&self.fleet).unwrap().keep());
        let (suite, launcher) = (toml::from_str(&self.suite).unwrap(), self.launcher.clone());
        let spec = JobSpec { suite, launcher, host: self.host.clone(), work };
        let mut command = support::stablehand();
        command.arg("job").arg(folder.write_spec(&spec).unwrap());
        (folder, command)
    }

    #[track_caller]
    fn run(&self, work: Work) -> (JobFolder, Outcome) {
        let (folder, mut command) = self.prepare(work);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", support::stderr(&output));
        let outcome = folder.result().unwrap().unwrap().outcome;
        (folder, outcome)
    }

    #[track_caller]
    fn build_as(&self, spec: BuildSpec) -> BuildResult {
        match self.run(Work::Build(spec)).1 {
            Outcome::Built(result) => result,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn build(&self) -> BuildResult {
        self.build_as(self.build_spec())
    }

    #[track_caller]
    fn test_as(&self, spec: TestSpec) -> TestResult {
        match self.run(Work::Test(spec)).1 {
            Outcome::Tested(result) => result,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn test(&self, built: &BuildResult) -> TestResult {
        self.test_as(self.test_spec(built))
    }

    #[track_caller]
    fn build_and_test(&self) -> TestResult {
        self.test(&self.build())
    }
}

/// Each test with one word for how it went, in the order of their names.
fn summary(result: &TestResult) -> String {
    let word = |status: &TestStatus| match status {
        TestStatus::Passed => "passed",
        TestStatus::Failed(_) => "failed",
        TestStatus::Skipped(_) => "skipped",
        TestStatus::NotRun(_) => "unrun",
    };
    let sorted: BTreeMap<_, _> =
        result.tests.iter().map(|it| (&it.name, word(&it.status))).collect();
    sorted.iter().map(|(name, word)| format!("{name} {word}")).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn outcome<'a>(result: &'a TestResult, name: &str) -> &'a TestOutcome {
    result.tests.iter().find(|test| test.name == name).unwrap()
}

#[track_caller]
fn failure<'a>(result: &'a TestResult, name: &str) -> &'a Failure {
    match &outcome(result, name).status {
        TestStatus::Failed(failure) => failure,
        other => panic!("{name}: {other:?}"),
    }
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn write_script(path: &std::path::Path, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}
