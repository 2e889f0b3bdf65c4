//! Runs a suite's own test command, and believes its JUnit reports only as far as they agree with
//! the list of tests and the exit status.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Instant;

use super::{Job, Ran, explained, sanitizer_options};
use crate::job::disk::{self, At};
use crate::job::folder::read_plain;
use crate::job::sandbox::{Extra, Log};
use crate::job::{Fault, LogName, Selection, TestOutcome, TestStatus};
use crate::suite::junit::{self, Case, Entry, Status};
use crate::suite::names::{Names, steady};
use crate::suite::{Commands, Ending, Failure, errors};

/// For all the reports of one job together.
const SIZE_LIMIT: u64 = 64 << 20;
const CASE_LIMIT: usize = 100_000;

pub fn run(job: &Job, commands: &Commands, listed: Option<Vec<String>>) -> Result<Ran, Fault> {
    let folder = job.sandbox.scratch().join("reports");
    fs::create_dir(&folder).at(&folder)?;
    let extra = Extra { variable: "REPORTS", folder: folder.clone(), is_writable: true };
    let limit = job.spec.suite.time_limits.test;
    let step = job.sandbox.written_step(commands.test.as_slice(), limit, Some(extra));
    let mut step = job.equip(step, job.sandbox.copy("tests")?);
    if let Some(tool) = &job.tests.sanitizer {
        step.words
            .splice(..0, [vec!["compute-sanitizer".into()], sanitizer_options(tool)].concat());
    }
    let log = Log::create(job.folder.log_path(&LogName::test(0)), Log::TEST_CAP)?;
    let started = Instant::now();
    let ending = job.sandbox.run(&step, &log, None)?;
    let seconds = started.elapsed().as_secs_f64();

    let (Reports { cases, origins, unstarted }, problem) = match read(&folder) {
        Ok(reports) => (reports, None),
        Err(problem) => (Reports::default(), Some(problem)),
    };
    let printed = log.printed(job.sandbox.root())?;
    let has_findings = job.objecting_sanitizer(&ending, &printed.text).is_some();
    let problem = problem.or_else(|| has_findings.then(|| "the sanitizer found errors".into()));
    let problem = problem.or_else(|| disagreement(&ending, &cases));
    let incomplete = problem.map(|it| explained(&it, "the test command", &ending, &printed));
    let find = finder(&cases);
    let incomplete = incomplete.or_else(|| {
        let known: HashSet<_> =
            listed.as_ref()?.iter().filter_map(|name| Some(&find(name)?.id)).collect();
        let stray = cases
            .values()
            .find(|case| case.status == Status::Failed && !known.contains(&case.id))?;
        Some(format!("{} failed, and is not in the list of tests", errors::clip(&stray.id)))
    });
    let names = match (&job.tests.tests, listed) {
        (Selection::Named(names), _) => names.clone(),
        (Selection::All, listed) => listed.unwrap_or_else(|| cases.keys().cloned().collect()),
    };
    let command = job.shell_line(&step).replace(&step.environment["REPORTS"], ".");
    let source = format!("{}/src/", job.sandbox.root().display());
    let unreported = unreported(printed.failure(&ending).errors, &cases, &source);
    let outcomes = names.iter().map(|name| {
        let absent = TestOutcome::not_run(name, "it is in no report");
        let Some(case) = find(name) else { return absent };
        if unstarted.contains(&case.id) {
            return TestOutcome::not_run(name, &errors::clip(case.message.trim()));
        }
        let context = format!("\n{}\n{unreported}", origins[&case.id]);
        let (status, log) = (status(case, &source, &ending, &context), Some(LogName::test(0)));
        TestOutcome { status, seconds: case.seconds, command: command.clone(), log, ..absent }
    });
    Ok(Ran { outcomes: outcomes.collect(), incomplete, seconds })
}

/// By id. Cases that share one are numbered by report and place.
#[derive(Default)]
struct Reports {
    cases: BTreeMap<String, Case>,
    /// The report and suite of each.
    origins: HashMap<String, String>,
    unstarted: HashSet<String>,
}

fn read(folder: &Path) -> Result<Reports, String> {
    let mut reports = Vec::new();
    let listed = disk::walk(folder, &mut |path, metadata| {
        if !metadata.is_dir() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xml")) {
            reports.push((path.to_owned(), metadata.len()));
        }
        Ok(true)
    });
    listed.map_err(|error| format!("$REPORTS cannot be read: {error}"))?;
    if reports.iter().map(|(_, size)| size).sum::<u64>() > SIZE_LIMIT {
        return Err(format!("the reports are larger than the limit of {} MiB", SIZE_LIMIT >> 20));
    }
    reports.sort();
    if reports.is_empty() {
        return Err("there is no JUnit report, named *.xml, in $REPORTS".into());
    }
    gather(reports.iter().map(|(path, _)| {
        (&**path, read_plain(&folder.join(path), SIZE_LIMIT).map_err(|it| it.to_string()))
    }))
}

/// The same judgement of reports that were written elsewhere, by a command that printed `errors`.
pub(crate) fn reported_statuses(
    reports: &[(String, Vec<u8>)],
    errors: Vec<String>,
    ending: &Ending,
) -> Result<BTreeMap<String, TestStatus>, String> {
    let reports: BTreeMap<_, _> =
        reports.iter().enumerate().map(|(at, it)| ((&it.0, at), &it.1)).collect();
    let Reports { cases, origins, unstarted } =
        gather(reports.into_iter().map(|((path, _), report)| (Path::new(path), Ok(report))))?;
    let unreported = unreported(errors, &cases, "");
    let statuses = cases.iter().map(|(id, case)| {
        if unstarted.contains(id) {
            return (id.clone(), TestStatus::NotRun(errors::clip(case.message.trim())));
        }
        (id.clone(), status(case, "", ending, &format!("\n{}\n{unreported}", origins[id])))
    });
    Ok(statuses.collect())
}

fn gather<'a>(
    reports: impl Iterator<Item = (&'a Path, Result<impl AsRef<[u8]>, String>)>,
) -> Result<Reports, String> {
    let (mut cases, mut origins, mut names) = (BTreeMap::new(), HashMap::new(), Names::default());
    let mut unstarted = HashSet::new();
    for (path, report) in reports {
        let refusal = |reason: String| format!("the report {path:?} cannot be used: {reason}");
        let found = junit::parse_entries(report.map_err(refusal)?.as_ref())
            .map_err(|error| refusal(error.to_string()))?;
        for Entry { suite, mut case, could_not_start, .. } in found {
            (case.id, case.name) = (names.next(&case.id), steady(&case.name));
            origins.insert(case.id.clone(), format!("in {}, suite {suite:?}", path.display()));
            if could_not_start && case.status == Status::Skipped {
                unstarted.insert(case.id.clone());
            }
            cases.insert(case.id.clone(), case);
        }
    }
    match cases.len() {
        0 => Err("the reports have no test cases".into()),
        1..=CASE_LIMIT => Ok(Reports { cases, origins, unstarted }),
        _ => Err(format!("the reports have more than the limit of {CASE_LIMIT} cases")),
    }
}

fn disagreement(ending: &Ending, cases: &BTreeMap<String, Case>) -> Option<String> {
    let has_failure = cases.values().any(|case| case.status == Status::Failed);
    match ending {
        &Ending::SUCCESS => None,
        Ending::Exited(_) if has_failure => None,
        Ending::Exited(_) => Some("the tests did not succeed, yet no report has a failure".into()),
        _ => Some("the tests did not run to their end".into()),
    }
}

/// Finds a case by its id, or by its bare name where only one case has it.
fn finder<'a>(cases: &'a BTreeMap<String, Case>) -> impl Fn(&str) -> Option<&'a Case> {
    let mut by_name = HashMap::new();
    for case in cases.values() {
        by_name.entry(case.name.as_str()).and_modify(|one| *one = None).or_insert(Some(case));
    }
    move |name| cases.get(name).or_else(|| *by_name.get(name)?)
}

/// The command's error lines that are in no failing case. An old failure must not hide them.
fn unreported(errors: Vec<String>, cases: &BTreeMap<String, Case>, source: &str) -> String {
    let failing = cases.values().filter(|case| case.status == Status::Failed);
    let texts: Vec<_> =
        failing.map(|case| (&case.name, case.message.replace(source, ""))).collect();
    let is_reported =
        |line: &String| texts.iter().any(|it| line.contains(it.0) || it.1.contains(line));
    errors.into_iter().filter(|line| !is_reported(line)).map(|line| line + "\n").collect()
}

/// `context` is what else must be the same for two failures to be.
fn status(case: &Case, source: &str, ending: &Ending, context: &str) -> TestStatus {
    let message = case.message.replace(source, "");
    let first = errors::clip(message.trim().lines().next().unwrap_or_default());
    match case.status {
        Status::Passed => TestStatus::Passed,
        Status::Skipped => TestStatus::Skipped(first),
        Status::Failed => {
            let mut failure = errors::of_test(&message, ending);
            failure.output = failure.output.map(|output| output + context);
            failure.errors.retain(|error| *error != first);
            failure.errors.splice(..0, Some(first).filter(|first| !first.is_empty()));
            let ending = format!("reported as failed ({ending})");
            TestStatus::Failed(Failure { ending, ..failure })
        }
    }
}
