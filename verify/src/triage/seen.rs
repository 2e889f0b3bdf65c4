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

    /// Takes a retry into account. Only a pass changes anything, and the first failure is kept.
    pub fn retried(&mut self, retry: &Self) {
        if let (Self::Failed(failure), Self::Passed) = (&*self, retry) {
            *self = Self::Intermittent(failure.clone());
        }
    }
}

/// A test's result, and the way to its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub seen: Seen,
    pub log: Option<LogRef>,
    pub command: Option<String>,
}

impl From<Seen> for Observation {
    fn from(seen: Seen) -> Self {
        Self { seen, log: None, command: None }
    }
}

/// A failure that an earlier run held against this change. Without these, retesting until a race
/// stays hidden would turn the gate green.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Charge {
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
}

impl TreeResults {
    /// Lets newer results replace older ones, and returns the tests that this shows to be flaky.
    /// Both results must come from one tree: a test that was broken and then mended is not flaky.
    pub fn update(&mut self, news: Self) -> Vec<String> {
        self.listed = news.listed.or(self.listed.take());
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
