//! Runs a batch of one build's tests, and keeps what it teaches about them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Result;
use super::batch::{Batch, Entangled};
use super::build::Build;
use super::replay::{Flow, LaneRun};
use super::select::{self, Candidate, Prospect, Sharding};
use crate::history::{Owner, Pass};
use crate::job::{ListedTest, Selection, TestResult, TestStatus};
use crate::suite::groups;
use crate::triage::Observation;
use crate::verdict::Hardware;

/// The build's tests, grouped also by what was seen to tie them.
pub(super) fn regrouped(listed: &[ListedTest], entangled: &Entangled) -> Vec<ListedTest> {
    let ties = listed.iter().map(|test| {
        let seen = entangled.get(&test.name).map(|group| ("seen", *group));
        test.group.map(|group| ("declared", group)).into_iter().chain(seen)
    });
    listed
        .iter()
        .zip(groups(ties))
        .map(|(test, group)| ListedTest { group, ..test.clone() })
        .collect()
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

    /// Runs `names`, each beside the tests that it is tied to.
    pub fn run_beside(
        &self,
        step: &str,
        build: &Build,
        names: &BTreeSet<String>,
        entangled: &Entangled,
    ) -> Flow<Batch> {
        if !names.is_empty() && self.divisible(build).is_none() {
            return self.run_whole(step, build);
        }
        let mut batch = Batch::default();
        self.run_shards(step, build, self.shards(step, build, names, entangled)?, &mut batch)?;
        Ok(batch)
    }

    pub fn shards(
        &self,
        step: &str,
        build: &Build,
        names: &BTreeSet<String>,
        entangled: &Entangled,
    ) -> Result<Vec<Vec<String>>> {
        self.decide(&format!("{step}, shards"), || {
            let listed = regrouped(self.divisible(build).unwrap_or_default(), entangled);
            let is_named = |test: &&ListedTest| names.contains(&test.name);
            let groups: HashSet<_> =
                listed.iter().filter(is_named).filter_map(|it| it.group).collect();
            let is_tied =
                |test: &ListedTest| test.group.is_some_and(|group| groups.contains(&group));
            let seconds = self.run.history.lane_stats(&self.key)?.seconds;
            let tests = listed.iter().filter(|test| is_named(test) || is_tied(test)).map(|test| {
                Candidate {
                    test,
                    prospect: Prospect::Unknown,
                    seconds: seconds.get(&test.name).copied(),
                }
            });
            Ok(select::shard(tests.collect(), self.sharding()))
        })
    }

    pub fn run_shards(
        &self,
        step: &str,
        build: &Build,
        shards: Vec<Vec<String>>,
        batch: &mut Batch,
    ) -> Flow<()> {
        self.run_jobs(step, build, shards.into_iter().map(Selection::Named).collect(), batch)
    }

    pub fn run_whole(&self, step: &str, build: &Build) -> Flow<Batch> {
        let mut batch = Batch::default();
        self.run_jobs(step, build, vec![Selection::All], &mut batch)?;
        if batch.gaps.is_empty() {
            let listed = build.result.tests.iter().flatten();
            batch.expect(listed.map(|test| &test.name));
        }
        Ok(batch)
    }

    /// Returns `batch` if one run of the whole suite would have gone as it did, or else such a run.
    pub fn reunite(&self, side: &str, build: &Build, batch: Batch) -> Flow<Batch> {
        if !batch.gaps.is_empty() || !batch.parts_entangled_tests() {
            return Ok(batch);
        }
        let mut whole = self.run_whole(&format!("{side}'s tests together"), build)?;
        let tied = [batch.entangled(), whole.entangled()];
        // A second try must not hide the failure of a test that met no other.
        for (name, first) in batch.tests {
            if tied.iter().all(|tests| !tests.contains_key(&name)) {
                whole.tests.entry(name).and_modify(|second| second.retried(first));
            }
        }
        Ok(whole)
    }

    fn run_jobs(
        &self,
        step: &str,
        build: &Build,
        jobs: Vec<Selection>,
        batch: &mut Batch,
    ) -> Flow<()> {
        // Every job is asked for before any is waited for.
        let ask = |(index, tests)| -> Flow<_> {
            let step = format!("{step} {index}");
            let (job, result) = self.test(&step, build, tests)?;
            self.decide(&format!("{step} learned"), || self.learn(build, &result))?;
            Ok((job, result))
        };
        let answers: Vec<_> = jobs.iter().enumerate().map(ask).collect();
        for (tests, answer) in jobs.iter().zip(answers) {
            match answer {
                Ok((job, result)) => batch.add(&job, tests, result),
                Err(halt) => batch.gaps.push(halt.into_gap()?),
            }
        }
        Ok(())
    }

    /// Runs `names` once more. Those that run beside them are tried again too, and may fail this
    /// time. A retry that the fleet loses leaves the failure standing.
    pub fn retry(
        &self,
        step: &str,
        build: &Build,
        (names, entangled): (&BTreeSet<String>, &Entangled),
        tests: &mut BTreeMap<String, Observation>,
    ) -> Flow<()> {
        for (name, retry) in self.run_beside(step, build, names, entangled)?.tests {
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
            match (&test.status, &test.footprint) {
                (TestStatus::Passed, Some(footprint))
                    if test.reusable && result.incomplete.is_none() =>
                {
                    let pass = Pass { hardware: hardware.clone(), footprint: footprint.clone() };
                    history.add_pass(&lane, (name, key), &pass, now)?;
                }
                (TestStatus::Passed | TestStatus::NotRun(_), _) => {}
                (TestStatus::Failed(_) | TestStatus::Skipped(_), _) => {
                    history.bar_key(&lane, (name, key), now)?;
                }
            }
        }
        if lane.owner == Owner::Everybody {
            let mut stats = history.lane_stats(&lane)?;
            let passed = result.tests.iter().filter(|test| test.status == TestStatus::Passed);
            stats.seconds.extend(passed.map(|test| (test.name.clone(), test.seconds)));
            stats.hardware = hardware;
            history.set_lane_stats(&lane, &stats, now)?;
        }
        Ok(())
    }
}
