//! Which of a build's tests run, in what order and in how many jobs. All of it is pure.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::job::ListedTest;

/// For a test that has never run.
const GUESSED_SECONDS: f64 = 5.0;
/// Below this, starting a job and checking its device costs more than spreading the work saves.
const SMALLEST_SHARD_SECONDS: f64 = 10.0;

/// How likely the change is to have affected a test, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Prospect {
    /// It failed under this change before.
    FailedBefore,
    /// It has not passed with these inputs.
    Changed,
    /// Its inputs are not all known.
    Unknown,
    /// It has passed with these inputs, but that pass may not be reused.
    Unchanged,
    Reusable,
}

pub(super) struct Candidate<'a> {
    pub test: &'a ListedTest,
    pub prospect: Prospect,
    pub seconds: Option<f64>,
}

impl Candidate<'_> {
    fn seconds(&self) -> f64 {
        self.seconds.unwrap_or(GUESSED_SECONDS)
    }
}

#[derive(Clone, Copy)]
pub(super) struct SpotChecks {
    pub share: f64,
    pub seed: u64,
    /// Only a job can tell whether the hardware is still what the passes were on.
    pub needs_a_job: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Sharding {
    pub shard_time: Duration,
    pub tests_at_once: usize,
    /// How many jobs the fleet is known to run side by side.
    pub width: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Choice {
    pub shards: Vec<Vec<String>>,
    pub reused: BTreeSet<String>,
    /// These are in the shards too.
    pub spot_checked: BTreeSet<String>,
}

pub(super) fn choose(
    candidates: Vec<Candidate>,
    spot_checks: SpotChecks,
    sharding: Sharding,
) -> Choice {
    let mut random = fastrand::Rng::with_seed(spot_checks.seed);
    let (mut reused, mut run): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| {
        candidate.prospect == Prospect::Reusable && random.f64() >= spot_checks.share
    });
    if run.is_empty() && spot_checks.needs_a_job {
        reused.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        run.extend(reused.pop());
    }
    let spot_checked = run.iter().filter(|candidate| candidate.prospect == Prospect::Reusable);
    Choice {
        spot_checked: spot_checked.map(|candidate| candidate.test.name.clone()).collect(),
        reused: reused.iter().map(|candidate| candidate.test.name.clone()).collect(),
        shards: shard(run, sharding),
    }
}

/// Deals the tests, longest first, to the shard with the least work. Each shard then runs the
/// likeliest to fail first.
pub(super) fn shard(tests: Vec<Candidate>, sharding: Sharding) -> Vec<Vec<String>> {
    let seconds = |tests: &[Candidate]| tests.iter().map(Candidate::seconds).sum::<f64>();
    let total = seconds(&tests) / sharding.tests_at_once as f64;
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, candidate) in tests.into_iter().enumerate() {
        groups.entry(candidate.test.group.ok_or(index)).or_default().push(candidate);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));

    let by_time = (total / sharding.shard_time.as_secs_f64()).ceil() as usize;
    let by_width = sharding.width.min((total / SMALLEST_SHARD_SECONDS) as usize);
    let count = by_time.max(by_width).max(1).min(groups.len());
    let mut shards: Vec<_> = (0..count).map(|_| (0.0_f64, Vec::new())).collect();
    for group in groups {
        let lightest =
            shards.iter_mut().min_by(|(a, x), (b, y)| a.total_cmp(b).then(x.len().cmp(&y.len())));
        if let Some((load, shard)) = lightest {
            *load += seconds(&group);
            shard.extend(group);
        }
    }
    for (_, shard) in &mut shards {
        shard.sort_by_key(|candidate| candidate.prospect);
    }
    shards.sort_by_key(|(_, shard)| shard.first().map(|candidate| candidate.prospect));
    let names = |shard: Vec<Candidate>| shard.iter().map(|one| one.test.name.clone()).collect();
    shards.into_iter().map(|(_, shard)| names(shard)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Prospect::*;
    use super::*;

    const NO_SPOT_CHECKS: SpotChecks = SpotChecks { share: 0.0, seed: 1, needs_a_job: false };
    const ONE_DEVICE: Sharding =
        Sharding { shard_time: Duration::from_secs(100), tests_at_once: 1, width: 1 };

    /// The tests are named by their position.
    fn chosen(
        rows: &[(Prospect, f64, Option<usize>)],
        spot_checks: SpotChecks,
        sharding: Sharding,
    ) -> Choice {
        let listed = rows.iter().enumerate().map(|(index, &(_, _, group))| ListedTest {
            name: index.to_string(),
            key: None,
            built: true,
            disabled: false,
            group,
        });
        let listed: Vec<_> = listed.collect();
        let candidates = listed.iter().zip(rows).map(|(test, &(prospect, seconds, _))| Candidate {
            test,
            prospect,
            seconds: Some(seconds),
        });
        choose(candidates.collect(), spot_checks, sharding)
    }

    #[test]
    fn the_likeliest_to_fail_run_first() {
        let rows =
            [Unchanged, Reusable, Unknown, Changed, FailedBefore].map(|kind| (kind, 1.0, None));
        assert_eq!(chosen(&rows, NO_SPOT_CHECKS, ONE_DEVICE).shards, [["4", "3", "2", "0"]]);
    }

    #[test]
    fn shards_are_even_and_fill_the_devices() {
        let rows = [90.0, 50.0, 30.0, 10.0].map(|seconds| (Changed, seconds, None));
        assert_eq!(
            chosen(&rows, NO_SPOT_CHECKS, ONE_DEVICE).shards,
            [&["0"][..], &["1", "2", "3"]]
        );
        let count = |rows, sharding| chosen(rows, NO_SPOT_CHECKS, sharding).shards.len();
        assert_eq!(count(&rows, Sharding { width: 3, ..ONE_DEVICE }), 3);
        assert_eq!(count(&rows, Sharding { tests_at_once: 2, ..ONE_DEVICE }), 1);
        assert_eq!(count(&[(Changed, 0.1, None); 8], Sharding { width: 8, ..ONE_DEVICE }), 1);
    }

    #[test]
    fn spot_checks_take_their_share_and_follow_the_seed() {
        let spot_checked = |seed| {
            let spot_checks = SpotChecks { share: 0.1, seed, ..NO_SPOT_CHECKS };
            chosen(&[(Reusable, 1.0, None); 1000], spot_checks, ONE_DEVICE).spot_checked
        };
        assert!((70..130).contains(&spot_checked(1).len()));
        assert_eq!(spot_checked(1), spot_checked(1));
        assert_ne!(spot_checked(1), spot_checked(2));
    }

    #[test]
    fn the_shortest_test_runs_where_only_a_job_can_tell_the_hardware() {
        let rows = [9.0, 1.0, 5.0].map(|seconds| (Reusable, seconds, None));
        assert!(chosen(&rows, NO_SPOT_CHECKS, ONE_DEVICE).shards.is_empty());
        let spot_checks = SpotChecks { needs_a_job: true, ..NO_SPOT_CHECKS };
        assert_eq!(chosen(&rows, spot_checks, ONE_DEVICE).shards, [["1"]]);
    }

    proptest! {
        #[test]
        fn every_test_runs_once_or_is_reusable_and_groups_stay_whole(
            rows in prop::collection::vec(
                (prop::sample::select(&[Changed, Reusable][..]), 0.0..200.0, prop::option::of(0..3_usize)),
                0..40,
            ),
            share in 0.0..1.0,
            shard_seconds in 0..300_u64,
            width in 0..9_usize,
        ) {
            let sharding = Sharding { shard_time: Duration::from_secs(shard_seconds), tests_at_once: 1, width };
            let choice = chosen(&rows, SpotChecks { share, ..NO_SPOT_CHECKS }, sharding);
            prop_assert!(choice.shards.iter().all(|shard| !shard.is_empty()));
            let mut shard_of_group = BTreeMap::new();
            for (index, (prospect, _, group)) in rows.iter().enumerate() {
                let name = index.to_string();
                let runs = choice.shards.iter().flatten().filter(|test| **test == name).count();
                let reused = choice.reused.contains(&name);
                prop_assert_eq!(runs, usize::from(!reused));
                prop_assert!(!reused || *prospect == Reusable);
                if let (Some(group), Some(shard)) = (group, choice.shards.iter().position(|shard| shard.contains(&name))) {
                    prop_assert_eq!(*shard_of_group.entry(group).or_insert(shard), shard);
                }
            }
        }
    }
}
