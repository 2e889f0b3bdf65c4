//! Which test may start next, by CTest's serial, lock, fixture and dependency properties.

use std::collections::{HashMap, HashSet};

use super::ctest::Test;

/// How the tests of one listing wait for each other. Tests are known by their place in it.
pub struct Ties {
    /// What must have finished before each test starts.
    after: Vec<Vec<usize>>,
    /// The set-up tests that must also have passed.
    setups: Vec<Vec<usize>>,
    /// The clean-up tests that must follow it.
    cleanups: Vec<Vec<usize>>,
}

impl Ties {
    pub fn of(tests: &[Test]) -> Self {
        let by_name = Index::of(tests, |test| std::slice::from_ref(&test.name));
        let setting_up = Index::of(tests, |test| &test.properties.fixtures_setup);
        let requiring = Index::of(tests, |test| &test.properties.fixtures_required);
        let cleaning = Index::of(tests, |test| &test.properties.fixtures_cleanup);
        let mut ties = Self { after: Vec::new(), setups: Vec::new(), cleanups: Vec::new() };
        for Test { properties, .. } in tests {
            let setups = setting_up.find(&properties.fixtures_required);
            let mut after = by_name.find(&properties.depends);
            after.extend(&setups);
            after.extend(setting_up.find(&properties.fixtures_cleanup));
            after.extend(requiring.find(&properties.fixtures_cleanup));
            ties.after.push(after);
            ties.setups.push(setups);
            ties.cleanups.push(cleaning.find(&properties.fixtures_required));
        }
        ties
    }

    /// For each test that is tied to another, the first test of its group.
    pub fn groups(&self) -> Vec<Option<usize>> {
        let mut neighbours = self.after.clone();
        for (test, earlier) in self.after.iter().enumerate() {
            earlier.iter().for_each(|&earlier| neighbours[earlier].push(test));
        }
        let mut groups = vec![None; neighbours.len()];
        for first in 0..neighbours.len() {
            let mut reached = neighbours[first].clone();
            while let Some(test) = reached.pop() {
                if groups[test].is_none() {
                    groups[test] = Some(first);
                    reached.extend(&neighbours[test]);
                }
            }
        }
        groups
    }
}

struct Index<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> Index<'a> {
    fn of(tests: &'a [Test], names: impl Fn(&Test) -> &[String]) -> Self {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for (place, test) in tests.iter().enumerate() {
            names(test).iter().for_each(|name| index.entry(name.as_str()).or_default().push(place));
        }
        Self(index)
    }

    fn find(&self, names: &[String]) -> Vec<usize> {
        names.iter().filter_map(|name| self.0.get(name.as_str())).flatten().copied().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Start(usize),
    /// It cannot run, because this set-up test failed. Finish it without starting it.
    SetupFailed {
        test: usize,
        setup: usize,
    },
    /// It cannot run, because it waits for itself. Finish it without starting it.
    Circular(usize),
    Wait,
    Done,
}

pub struct Schedule<'a> {
    tests: &'a [Test],
    ties: Ties,
    groups: Vec<Option<usize>>,
    slots: usize,
    waiting: Vec<usize>,
    running: Vec<usize>,
    unfinished: HashSet<usize>,
    failed: HashSet<usize>,
    alone: HashSet<usize>,
}

impl<'a> Schedule<'a> {
    /// Runs `wanted` in order, with the tests that they cannot do without.
    pub fn new(tests: &'a [Test], wanted: &[usize], slots: usize) -> Self {
        let ties = Ties::of(tests);
        let (mut waiting, mut unfinished) = (Vec::new(), HashSet::new());
        let mut needed: Vec<_> = wanted.iter().rev().copied().collect();
        while let Some(test) = needed.pop() {
            if unfinished.insert(test) {
                waiting.push(test);
                needed.extend(&ties.cleanups[test]);
                // A clean-up waits for its fixture's users, but has no need of them.
                let is_cleanup = !tests[test].properties.fixtures_cleanup.is_empty();
                needed.extend(if is_cleanup { &ties.setups[test] } else { &ties.after[test] });
            }
        }
        let alone = (0..tests.len()).filter(|&test| tests[test].properties.run_serial).collect();
        let (groups, running, failed) = (ties.groups(), Vec::new(), HashSet::new());
        Self { tests, ties, groups, slots, waiting, running, unfinished, failed, alone }
    }

    pub fn group(&self, test: usize) -> Option<usize> {
        self.groups[test]
    }

    pub fn next(&mut self) -> Next {
        let is_ready = |&test: &usize| {
            !self.ties.after[test].iter().any(|earlier| self.unfinished.contains(earlier))
                && !self.running.iter().any(|&other| self.exclude_each_other(test, other))
        };
        let Some(place) = self.waiting.iter().position(is_ready) else {
            return match (self.running.is_empty(), self.waiting.is_empty()) {
                (false, _) => Next::Wait,
                (true, true) => Next::Done,
                (true, false) => Next::Circular(self.waiting.remove(0)),
            };
        };
        let test = self.waiting[place];
        // Later tests do not overtake a large one, or it might wait until the very end.
        let taken: usize = self.running.iter().map(|&other| self.size(other)).sum();
        if taken + self.size(test) > self.slots {
            return Next::Wait;
        }
        self.running.push(self.waiting.remove(place));
        match self.ties.setups[test].iter().find(|setup| self.failed.contains(setup)) {
            Some(&setup) => Next::SetupFailed { test, setup },
            None => Next::Start(test),
        }
    }

    pub fn finish(&mut self, test: usize, failed: bool) {
        self.running.retain(|&other| other != test);
        self.unfinished.remove(&test);
        if failed {
            self.failed.insert(test);
        }
    }

    /// Queues a test to run again with nothing beside it, unless that is how it just ran.
    pub fn retry_alone(&mut self, test: usize) -> bool {
        let shared = self.size(test) < self.slots;
        if shared {
            self.running.retain(|&other| other != test);
            self.alone.insert(test);
            self.waiting.push(test);
        }
        shared
    }

    fn size(&self, test: usize) -> usize {
        let size = self.tests[test].properties.processors.clamp(1, self.slots);
        if self.alone.contains(&test) { self.slots } else { size }
    }

    /// The tests of a group take turns with one writable layer over the snapshot.
    fn exclude_each_other(&self, one: usize, other: usize) -> bool {
        let locks = |test: usize| &self.tests[test].properties.resource_lock;
        self.groups[one].is_some_and(|group| self.groups[other] == Some(group))
            || locks(one).iter().any(|lock| locks(other).contains(lock))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Tests named by their place.
    fn listing(properties: &[Value]) -> Vec<Test> {
        let test = |(place, properties): (usize, &Value)| Test {
            name: place.to_string(),
            command: Vec::new(),
            properties: serde_json::from_value(properties.clone()).unwrap(),
        };
        properties.iter().enumerate().map(test).collect()
    }

    /// What runs together, when every test takes as long as every other.
    fn waves(mut schedule: Schedule) -> Vec<Vec<usize>> {
        let wave = || {
            let started =
                || if let Next::Start(test) = schedule.next() { Some(test) } else { None };
            let wave: Vec<_> = std::iter::from_fn(started).collect();
            wave.iter().for_each(|&test| schedule.finish(test, false));
            (!wave.is_empty()).then_some(wave)
        };
        std::iter::from_fn(wave).collect()
    }

    fn fixture() -> Vec<Test> {
        listing(&[
            json!({"FIXTURES_CLEANUP": ["f"]}),
            json!({"FIXTURES_REQUIRED": ["f"]}),
            json!({"FIXTURES_REQUIRED": ["f"]}),
            json!({"FIXTURES_SETUP": ["f"]}),
            json!({}),
        ])
    }

    #[test]
    fn tests_fill_the_slots_in_order_around_locks_and_serial_tests() {
        let lock = json!({"RESOURCE_LOCK": ["port"]});
        let (serial, wide) = (json!({"RUN_SERIAL": true}), json!({"PROCESSORS": 2}));
        let tests = listing(&[lock.clone(), lock, json!({}), serial, wide, json!({}), json!({})]);
        let schedule = Schedule::new(&tests, &[1, 0, 2, 3, 4, 6, 5], 3);
        assert_eq!(waves(schedule), [vec![1, 2], vec![0], vec![3], vec![4, 6], vec![5]]);
    }

    #[test]
    fn a_test_brings_its_fixture_but_not_the_fixtures_other_users() {
        let tests = fixture();
        assert_eq!(waves(Schedule::new(&tests, &[1], 4)), [[3], [1], [0]]);
        assert_eq!(Ties::of(&tests).groups(), [Some(0), Some(0), Some(0), Some(0), None]);
    }

    #[test]
    fn a_failed_setup_stops_its_users_but_not_its_cleanup() {
        let tests = fixture();
        let mut schedule = Schedule::new(&tests, &[1], 4);
        assert_eq!(schedule.next(), Next::Start(3));
        schedule.finish(3, true);
        assert_eq!(schedule.next(), Next::SetupFailed { test: 1, setup: 3 });
        schedule.finish(1, true);
        assert_eq!(schedule.next(), Next::Start(0));
    }

    #[test]
    fn a_cycle_is_reported_and_does_not_hang() {
        let tests = listing(&[json!({"DEPENDS": ["1"]}), json!({"DEPENDS": ["0"]})]);
        assert_eq!(Schedule::new(&tests, &[0], 1).next(), Next::Circular(0));
    }

    #[test]
    fn a_test_is_retried_alone_once() {
        let tests = listing(&[json!({}), json!({})]);
        let mut schedule = Schedule::new(&tests, &[0, 1], 2);
        assert_eq!([schedule.next(), schedule.next()], [Next::Start(0), Next::Start(1)]);
        assert!(schedule.retry_alone(0));
        assert_eq!(schedule.next(), Next::Wait);
        schedule.finish(1, false);
        assert_eq!(schedule.next(), Next::Start(0));
        assert!(!schedule.retry_alone(0));
    }
}
