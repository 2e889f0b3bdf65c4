//! The results of some test jobs on one build.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::job::{Footprint, Selection, TestOutcome, TestResult};
use crate::triage::{Observation, Seen};
use crate::verdict::{Hardware, JobId, LogRef};

/// The tests that could have met another, each with the number of its group.
pub(super) type Entangled = BTreeMap<String, usize>;

#[derive(Default)]
pub(super) struct Batch {
    pub tests: BTreeMap<String, Observation>,
    pub gaps: Vec<String>,
    pub undeclared: BTreeMap<String, String>,
    pub hardware: BTreeSet<Hardware>,
    /// Each test's part of its job's GPU time.
    pub gpu_seconds: HashMap<String, f64>,
    /// With the job that the test ran in, unless its pass is reused.
    footprints: BTreeMap<String, (Option<JobId>, Option<Footprint>)>,
}

impl Batch {
    pub fn add(&mut self, job: &JobId, asked: &Selection, result: TestResult) {
        self.gaps.extend(result.incomplete);
        self.hardware.extend(result.devices.iter().map(Hardware::from));
        let total: f64 = result.tests.iter().map(|test| test.seconds + f64::EPSILON).sum();
        for test in result.tests {
            let TestOutcome { name, status, seconds, command, log, undeclared, footprint, .. } =
                test;
            self.undeclared.extend(undeclared.map(|input| (name.clone(), input)));
            let share = (seconds + f64::EPSILON) / total;
            *self.gpu_seconds.entry(name.clone()).or_default() += result.gpu_seconds * share;
            self.footprints.insert(name.clone(), (Some(job.clone()), footprint));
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

    /// Notes what a test that was left out would have done.
    pub fn leave_out(&mut self, test: &str, footprint: Footprint) {
        self.footprints.entry(test.to_owned()).or_insert((None, Some(footprint)));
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

    pub fn entangled(&self) -> Entangled {
        let footprints: Vec<_> = self.footprints.values().map(|(_, it)| it.as_ref()).collect();
        let groups = self.footprints.keys().zip(Footprint::groups(&footprints));
        groups.filter_map(|(test, group)| Some((test.clone(), group?))).collect()
    }

    /// Whether tests that could have met were kept apart, so that a whole run might go otherwise.
    pub fn parts_entangled_tests(&self) -> bool {
        let mut jobs = HashMap::new();
        self.entangled().iter().any(|(test, group)| {
            let job = &self.footprints[test].0;
            job.is_none() || *jobs.entry(*group).or_insert(job) != job
        })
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
