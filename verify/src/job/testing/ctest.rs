//! Runs the tests that CTest listed, each in a sandbox of its own.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::time::Instant;

use super::{Job, Ran};
use crate::job::disk::At;
use crate::job::reuse::View;
use crate::job::sandbox::{Access, Log, Sandbox, Step};
use crate::job::snapshot::Entry;
use crate::job::{Failure, Fault, LogName, Selection, TestOutcome, TestStatus};
use crate::suite::ctest::{Judgement, Test};
use crate::suite::schedule::{Next, Schedule};
use crate::suite::{Ending, Suite, errors};

/// A test's command as it is both keyed and run.
pub fn step_of(sandbox: &Sandbox, suite: &Suite, test: &Test) -> Step {
    let limit = test.properties.time_limit(suite.time_limits.test);
    let mut step = sandbox.step(test.command.clone(), limit);
    test.properties.apply_to(&mut step.environment);
    Step { folder: sandbox.root().join("build").join(&test.properties.working_directory), ..step }
}

pub fn run(job: &Job, entries: &[Entry]) -> Result<Ran, Fault> {
    let tests: Vec<_> = entries.iter().map(|entry| entry.test.clone()).collect();
    let (wanted, unknown) = select(&tests, &job.tests.tests);
    let mut schedule = Schedule::new(&tests, &wanted, job.spec.suite.tests_per_device.get());
    let wanted: HashSet<_> = wanted.into_iter().collect();
    let path = job.folder.progress_path();
    let mut progress = File::create(&path).at(&path)?;
    let mut outcomes: Vec<_> = unknown
        .into_iter()
        .map(|name| not_run(name, "the build has no such test".into()))
        .collect();

    let started = Instant::now();
    let (sender, finished) = mpsc::channel();
    std::thread::scope(|scope| {
        loop {
            let (place, outcome) = match schedule.next() {
                Next::Start(place) => {
                    let (sender, group) = (sender.clone(), schedule.group(place));
                    let run = move || attempt(job, &entries[place], place, group);
                    // A panic must come back too, or we would wait for this test for ever.
                    let run = AssertUnwindSafe(run);
                    scope.spawn(move || drop(sender.send((place, catch_unwind(run)))));
                    continue;
                }
                Next::SetupFailed { test, setup } => {
                    let reason = format!("its fixture's set-up, {}, failed", tests[setup].name);
                    (test, not_run(&tests[test].name, reason))
                }
                Next::Circular(test) => {
                    (test, not_run(&tests[test].name, "its dependencies form a cycle".into()))
                }
                Next::Wait => {
                    let (place, attempt) = finished.recv().expect("a sender is still here");
                    let Attempt { outcome, lacked_memory } =
                        attempt.unwrap_or_else(|panic| resume_unwind(panic))?;
                    if lacked_memory && schedule.retry_alone(place) {
                        continue;
                    }
                    (place, outcome)
                }
                Next::Done => return Ok(()),
            };
            let failed = matches!(outcome.status, TestStatus::Failed(_) | TestStatus::NotRun(_));
            schedule.finish(place, failed);
            if wanted.contains(&place) {
                let line = serde_json::to_string(&outcome).unwrap_or_default() + "\n";
                progress.write_all(line.as_bytes()).at(&path)?;
                outcomes.push(outcome);
            }
        }
    })?;
    Ok(Ran { outcomes, incomplete: None, seconds: started.elapsed().as_secs_f64() })
}

/// The places of the selected tests, and the names that have none.
fn select<'a>(tests: &[Test], selection: &'a Selection) -> (Vec<usize>, Vec<&'a str>) {
    let Selection::Named(names) = selection else {
        return ((0..tests.len()).collect(), Vec::new());
    };
    let places: HashMap<_, _> = tests.iter().map(|test| test.name.as_str()).zip(0..).collect();
    let names = names.iter().map(String::as_str);
    let unknown = names.clone().filter(|name| !places.contains_key(name));
    (names.filter_map(|name| places.get(name).copied()).collect(), unknown.collect())
}

struct Attempt {
    outcome: TestOutcome,
    lacked_memory: bool,
}

fn attempt(job: &Job, entry: &Entry, place: usize, group: Option<usize>) -> Result<Attempt, Fault> {
    let Entry { test, built, inputs } = entry;
    let mut step = job.equip(step_of(&job.sandbox, &job.spec.suite, test));
    let mut outcome = not_run(&test.name, "it was not built".into());
    outcome.command = job.shell_line(&step, &test.properties.environment);
    if test.properties.disabled {
        outcome.status = TestStatus::Skipped("it is disabled".into());
    }
    if test.properties.disabled || !built {
        return Ok(Attempt { outcome, lacked_memory: false });
    }
    if let Some(group) = group {
        step.mount =
            step.mount.shared_through(job.sandbox.scratch().join(format!("group-{group}")));
    }
    prepare_inside(&mut step, test, job);

    let name = LogName::test(place);
    // The sanitizer is no part of the key.
    let inputs = inputs.as_ref().filter(|_| job.tests.sanitizer.is_none());
    let started = Instant::now();
    let (ending, accesses, log) = execute(job, &step, &name, inputs.is_some())?;
    (outcome.seconds, outcome.log) = (started.elapsed().as_secs_f64(), Some(name));

    let printed = log.printed(job.sandbox.root())?;
    let judgement = match job.objecting_sanitizer(&ending, &printed.text) {
        Some(tool) => Judgement::Failed(format!("{tool} found errors")),
        None => test.properties.judge(&ending, printed.is_whole.then_some(&printed.text)),
    };
    let mut lacked_memory = false;
    outcome.status = match judgement {
        Judgement::Passed => TestStatus::Passed,
        Judgement::Skipped(reason) => TestStatus::Skipped(reason),
        Judgement::NotRun(reason) => TestStatus::NotRun(reason),
        Judgement::Failed(how) => {
            lacked_memory = errors::ran_out_of_memory(&printed.text, &ending);
            let failure = errors::of_test(&printed.relative(), &ending);
            let truncated = failure.truncated || !printed.is_whole;
            TestStatus::Failed(Failure { ending: how, truncated, ..failure })
        }
    };
    if let Some(inputs) = inputs.filter(|_| outcome.status == TestStatus::Passed) {
        let view = View::new(job.snapshot.work(), &job.spec.host);
        outcome.undeclared = inputs.first_gap(&view, &accesses).map(|gap| errors::clip(&gap));
        outcome.reusable = outcome.undeclared.is_none();
    }
    Ok(Attempt { outcome, lacked_memory })
}

/// If watching may have changed how the test went, that run is dropped, passed or failed.
fn execute(
    job: &Job,
    step: &Step,
    name: &LogName,
    watch: bool,
) -> Result<(Ending, Vec<Access>, Log), Fault> {
    let new_log = || Log::create(job.folder.log_path(name), Log::TEST_CAP);
    if watch {
        let log = new_log()?;
        let (ending, accesses) = job.sandbox.run_watched(step, &log)?;
        if ending.was_cut_short() || !accesses.contains(&Access::INTERRUPTED) {
            return Ok((ending, accesses, log));
        }
    }
    let log = new_log()?;
    Ok((
        job.sandbox.run(step, &log, None)?,
        Vec::from_iter(watch.then_some(Access::INTERRUPTED)),
        log,
    ))
}

/// CTest makes a test's folder if it is missing, and does not start a test that lacks one of its
/// `REQUIRED_FILES`. An earlier test may have made either, so only the sandbox can tell.
fn prepare_inside(step: &mut Step, test: &Test, job: &Job) {
    const SCRIPT: &str = r#"refuse() { echo "bwrap: $1 is missing" >&2; exit 1; }
mkdir -p "$1" && cd "$1" || refuse "$1"
while shift && [ "$1" != -- ]; do [ -e "$1" ] || refuse "$1"; done
shift && exec "$@""#;
    let folder = step.folder.strip_prefix(job.sandbox.root());
    let exists = folder.is_ok_and(|inner| job.snapshot.work().join(inner).is_dir());
    if !exists || !test.properties.required_files.is_empty() {
        let folder = std::mem::replace(&mut step.folder, job.sandbox.root().join("build"));
        let start = ["sh", "-c", SCRIPT, "sh", &folder.to_string_lossy()].map(String::from);
        let files = test.properties.required_files.iter().cloned();
        step.words.splice(..0, start.into_iter().chain(files).chain(["--".into()]));
    }
}

pub fn not_run(name: &str, reason: String) -> TestOutcome {
    TestOutcome {
        name: name.to_owned(),
        status: TestStatus::NotRun(reason),
        seconds: 0.0,
        reusable: false,
        undeclared: None,
        command: String::new(),
        log: None,
    }
}
