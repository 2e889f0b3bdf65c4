//! Runs a build's tests with the real `ctest`, in one sandbox.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Job, Ran, sanitizer_options};
use crate::job::disk::{self, At};
use crate::job::folder::{open_plain, read_plain};
use crate::job::reuse::{Footprint, View};
use crate::job::sandbox::{Invocation, Log, Printed, Traces};
use crate::job::snapshot::{CTest, Entry};
use crate::job::{Fault, LogName, Selection, TestOutcome, TestStatus};
use crate::suite::ctest::{Console, Judgement, Record, Test, read_report};
use crate::suite::{Ending, Failure, errors};

/// CTest enters even a disabled test's folder, which another test may have removed.
const LEFT_OUT: &str = "DISABLED ON WORKING_DIRECTORY /";

pub fn run(job: &Job, ctest: &CTest, entries: &[Entry]) -> Result<Ran, Fault> {
    let (reported, started) = (select(entries, &job.tests.tests), Instant::now());
    let groups: HashSet<_> = reported.iter().filter_map(|&place| entries[place].group).collect();
    let (chosen, left_out): (Vec<_>, Vec<_>) =
        entries.iter().enumerate().partition(|(place, entry)| {
            reported.contains(place) || entry.group.is_some_and(|group| groups.contains(&group))
        });
    let left_out = left_out.iter().map(|(_, entry)| {
        format!(
            "set_tests_properties([======[{}]======] PROPERTIES {LEFT_OUT})\n",
            entry.test.written
        )
    });
    job.sandbox.give(CTest::EPILOGUE, &String::from_iter(left_out))?;

    let (spec, work) = (job.spec, job.sandbox.work());
    let view = View::new(work, &ctest.build_folder, &spec.host, spec.suite.image.is_some());
    let run = Run { job, ctest, entries, chosen, view };
    let (mut ran, mut traces) = run.once((!spec.host.sandbox).then_some("there is no sandbox"))?;
    if let Some(reason) = run.why_void(&ran.outcomes, &traces) {
        job.sandbox.forget_temporary_files()?;
        (ran, traces) = run.once(Some(reason))?;
    }
    run.account(&mut ran.outcomes, &traces);

    let outcomes = run.chosen.iter().zip(ran.outcomes);
    let outcomes = outcomes.filter(|((place, _), _)| reported.contains(place)).map(|it| it.1);
    let known: HashSet<_> = entries.iter().map(|entry| &entry.test.name).collect();
    let unknown = job.tests.tests.names().iter().filter(|name| !known.contains(name));
    let unknown = unknown.map(|name| TestOutcome::not_run(name, "the build has no such test"));
    let outcomes = outcomes.chain(unknown).collect();
    Ok(Ran { outcomes, seconds: started.elapsed().as_secs_f64(), ..ran })
}

fn select(entries: &[Entry], selection: &Selection) -> HashSet<usize> {
    let names: HashSet<_> = selection.names().iter().collect();
    let is_selected =
        |entry: &Entry| *selection == Selection::All || names.contains(&entry.test.name);
    (0..entries.len()).filter(|&place| is_selected(&entries[place])).collect()
}

fn timed_out(outcome: &TestOutcome) -> bool {
    matches!(&outcome.status, TestStatus::Failed(failure) if failure.ending.starts_with("timed out"))
}

struct Run<'a> {
    job: &'a Job<'a>,
    ctest: &'a CTest,
    entries: &'a [Entry],
    /// With their places in the list.
    chosen: Vec<(usize, &'a Entry)>,
    view: View,
}

impl Run<'_> {
    /// Whether the watch or the overlay may have changed a result.
    fn why_void(&self, outcomes: &[TestOutcome], traces: &Traces) -> Option<&'static str> {
        self.chosen.iter().zip(outcomes).find_map(|((_, entry), outcome)| {
            let trace = traces.of(&entry.test.command)?;
            if trace.was_disturbed && outcome.status != TestStatus::Passed && !timed_out(outcome) {
                return Some("a test's signals keep it from being watched");
            }
            self.view.overlay_hazard(trace)
        })
    }

    /// Watches, unless given a reason not to. The outcomes are those of `chosen`, in its order.
    fn once(&self, unwatched: Option<&'static str>) -> Result<(Ran, Traces), Fault> {
        let Job { sandbox, folder, .. } = self.job;
        let mount = match unwatched {
            None => sandbox.overlay("tests")?,
            Some(_) => sandbox.copy("tests-unwatched")?,
        };
        let step = self.job.equip(self.step()?, mount);
        let results = step.mount.written();
        // A build that ran tests itself left its own report, and an order to run them in.
        for earlier in ["Testing/TAG", "Testing/Temporary/CTestCostData.txt"] {
            let path = disk::beneath(&results, &self.ctest.build_folder.join(earlier));
            path.and_then(|path| disk::remove(&path)).at(&results)?;
        }
        let log = Log::create(folder.log_path(&LogName::ctest()), Log::BUILD_CAP)?;
        let commands: Vec<_> = self.entries.iter().map(|it| it.test.command.as_slice()).collect();
        let (ending, traces) = match unwatched {
            None => sandbox.run_watched(&step, &commands, &log)?,
            Some(reason) => (sandbox.run(&step, &log, None)?, Traces::blind(reason)),
        };
        if let Ending::NeverStarted(reason) = ending {
            return Err(Fault::Machine(format!("{reason}; install it, or add it to `fleet.path`")));
        }
        Ok((self.collect(&results, &ending, &log.printed(sandbox.root())?)?, traces))
    }

    fn step(&self) -> Result<Invocation, Fault> {
        let suite = &self.job.spec.suite;
        let mut words = [self.ctest.words.clone(), self.ctest.options.clone()].concat();
        words.extend(self.mode()?);
        if self.ctest.start_folder != self.ctest.build_folder {
            // With -T, CTest takes no folder from the preset.
            let folder = self.job.sandbox.root().join(&self.ctest.build_folder);
            words.extend(["--test-dir".into(), folder.to_string_lossy().into_owned()]);
        }
        let own = format!(
            "--no-compress-output --test-output-size-passed {} --test-output-size-failed {}",
            Log::TEST_CAP / 8,
            Log::TEST_CAP,
        );
        words.extend(own.split(' ').map(String::from));
        if suite.tests_per_device.get() > 1 {
            words.extend(["-j".into(), suite.tests_per_device.to_string()]);
        }
        if self.ctest.timeout.is_none() {
            let seconds = suite.time_limits.test.as_secs_f64().ceil();
            words.extend(["--timeout".into(), seconds.to_string()]);
        }
        // CTest keeps the time. This is for when it hangs itself.
        let limits =
            self.chosen.iter().map(|(_, it)| self.limit(&it.test).max(suite.time_limits.test));
        let limit = limits.fold(suite.time_limits.configure, Duration::saturating_add);
        Ok(self.step_of(words, limit))
    }

    fn step_of(&self, words: Vec<String>, limit: Duration) -> Invocation {
        let folder = self.job.sandbox.root().join(&self.ctest.start_folder);
        Invocation { folder, ..self.job.sandbox.step(words, limit) }
    }

    fn mode(&self) -> Result<Vec<String>, Fault> {
        let Some(tool) = &self.job.tests.sanitizer else {
            return Ok(vec!["-T".into(), "Test".into()]);
        };
        let program = self.job.sandbox.find("compute-sanitizer").ok_or_else(|| {
            Fault::Machine("compute-sanitizer was not found; add it to `fleet.path`".into())
        })?;
        let settings = [
            format!("MemoryCheckCommand={program}"),
            "MemoryCheckType=CudaSanitizer".to_owned(),
            format!("MemoryCheckCommandOptions={}", sanitizer_options(tool).join(" ")),
        ];
        let settings = settings.into_iter().flat_map(|setting| ["--overwrite".into(), setting]);
        Ok(["-T".into(), "MemCheck".into()].into_iter().chain(settings).collect())
    }

    fn limit(&self, test: &Test) -> Duration {
        let own = test.timeout().or(self.ctest.timeout).map(Duration::try_from_secs_f64);
        own.and_then(Result::ok).unwrap_or(self.job.spec.suite.time_limits.test)
    }

    /// Believes CTest's report only as far as it agrees with the list and the exit status.
    fn collect(&self, results: &Path, ending: &Ending, printed: &Printed) -> Result<Ran, Fault> {
        let chosen: HashMap<_, _> = self.chosen.iter().map(|it| (&it.1.test.name, it)).collect();
        let (mut outcomes, mut strays) = (HashMap::new(), Vec::new());
        let read = self.read(results, |record| match chosen.get(&record.name) {
            Some((place, entry)) => {
                drop(outcomes.insert(*place, self.outcome(*place, entry, &record)))
            }
            None => match record.judgement(&Ending::SUCCESS) {
                Judgement::Failed(_) | Judgement::NotRun(_) => strays.push(record.name),
                Judgement::Passed | Judgement::Skipped(_) => {}
            },
        });
        let running: HashSet<_> = Console::read(&printed.text).running.into_values().collect();
        let outcomes = self.chosen.iter().map(|(place, entry)| {
            outcomes.remove(place).unwrap_or_else(|| {
                let mut outcome =
                    TestOutcome::not_run(&entry.test.name, "CTest has no result for it");
                if ending.was_cut_short() && running.contains(&entry.test.name) {
                    outcome.status = TestStatus::Failed(errors::of_test("", ending));
                    outcome.log = Some(LogName::ctest());
                }
                Ok(outcome)
            })
        });
        let outcomes = outcomes.collect::<Result<Vec<_>, _>>()?;

        let is_red =
            |it: &TestOutcome| matches!(it.status, TestStatus::Failed(_) | TestStatus::NotRun(_));
        // A hook that fails after the tests has the same status as a test that does.
        let has_hook_failed = printed.text.contains("Problem executing p");
        let problem = match (ending, read, strays.first()) {
            (Ending::Exited(_), _, _) if has_hook_failed => {
                Some("a command of CTestCustom failed".into())
            }
            (Ending::Exited(_), Err(error), _) => Some(format!("CTest left no report: {error}")),
            (Ending::Exited(_), _, Some(name)) => {
                Some(format!("{} failed, and is not in the list of tests", errors::clip(name)))
            }
            (&Ending::SUCCESS, _, _) => None,
            (Ending::Exited(_), _, _) if outcomes.iter().any(is_red) => None,
            _ => Some("the tests did not run to a good end".to_owned()),
        };
        let incomplete =
            problem.map(|problem| super::explained(&problem, "ctest", ending, printed));
        Ok(Ran { outcomes, incomplete, seconds: 0.0 })
    }

    fn read(&self, results: &Path, visit: impl FnMut(Record)) -> io::Result<()> {
        let testing = self.ctest.build_folder.join("Testing");
        let tag = read_plain(&disk::beneath(results, &testing.join("TAG"))?, 1 << 10)?;
        let tag = String::from_utf8_lossy(&tag);
        let name = if self.job.tests.sanitizer.is_some() {
            "DynamicAnalysis-Test.xml"
        } else {
            "Test.xml"
        };
        let path = testing.join(tag.lines().next().unwrap_or_default()).join(name);
        let report = open_plain(&disk::beneath(results, &path)?)?;
        read_report(BufReader::new(report), visit).map_err(io::Error::other)
    }

    fn outcome(&self, place: usize, entry: &Entry, record: &Record) -> Result<TestOutcome, Fault> {
        let mut outcome = TestOutcome::not_run(&record.name, "it was not built");
        outcome.command = self.shell_line(&entry.test);
        let ending = record.ending(self.limit(&entry.test));
        let judgement = match self.job.objecting_sanitizer(&ending, &record.output) {
            Some(tool) => Judgement::Failed(format!("{tool} found errors")),
            None => record.judgement(&ending),
        };
        outcome.status = match judgement {
            Judgement::NotRun(_) if !entry.built => outcome.status,
            Judgement::NotRun(reason) => TestStatus::NotRun(reason),
            Judgement::Skipped(reason) => TestStatus::Skipped(reason),
            Judgement::Passed => TestStatus::Passed,
            Judgement::Failed(how) => {
                let printed =
                    Printed::new(record.output.clone(), record.is_whole(), self.job.sandbox.root());
                TestStatus::Failed(Failure { ending: how, ..printed.failure(&ending) })
            }
        };
        if !entry.test.is_disabled() && !matches!(outcome.status, TestStatus::NotRun(_)) {
            let (name, folder) = (LogName::test(place), self.job.folder);
            fs::write(folder.log_path(&name), &record.output).at(folder.path())?;
            (outcome.seconds, outcome.log) = (record.seconds(), Some(name));
        }
        Ok(outcome)
    }

    fn shell_line(&self, test: &Test) -> String {
        let escaped = test.written.chars().flat_map(|character| {
            r"\^$.[]|()?*+".contains(character).then_some('\\').into_iter().chain([character])
        });
        let mut words = self.ctest.words.clone();
        words.extend([
            "--output-on-failure".into(),
            "-R".into(),
            format!("^{}$", String::from_iter(escaped)),
        ]);
        if let Some(tool) = &self.job.tests.sanitizer {
            words = [vec!["compute-sanitizer".into()], sanitizer_options(tool), words].concat();
        }
        self.job.shell_line(&self.step_of(words, Duration::ZERO))
    }

    /// Says of each test what it touched, and whether its pass can stand for another build's.
    fn account(&self, outcomes: &mut [TestOutcome], traces: &Traces) {
        let (spec, view) = (self.job.spec, &self.view);
        let is_parallel = self.ctest.is_parallel || spec.suite.tests_per_device.get() > 1;
        let unstarted = Default::default();
        for ((_, Entry { test, inputs, .. }), outcome) in self.chosen.iter().zip(&mut *outcomes) {
            // Another test may be what makes a missing program.
            let never_ran =
                outcome.log.is_none() && (test.is_disabled() || !test.command.is_empty());
            let trace = traces.of(&test.command).or(never_ran.then_some(&unstarted));
            let trace = trace.filter(|_| traces.blind.is_none());
            outcome.footprint =
                trace.and_then(|trace| Footprint::of(test, trace, view, is_parallel));
            // The sanitizer is no part of the key.
            let has_passed =
                outcome.status == TestStatus::Passed && self.job.tests.sanitizer.is_none();
            if let Some(inputs) = inputs.as_ref().filter(|_| has_passed) {
                let unseen = || Some(traces.blind.unwrap_or("it was not seen to start").to_owned());
                let gap = trace.map_or_else(unseen, |trace| inputs.first_gap(view, trace));
                outcome.undeclared = gap.map(|gap| errors::clip(&gap));
                outcome.reusable = outcome.undeclared.is_none() && outcome.footprint.is_some();
            }
        }
        let footprints: Vec<_> = outcomes.iter().map(|it| it.footprint.as_ref()).collect();
        for (group, outcome) in Footprint::groups(&footprints).into_iter().zip(outcomes) {
            if group.is_some() && std::mem::take(&mut outcome.reusable) {
                outcome.undeclared = Some("it may share files with another test".into());
            }
        }
    }
}
