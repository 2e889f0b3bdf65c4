//! What a test did on one tree, over all its attempts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::job::{Failure, TestStatus};
use crate::verdict::LogRef;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Seen {
    Passed,
    /// At every attempt.
    Failed(Failure),
    /// It both failed and passed.
    Intermittent(Failure),
    Skipped(String),
    NotRun(String),
}

impl From<TestStatus> for Seen {
    fn from(status: TestStatus) -> Self {
        match status {
            TestStatus::Passed => Self::Passed,
            TestStatus::Failed(failure) => Self::Failed(failure),
            TestStatus::Skipped(reason) => Self::Skipped(reason),
            TestStatus::NotRun(reason) => Self::NotRun(reason),
        }
    }
}

impl Seen {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::Intermittent(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn ran(&self) -> bool {
        !matches!(self, Self::Skipped(_) | Self::NotRun(_))
    }
}

/// A test's result, and the way to its evidence.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub seen: Seen,
    pub log: Option<LogRef>,
    pub command: Option<String>,
    /// Its failures after the first.
    pub repeats: Vec<Failure>,
}

impl Observation {
    /// Takes a retry into account. The first failure is kept.
    pub fn retried(&mut self, retry: Self) {
        match (&self.seen, &retry.seen) {
            (Seen::Passed, Seen::Failed(late)) => {
                *self = Self { seen: Seen::Intermittent(late.clone()), ..retry };
            }
            (Seen::Failed(first), Seen::Passed) => self.seen = Seen::Intermittent(first.clone()),
            (Seen::Failed(_), Seen::Failed(again)) => self.repeats.push(again.clone()),
            _ => {}
        }
    }
}

impl From<Seen> for Observation {
    fn from(seen: Seen) -> Self {
        Self { seen, log: None, command: None, repeats: Vec::new() }
    }
}

/// A failure that an earlier run held against this change. Without these, retesting until a race
/// stays hidden would turn the gate green.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PriorFailure {
    pub failure: Failure,
    pub log: Option<LogRef>,
    /// It was found to be a regression. Otherwise its run ended before a baseline could tell.
    pub proven: bool,
}

/// What is known of one tree in one lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TreeResults {
    /// All its tests, whether or not they have been run.
    pub listed: Option<BTreeSet<String>>,
    pub tests: BTreeMap<String, Seen>,
    /// Each test's failures after the first.
    #[serde(default)]
    pub repeats: BTreeMap<String, Vec<Failure>>,
    /// A digest of what they were built and run with.
    #[serde(default)]
    pub setting: String,
}

impl TreeResults {
    pub fn new<'a>(
        listed: Option<BTreeSet<String>>,
        tests: impl IntoIterator<Item = (&'a String, &'a Observation)>,
    ) -> Self {
        let mut results = Self { listed, ..Self::default() };
        for (name, test) in tests {
            results.tests.insert(name.clone(), test.seen.clone());
            if !test.repeats.is_empty() {
                results.repeats.insert(name.clone(), test.repeats.clone());
            }
        }
        results
    }

    pub fn add_repeat(&mut self, test: String, again: Seen) {
        if let Seen::Failed(failure) = again {
            self.repeats.entry(test).or_default().push(failure);
        }
    }

    /// Lets newer results replace older ones, and returns the tests that this shows to be flaky.
    /// Both results must come from one tree: a test that was broken and then mended is not flaky.
    pub fn update(&mut self, news: Self) -> Vec<String> {
        self.listed = news.listed.or(self.listed.take());
        self.repeats.retain(|test, _| !news.tests.contains_key(test));
        self.repeats.extend(news.repeats);
        let mut flaky = Vec::new();
        for (test, seen) in news.tests {
            if matches!(
                (self.tests.get(&test), &seen),
                (_, Seen::Intermittent(_))
                    | (Some(Seen::Passed), Seen::Failed(_))
                    | (Some(Seen::Failed(_)), Seen::Passed)
            ) {
                flaky.push(test.clone());
            }
            self.tests.insert(test, seen);
        }
        flaky
    }
}
