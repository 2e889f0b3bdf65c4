//! What a lane may take from earlier runs: single passes, or its whole result.

use std::collections::{BTreeMap, BTreeSet};

use super::Result;
use super::build::Build;
use super::replay::{LaneRun, Replay};
use super::select::Prospect;
use crate::history::{Pass, Proof};
use crate::job::ListedTest;
use crate::triage::Findings;
use crate::verdict::{Hardware, TestCounts};

impl LaneRun<'_> {
    /// An earlier pass of this lane on this tree, if it answers all that this run asks.
    pub fn carried(&self) -> Result<Option<Proof>> {
        let Replay { history, spec, row, .. } = self.run;
        let Some((run, mut proof)) = history.latest_proof(&self.key, spec.head.tree)? else {
            return Ok(None);
        };
        let (rules, Findings { lane, failures, .. }) = (&spec.plan.rules, &proof.findings);
        let is_previous = spec.previous.as_ref() == Some(&run);
        let current = rules.reuse && proof.at > self.run.reuse_since();
        // An excuse holds only against the tip and the policy that gave it.
        let same_question = proof.base == spec.base_tree()
            && proof.already_failing_blocks == rules.already_failing_blocks;
        let named = |test: &String| failures.iter().any(|failure| failure.subject.name() == test);
        // It may rest on a pass that a spot check has since shown not to hold.
        let is_suspect = lane.tests.reused > 0 && history.has_banned_since(&self.key, proof.at)?;
        // Where only a job can tell the toolchain, one that is retried in part is taken as it was.
        let same_setting = || match (self.toolchain_here(), self.hardware_here()) {
            (Some(toolchain), Some(present)) => {
                proof.setting == self.setting(&toolchain)
                    && lane.hardware.iter().all(|device| present.contains(device))
            }
            _ => is_previous,
        };
        let answers = !spec.is_fresh()
            && !is_suspect
            && (current || is_previous)
            && (same_question || spec.base.is_none() && failures.is_empty())
            && lane.passes(failures, &row.waivers)
            && self.prior_failures()?.keys().all(named)
            && same_setting();
        if !answers {
            return Ok(None);
        }
        let Findings { lane, audit_gpu_seconds, .. } = &mut proof.findings;
        let TestCounts { failed, skipped, .. } = lane.tests;
        lane.tests = TestCounts {
            run: 0,
            reused: lane.tests.passed(),
            failed,
            skipped,
            audited: 0,
            failed_earlier: failed,
        };
        lane.advisory = self.lane.advisory;
        lane.carried_from.get_or_insert(run);
        *audit_gpu_seconds = 0.0;
        Ok(Some(proof))
    }

    /// `None` where the GPU's model and driver show only in the results of jobs.
    pub fn hardware_here(&self) -> Option<BTreeSet<Hardware>> {
        match &self.lane.gpu {
            None => Some(BTreeSet::new()),
            Some(_) => self.offer.as_ref().ok()?.hardware.clone(),
        }
    }

    /// What the past says of each test, and the passes that may stand in for running one.
    pub fn prospects(
        &self,
        build: &Build,
        tests: &[&ListedTest],
    ) -> Result<(Vec<Prospect>, BTreeMap<String, Pass>)> {
        let (Replay { history, spec, .. }, lane) = (self.run, self.key_of(build.side));
        let stats = history.lane_stats(&lane)?;
        let present = self.hardware_here().unwrap_or(stats.hardware);
        let flaky = history.flaky(&lane, None, self.run.flaky_since())?;
        let (banned, work) = (history.reuse_bans(&lane)?, self.work_folder(build));
        let allowed = spec.plan.rules.reuse && !spec.is_fresh();
        let mut passes = BTreeMap::new();
        let prospects = tests.iter().map(|ListedTest { name, key, .. }| {
            let Some(key) = key else { return Ok(Prospect::Unknown) };
            let mut found = history.passes(&lane, (name, key), self.run.reuse_since())?.into_iter();
            let fits =
                |pass: &Pass| pass.hardware.is_subset(&present) && pass.footprint.fits(&work);
            let Some(pass) = found.find(fits) else { return Ok(Prospect::Changed) };
            if !allowed
                || flaky.contains(name)
                || banned.contains(name)
                || stats.entangled.contains_key(name)
            {
                return Ok(Prospect::Unchanged);
            }
            passes.insert(name.clone(), pass);
            Ok(Prospect::Reusable)
        });
        Ok((prospects.collect::<Result<_>>()?, passes))
    }
}
