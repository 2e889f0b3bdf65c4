//! Asks the target's tip as little as it takes to tell whose fault a failure is.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::replay::{Build, Halt, LaneRun, Side, Step, or_gap};
use super::testing::Batch;
use super::{Result, Revision};
use crate::job::Failure;
use crate::triage::{Evidence, Seen, Tip, TreeResults};

impl LaneRun<'_> {
    fn known_of(&self, tip: &Revision) -> Result<TreeResults> {
        if self.run.spec.is_fresh() {
            return Ok(TreeResults::default());
        }
        self.run.history.baseline(&self.key, tip.tree)
    }

    /// Even a head that passes must be compared with the tip's list of tests. Building the tip first
    /// costs little: the head's build then starts from it, and leaves the warm folder at the tree
    /// that is about to land.
    pub fn order_tip_first(&self) -> Step<()> {
        let Some(tip) = self.run.spec.base.as_ref().filter(|_| !self.lane.build_only) else {
            return Ok(());
        };
        if self.decide("tip unknown", || Ok(self.known_of(tip)?.listed.is_none()))?
            && let Err(Halt::Error(error)) = self.build(Side::Tip, tip, 1)
        {
            return Err(error.into());
        }
        Ok(())
    }

    /// A failure on the tip excuses the head's, so it has to happen twice.
    fn build_tip(&self, tip: &Revision) -> Step<Rc<Build>> {
        let first = self.build(Side::Tip, tip, 1)?;
        if first.failure().is_some() { self.build(Side::Tip, tip, 2) } else { Ok(first) }
    }

    pub fn tip_build_failure(&self) -> Step<Tip<Option<Failure>>> {
        let Some(tip) = &self.run.spec.base else { return Ok(Tip::NotAsked) };
        Ok(match or_gap(self.build_tip(tip))? {
            Ok(build) => Tip::Known(build.failure().cloned()),
            Err(reason) => Tip::Unavailable(reason),
        })
    }

    pub fn tip_results(&self, evidence: &Evidence) -> Step<Tip<TreeResults>> {
        let Some(tip) = &self.run.spec.base else { return Ok(Tip::NotAsked) };
        Ok(or_gap(self.ask_tip(tip, evidence))?.unwrap_or_else(Tip::Unavailable))
    }

    fn ask_tip(&self, tip: &Revision, evidence: &Evidence) -> Step<Tip<TreeResults>> {
        let mut known = self.decide("tip known", || self.known_of(tip))?;
        let unanswered = |listed: &BTreeSet<String>| {
            let mut questions = evidence.questions_for(listed);
            questions.retain(|test| !known.tests.contains_key(test));
            questions
        };
        if known.listed.as_ref().is_some_and(|listed| unanswered(listed).is_empty()) {
            return Ok(Tip::Known(known));
        }
        let build = self.build_tip(tip)?;
        if !build.has_snapshot() {
            return Ok(Tip::Unbuildable);
        }
        let (listed, mut batch) = match &build.result.tests {
            Some(listed) => {
                let listed = listed.iter().map(|test| test.name.clone()).collect();
                let batch = self.run_named("tip", &build, &unanswered(&listed))?;
                (listed, batch)
            }
            None => {
                let batch = self.run_whole("tip", &build)?;
                if let Some(gap) = batch.gaps.first() {
                    return Err(Halt::Gap(gap.clone()));
                }
                (batch.tests.keys().cloned().collect(), batch)
            }
        };
        self.confirm(&build, &mut batch)?;
        let news = TreeResults::new(Some(listed), &batch.tests);
        // What a broken build leaves out may be there next time.
        if build.failure().is_none() {
            let (history, now) = (self.run.history, self.run.now);
            self.decide("tip kept", || {
                history.add_baseline(&self.key, tip.tree, news.clone(), now)
            })?;
        }
        known.update(news);
        Ok(Tip::Known(known))
    }

    /// Tries the tip's failures again, which tells a broken test from a flaky one.
    fn confirm(&self, build: &Build, batch: &mut Batch) -> Step<()> {
        // Anything but a pass is an excuse, and a job that was cut short must not give one.
        if !batch.gaps.is_empty() {
            batch.tests.retain(|_, test| test.seen == Seen::Passed);
        }
        let failed = batch.failed().cloned().collect();
        self.retry("tip again", build, &failed, &mut batch.tests)
    }
}
