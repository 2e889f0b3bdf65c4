//! Runs a batch of one build's tests, and keeps what it teaches about them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Result;
use super::replay::{Build, LaneRun, Step, or_gap};
use super::select::{self, Candidate, Prospect, Sharding};
use crate::job::{ListedTest, Selection, TestOutcome, TestResult, TestStatus};
use crate::triage::{Observation, Seen};
use crate::verdict::{Hardware, JobId, LogRef};

#[derive(Default)]
pub(super) struct Batch {
    pub tests: BTreeMap<String, Observation>,
    pub gaps: Vec<String>,
    pub undeclared: BTreeMap<String, String>,
    pub hardware: BTreeSet<Hardware>,
    /// Each test's part of its job's GPU time.
    pub gpu_seconds: HashMap<String, f64>,
}

impl Batch {
    fn add(&mut self, job: &JobId, asked: &Selection, result: TestResult) {
        self.gaps.extend(result.incomplete);
        self.hardware.extend(result.devices.iter().map(Hardware::from));
        let seconds: f64 = result.tests.iter().map(|test| test.seconds + f64::EPSILON).sum();
        for TestOutcome { name, status, seconds: own, command, log, undeclared, .. } in result.tests
        {
            self.undeclared.extend(undeclared.map(|input| (name.clone(), input)));
            let share = (own + f64::EPSILON) / seconds;
            *self.gpu_seconds.entry(name.clone()).or_default() += result.gpu_seconds * share;
            // Of two results under one name, the worse counts.
            let seen = Seen::from(status);
            if self.tests.get(&name).is_none_or(|other| severity(&other.seen) < severity(&seen)) {
                let log = log.map(|name| LogRef { job: job.clone(), name });
                self.tests.insert(name, Observation { log, command: Some(command), ..seen.into() });
            }
        }
        if let Selection::Named(names) = asked {
            self.expect(names);
        }
    }

    pub fn expect<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        if let Some(name) = names.into_iter().find(|name| !self.tests.contains_key(*name)) {
            self.gaps.push(format!("{name} should have run, and has no result"));
        }
    }

    pub fn failed(&self) -> impl Iterator<Item = &String> {
        let failed = self.tests.iter().filter(|(_, test)| matches!(test.seen, Seen::Failed(_)));
        failed.map(|(name, _)| name)
    }
}

fn severity(seen: &Seen) -> u8 {
    match seen {
        Seen::Passed => 0,
        Seen::Skipped(_) => 1,
        Seen::NotRun(_) => 2,
        Seen::Intermittent(_) | Seen::Failed(_) => 3,
    }
}

impl LaneRun<'_> {
    /// Whether a job can run some of the tests. A suite of commands runs them all or none.
    pub fn divisible<'b>(&self, build: &'b Build) -> Option<&'b [ListedTest]> {
        build.result.tests.as_deref().filter(|_| self.lane.suite.commands.is_none())
    }

    pub fn sharding(&self) -> Sharding {
        // Only this machine's devices are known to be ours.
        let own = self.offer.as_ref().ok().filter(|offer| offer.hardware.is_some());
        Sharding {
            shard_time: self.run.spec.plan.rules.shard_time,
            tests_at_once: self.lane.suite.tests_per_device.get(),
            width: own.map_or(1, |offer| offer.runners.len() / offer.runners_per_job.max(1)),
        }
    }

    pub fn run_named(&self, step: &str, build: &Build, names: &BTreeSet<String>) -> Step<Batch> {
        if names.is_empty() {
            return Ok(Batch::default());
        }
        let Some(listed) = self.divisible(build) else {
            let mut batch = self.run_whole(step, build)?;
            batch.tests.retain(|name, _| names.contains(name));
            batch.expect(names);
            return Ok(batch);
        };
        let shards = self.decide(step, || {
            let seconds = self.run.history.habits(&self.key)?.seconds;
            let tests = listed.iter().filter(|test| names.contains(&test.name)).map(|test| {
                let seconds = seconds.get(&test.name).copied();
                Candidate { test, prospect: Prospect::Unknown, seconds }
            });
            Ok(select::shard(tests.collect(), self.sharding()))
        })?;
        self.run_shards(step, build, shards)
    }

    pub fn run_shards(&self, step: &str, build: &Build, shards: Vec<Vec<String>>) -> Step<Batch> {
        self.run_jobs(step, build, shards.into_iter().map(Selection::Named).collect())
    }

    pub fn run_whole(&self, step: &str, build: &Build) -> Step<Batch> {
        let mut batch = self.run_jobs(step, build, vec![Selection::All])?;
        if batch.gaps.is_empty() {
            let listed = build.result.tests.iter().flatten();
            batch.expect(listed.map(|test| &test.name));
        }
        Ok(batch)
    }

    fn run_jobs(&self, step: &str, build: &Build, jobs: Vec<Selection>) -> Step<Batch> {
        // Every job is asked for before any is waited for.
        let ask = |(index, tests)| {
            let step = format!("{step} {index}");
            let (job, result) = self.test(&step, build, tests)?;
            self.decide(&format!("{step} learned"), || self.learn(build, &result))?;
            Ok((job, result))
        };
        let answers: Vec<_> = jobs.iter().enumerate().map(ask).collect();
        let mut batch = Batch::default();
        for (tests, answer) in jobs.iter().zip(answers) {
            match or_gap(answer)? {
                Ok((job, result)) => batch.add(&job, tests, result),
                Err(gap) => batch.gaps.push(gap),
            }
        }
        Ok(batch)
    }

    /// Runs `names` once more. A retry that the fleet loses leaves the failure standing.
    pub fn retry(
        &self,
        step: &str,
        build: &Build,
        names: &BTreeSet<String>,
        tests: &mut BTreeMap<String, Observation>,
    ) -> Step<()> {
        // A suite that runs whole tries its other tests again too, and they may fail this time.
        let batch = if names.is_empty() || self.divisible(build).is_some() {
            self.run_named(step, build, names)?
        } else {
            self.run_whole(step, build)?
        };
        for (name, retry) in batch.tests {
            tests.entry(name).and_modify(|first| first.retried(retry));
        }
        Ok(())
    }

    /// Stores passes for reuse, and durations for sharding.
    fn learn(&self, build: &Build, result: &TestResult) -> Result<()> {
        let (history, now, lane) = (self.run.history, self.run.now, self.key_of(build.side));
        let hardware: BTreeSet<_> = result.devices.iter().map(Hardware::from).collect();
        let listed = build.result.tests.iter().flatten();
        let keys: HashMap<_, _> =
            listed.filter_map(|test| Some((test.name.as_str(), test.key.as_ref()?))).collect();
        for test in &result.tests {
            let Some((&name, &key)) = keys.get_key_value(test.name.as_str()) else { continue };
            match test.status {
                TestStatus::Passed if test.reusable && result.incomplete.is_none() => {
                    history.add_pass(&lane, (name, key), &hardware, now)?;
                }
                TestStatus::Passed | TestStatus::NotRun(_) => {}
                TestStatus::Failed(_) | TestStatus::Skipped(_) => {
                    history.spoil(&lane, (name, key), now)?;
                }
            }
        }
        if lane.owner.is_empty() {
            let mut habits = history.habits(&lane)?;
            let passed = result.tests.iter().filter(|test| test.status == TestStatus::Passed);
            habits.seconds.extend(passed.map(|test| (test.name.clone(), test.seconds)));
            habits.hardware = hardware;
            history.set_habits(&lane, &habits, now)?;
        }
        Ok(())
    }
}
