//! Runs the gate, and plain `ctest` on the builds that the gate made.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use stablehand_verify::job::{JobSpec, LogName, Work};
use stablehand_verify::run::Records;
use stablehand_verify::suite::System;
use stablehand_verify::verdict::{JobKind, JobReport, JobState, LogRef, Report, Subject, Verdict};

pub struct Trial {
    pub program: PathBuf,
    pub repository: PathBuf,
    pub cache: PathBuf,
    /// Further options for `stablehand verify`.
    pub options: Vec<OsString>,
}

/// What a person would be told.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub failed: bool,
    pub failing_tests: BTreeSet<String>,
}

pub struct Gated {
    pub report: Report,
    pub seconds: f64,
}

#[derive(Default)]
pub struct Plain {
    pub answer: Answer,
    pub seconds: f64,
    pub gpu_seconds: f64,
}

impl Trial {
    pub fn gate(&self, revision: &str, options: &[&str]) -> Result<Gated> {
        let mut command = Command::new(&self.program);
        command.args(["verify", "--json", "--full", "--rev", revision]).args(options);
        command.arg("--repo").arg(&self.repository).arg("--cache").arg(&self.cache);
        let started = Instant::now();
        let output = command.args(&self.options).output()?;
        let seconds = started.elapsed().as_secs_f64();
        let report: Report = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        ensure!(report.verdict != Verdict::Incomplete, "{revision}: {:?}", report.reasons);
        Ok(Gated { report, seconds })
    }

    /// Runs all of `ctest` on each build of the head, one build after another.
    pub fn plain(&self, Gated { report, .. }: &Gated, parallel: usize) -> Result<Plain> {
        let is_head_build = |job: &&JobReport| {
            job.kind == JobKind::Build && !job.baseline && job.state != JobState::Faulted
        };
        let builds: Vec<_> = report.jobs.iter().filter(is_head_build).collect();
        ensure!(
            builds.len() == report.lanes.len(),
            "ctest needs a new build for each lane: start with an empty cache, and give each lane its own"
        );
        let mut plain = Plain::default();
        for build in builds {
            let log = LogRef { job: build.id.clone(), name: LogName::build() };
            let spec = Records::open(&self.cache)?.log_path(&log)?.with_file_name("spec.json");
            let spec: JobSpec = serde_json::from_slice(&std::fs::read(spec)?)?;
            let lane = report.lanes.iter().find(|lane| lane.name == build.lane);
            let gpus = lane.and_then(|lane| lane.gpu.as_ref()).map_or(0, |need| need.count);
            let (answer, seconds) = ctest(&spec, parallel)?;
            plain.answer.failed |= answer.failed || build.state == JobState::Failed;
            plain.answer.failing_tests.extend(answer.failing_tests);
            plain.seconds += seconds;
            plain.gpu_seconds += seconds * f64::from(gpus);
        }
        Ok(plain)
    }
}

impl Gated {
    /// Before anything is excused, since `ctest` excuses nothing.
    pub fn answer(&self) -> Answer {
        let failures = &self.report.failures;
        let tests = failures.iter().filter_map(|failure| match &failure.subject {
            Subject::Test(name) => Some(name.clone()),
            _ => None,
        });
        let failed = self.report.verdict == Verdict::Fail || !failures.is_empty();
        Answer { failed, failing_tests: tests.collect() }
    }
}

/// bubblewrap only shows a copy of the build at the path where it was made; it confines nothing.
fn ctest(spec: &JobSpec, parallel: usize) -> Result<(Answer, f64)> {
    let (Work::Build(build), Ok(System::CMake(cmake))) = (&spec.work, spec.suite.system()) else {
        anyhow::bail!("only CMake suites can be compared with ctest");
    };
    if !build.snapshot.exists() {
        return Ok((Answer { failed: true, ..Answer::default() }, 0.0));
    }
    let copy = tempfile::tempdir()?;
    let copied =
        Command::new("cp").arg("-a").arg(build.snapshot.join("work")).arg(copy.path()).status()?;
    ensure!(copied.success(), "{} could not be copied", build.snapshot.display());

    let mut command = Command::new("bwrap");
    for entry in std::fs::read_dir("/")? {
        let path = entry?.path();
        command.arg("--dev-bind-try").arg(&path).arg(&path);
    }
    command.arg("--bind").arg(copy.path().join("work")).arg("/stablehand");
    command.args(["ctest", "--test-dir", "/stablehand/build", "-j", &parallel.to_string()]);
    command.args(cmake.filters()).envs(&spec.suite.environment).stderr(Stdio::null());
    let started = Instant::now();
    let output = command.output()?;
    let seconds = started.elapsed().as_secs_f64();

    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(printed.contains("tests passed"), "ctest did not run the tests:\n{printed}");
    let failed = printed.split_once("The following tests FAILED:").map_or("", |(_, list)| list);
    let failed = failed.lines().filter(|line| !line.contains("(Not Run)"));
    let names = failed.filter_map(|line| Some(line.split_once(" - ")?.1.rsplit_once(" (")?.0));
    let failing_tests = names.map(str::to_owned).collect();
    Ok((Answer { failed: !output.status.success(), failing_tests }, seconds))
}

/// Runs git with an identity of its own, and returns its output.
pub fn git(repository: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.current_dir(repository).args([
        "-c",
        "user.name=Bench",
        "-c",
        "user.email=bench@example.test",
    ]);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.args(arguments).output()?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
