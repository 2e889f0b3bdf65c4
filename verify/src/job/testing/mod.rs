//! A test job: runs tests from a snapshot, on devices that have proved themselves.

mod ctest;
mod devices;
mod reports;

pub(crate) use reports::reported_statuses;

use std::time::Instant;

use super::disk::At;
use super::sandbox::{Invocation, Mount, Printed, Sandbox};
use super::snapshot::{Listing, Snapshot};
use super::{Fault, JobFolder, JobSpec, TestOutcome, TestResult, TestSpec, TestStatus};
use crate::gpu::{Device, Probe};
use crate::suite::{Ending, errors};

/// What compute-sanitizer exits with when it finds a fault in a test that otherwise passes.
const SANITIZER_STATUS: i32 = 86;

pub fn run(spec: &JobSpec, tests: &TestSpec, folder: &JobFolder) -> Result<TestResult, Fault> {
    let snapshot = Snapshot(tests.snapshot.clone());
    let manifest = snapshot.open(tests.tree)?;
    let _turn = (!spec.host.sandbox).then(|| snapshot.take_turn()).transpose().at(&snapshot.0)?;
    let sandbox = Sandbox::new(spec, snapshot.work(), manifest.surroundings)?;

    let started = Instant::now();
    let probe = Probe::new(&tests.probe);
    let devices = devices::acquire(&probe, tests.gpus as usize)?;
    let job = Job { spec, tests, folder, sandbox, devices };
    let ran = match (manifest.tests, &spec.suite.commands) {
        (Listing::CTest(how, entries), _) => ctest::run(&job, &how, &entries)?,
        (Listing::Names(names), Some(commands)) => reports::run(&job, commands, names)?,
        (Listing::Names(_), None) => {
            return Err(Fault::Refused("the snapshot was built for another suite".into()));
        }
    };
    // A skip counts too: a test that finds its device gone often skips itself.
    let is_doubtful = |test: &TestOutcome| test.log.is_some() && test.status != TestStatus::Passed;
    if ran.incomplete.is_some() || ran.outcomes.iter().any(is_doubtful) {
        devices::check(&probe, job.devices.iter().map(|device| device.uuid.as_str()))?;
    }
    Ok(TestResult {
        tree: tests.tree,
        tests: ran.outcomes,
        incomplete: ran.incomplete,
        devices: job.devices,
        gpu_seconds: started.elapsed().as_secs_f64() * f64::from(tests.gpus),
        command_seconds: ran.seconds,
    })
}

struct Job<'a> {
    spec: &'a JobSpec,
    tests: &'a TestSpec,
    folder: &'a JobFolder,
    sandbox: Sandbox<'a>,
    devices: Vec<Device>,
}

struct Ran {
    outcomes: Vec<TestOutcome>,
    incomplete: Option<String>,
    seconds: f64,
}

impl Job<'_> {
    /// The lane's sanitizer, if it found errors. It keeps a failing command's own status, so an
    /// old or expected failure would hide its findings if the status alone were read.
    fn objecting_sanitizer(&self, ending: &Ending, printed: &str) -> Option<&str> {
        let objects =
            || *ending == Ending::Exited(SANITIZER_STATUS) || errors::sanitizer_objects(printed);
        self.tests.sanitizer.as_deref().filter(|_| objects())
    }

    /// Gives a command the devices, and the snapshot as it was built.
    fn equip(&self, mut step: Invocation, mount: Mount) -> Invocation {
        // A test that compiles has no cache.
        step.environment.insert("CCACHE_DISABLE".into(), "1".into());
        let gpus = self.devices.iter().map(|device| device.uuid.clone()).collect();
        Invocation { mount, gpus, ..step }
    }

    /// A line that repeats `step` from the root of a checkout that was built in `build`.
    fn shell_line(&self, step: &Invocation) -> String {
        let root = self.sandbox.root().to_string_lossy();
        let places = [(format!("{root}/src"), ""), (format!("{root}/build"), "/build")];
        let portable = |word: &str| {
            let word = places.iter().fold(word.to_owned(), |word, (seen, local)| {
                word.replace(seen, &format!("\0{local}"))
            });
            let quoted = word.split('\0').map(|part| match part {
                "" if word.contains('\0') => String::new(),
                _ => shlex::try_quote(part).unwrap_or_default().into_owned(),
            });
            quoted.collect::<Vec<_>>().join("\"$PWD\"")
        };
        let own = self.spec.suite.environment.keys();
        let own: Vec<_> = own
            .filter_map(|name| Some(format!("{name}={}", step.environment.get(name)?)))
            .collect();
        let words = own.iter().chain(&self.spec.launcher).chain(&step.words);
        let words: Vec<_> = words.map(|word| portable(word)).collect();
        format!("env -C {} {}", portable(&step.folder.to_string_lossy()), words.join(" "))
    }
}

fn sanitizer_options(tool: &str) -> Vec<String> {
    vec![
        format!("--tool={tool}"),
        format!("--error-exitcode={SANITIZER_STATUS}"),
        // A test may be behind a wrapper, and may have nothing to do with the device.
        "--target-processes=all".to_owned(),
        "--require-cuda-init=no".to_owned(),
    ]
}

/// `problem`, with how `command` ended and its first error.
fn explained(problem: &str, command: &str, ending: &Ending, printed: &Printed) -> String {
    let first = printed.failure(ending).errors.into_iter().next();
    let said = first.map(|line| format!("; it said: {line}")).unwrap_or_default();
    format!("{problem} ({command}: {ending}{said})")
}
