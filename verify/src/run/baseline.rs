//! Asks the target's tip as little as it takes to tell whose fault a failure is.

use std::collections::BTreeSet;

use super::batch::{Batch, Entangled};
use super::build::Build;
use super::replay::{Flow, Halt, LaneRun};
use super::{Result, Revision};
use crate::job::{Failure, ListedTest};
use crate::triage::{Evidence, Seen, Tip, TreeResults};

/// The head's side of a comparison.
pub(super) struct Head<'a> {
    pub build: &'a Build,
    pub evidence: &'a Evidence,
}

impl LaneRun<'_> {
    pub fn tip_build_failure(&self, head: &Build) -> Flow<Tip<Option<Failure>>> {
        let Some(tip) = &self.run.spec.base else { return Ok(Tip::NotAsked) };
        match self.build_tip(tip, head) {
            Ok(build) => Ok(Tip::Known(build.failure().cloned())),
            Err(halt) => halt.into_gap().map(Tip::Unavailable),
        }
    }

    /// Even a head that passes is compared with the tip's list of tests.
    pub fn tip_results(&self, head: &Head) -> Flow<Tip<TreeResults>> {
        let Some(tip) = &self.run.spec.base else { return Ok(Tip::NotAsked) };
        self.ask_tip(tip, head).or_else(|halt| halt.into_gap().map(Tip::Unavailable))
    }

    /// One more run of `tests` on the tip, to learn what varies by itself.
    pub fn tip_once_more(&self, head: &Head, tests: &BTreeSet<String>) -> Flow<Batch> {
        let Some(tip) = &self.run.spec.base else { return Ok(Batch::default()) };
        let build = self.build_tip(tip, head.build)?;
        if build.failure().is_some() {
            return Ok(Batch::default());
        }
        let batch = self.run_beside("tip once more", &build, tests, &head.evidence.entangled)?;
        Ok(if is_comparable(&build, &batch, head) { batch } else { Batch::default() })
    }

    fn known_of(&self, tip: &Revision, head: &Head) -> Result<TreeResults> {
        let known = self.run.history.baseline(&self.key, tip.tree)?;
        let holds = !self.run.spec.is_fresh()
            && known.setting == self.tested_with(head.build, head.evidence).setting;
        Ok(if holds { known } else { TreeResults::default() })
    }

    fn ask_tip(&self, tip: &Revision, head: &Head) -> Flow<Tip<TreeResults>> {
        let mut known = self.decide("tip's results", || self.known_of(tip, head))?;
        let unanswered = |listed: &BTreeSet<String>| {
            let mut questions = head.evidence.questions_for(listed);
            questions.retain(|test| !known.tests.contains_key(test));
            questions
        };
        if known.listed.as_ref().is_some_and(|listed| unanswered(listed).is_empty()) {
            return Ok(Tip::Known(known));
        }
        let build = self.build_tip(tip, head.build)?;
        if !build.has_snapshot() {
            return Ok(Tip::Unbuildable);
        }
        let (listed, mut batch) = match &build.result.tests {
            Some(listed) => {
                let names = listed.iter().map(|test| test.name.clone()).collect();
                let batch =
                    self.run_on_tip(&build, listed, &unanswered(&names), &head.evidence.entangled)?;
                (names, batch)
            }
            None => {
                let batch = self.run_whole("tip tests", &build)?;
                if let Some(gap) = batch.gaps.first() {
                    return Err(Halt::Gap(gap.clone()));
                }
                (batch.tests.keys().cloned().collect(), batch)
            }
        };
        self.confirm(&build, &mut batch, head)?;
        let mut news = TreeResults::new(Some(listed), &batch.tests);
        if build.failure().is_some() {
            // Whatever the broken build left out could be the cause.
            let failed = news.tests.values_mut().filter(|seen| seen.failure().is_some());
            failed.for_each(|seen| *seen = Seen::NotRun("the tip does not build".into()));
        } else if is_comparable(&build, &batch, head) {
            let (history, now) = (self.run.history, self.run.now);
            let tested_with = self.tested_with(head.build, head.evidence);
            self.decide("tip's results kept", || {
                history.add_baseline(&self.key, (tip.tree, &tested_with), news.clone(), now)
            })?;
        } else {
            news.tests.retain(|_, seen| *seen == Seen::Passed);
        }
        known.update(news);
        Ok(Tip::Known(known))
    }

    /// A pass blocks the head, as a fresh clone would. Anything else is an excuse, so it counts
    /// only once the rest of the suite is shown to have no part in it.
    fn run_on_tip(
        &self,
        build: &Build,
        listed: &[ListedTest],
        questions: &BTreeSet<String>,
        entangled: &Entangled,
    ) -> Flow<Batch> {
        let mut batch = self.run_beside("tip tests", build, questions, entangled)?;
        let is_settled =
            |test: &&ListedTest| test.disabled || batch.tests[&test.name].seen == Seen::Passed;
        let (asked, rest): (Vec<_>, Vec<_>) =
            listed.iter().partition(|it| batch.tests.contains_key(&it.name));
        let is_moot = !batch.gaps.is_empty() || build.failure().is_some();
        if is_moot || asked.iter().all(is_settled) || self.divisible(build).is_none() {
            return Ok(batch);
        }
        let passes = self.decide("tip's passes", || Ok(self.prospects(build, &rest)?.1))?;
        let rest = rest.iter().filter(|test| !test.disabled && !passes.contains_key(&test.name));
        let shards = self.shards(
            "tip's other tests",
            build,
            &rest.map(|it| it.name.clone()).collect(),
            entangled,
        )?;
        self.run_shards("tip's other tests", build, shards, &mut batch)?;
        passes.into_iter().for_each(|(test, pass)| batch.leave_out(&test, pass.footprint));
        self.reunite("tip", build, batch)
    }

    /// Tries the tip's failures again, which tells a broken test from a flaky one, and shows what
    /// in its output varies.
    fn confirm(&self, build: &Build, batch: &mut Batch, head: &Head) -> Flow<()> {
        // Anything but a pass is an excuse, and a job that was cut short must not give one.
        if !batch.gaps.is_empty() {
            batch.tests.retain(|_, test| test.seen == Seen::Passed);
        }
        if build.failure().is_some() || !is_comparable(build, batch, head) {
            return Ok(());
        }
        let (failed, entangled) = (batch.failed().cloned().collect(), batch.entangled());
        self.retry("tip's retry", build, (&failed, &entangled), &mut batch.tests)
    }
}

/// Whether the tip was built and run with what the head was.
fn is_comparable(tip: &Build, batch: &Batch, head: &Head) -> bool {
    tip.result.toolchain == head.build.result.toolchain
        && batch.hardware.is_subset(&head.evidence.hardware)
}
