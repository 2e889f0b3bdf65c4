//! The way of one lane: build, run what may have changed, ask the tip about whatever did not pass.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Result;
use super::replay::{Build, Halt, LaneRun, Replay, Side, Step};
use super::select::{self, Audits, Candidate, Choice, Prospect};
use super::testing::Batch;
use crate::digest;
use crate::history::{Proof, before};
use crate::job::ListedTest;
use crate::triage::{self, BrokenBuild, Charge, Evidence, Findings, Seen, TreeResults};
use crate::verdict::{Class, Effect, Hardware, Subject, TestCounts};

/// How often a test that is known to be flaky is tried after its first failure.
const FLAKY_RETRIES: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Selected {
    choice: Choice,
    /// What the reused tests passed on.
    hardware: BTreeSet<Hardware>,
}

impl LaneRun<'_> {
    /// Stores the lane's findings if it gets to the end.
    pub fn play(&self) -> Result<()> {
        let Replay { history, spec, now, .. } = self.run;
        let proof = match self.decide("carried", || self.carried())? {
            Some(proof) => proof,
            None => Proof {
                findings: match self.verify() {
                    Ok(findings) => findings,
                    Err(Halt::Gap(reason)) => Findings::gap(self.lane, reason),
                    Err(Halt::Waiting) => return Ok(()),
                    Err(Halt::Error(error)) => return Err(error),
                },
                base: spec.base_tree(),
                already_failing_blocks: spec.plan.rules.already_failing_blocks,
                at: *now,
            },
        };
        history.add_proof(&spec.id, &self.key, spec.head.tree, &proof)
    }

    /// An earlier pass of this lane on this tree, if it answers all that this run asks.
    fn carried(&self) -> Result<Option<Proof>> {
        let Replay { history, spec, row, .. } = self.run;
        let Some((run, mut proof)) = history.latest_proof(&self.key, spec.head.tree)? else {
            return Ok(None);
        };
        let (rules, Findings { lane, failures, .. }) = (&spec.plan.rules, &proof.findings);
        let current = rules.reuse && proof.at > self.run.reuse_since();
        // An excuse holds only against the tip and the policy that gave it.
        let same_question = proof.base == spec.base_tree()
            && proof.already_failing_blocks == rules.already_failing_blocks;
        let named = |test: &String| failures.iter().any(|failure| failure.subject.name() == test);
        // It may rest on a pass that an audit has since shown not to hold.
        let doubted = lane.tests.reused > 0 && history.has_banned_since(&self.key, proof.at)?;
        let answers = !spec.is_fresh()
            && !doubted
            && (current || spec.previous.as_ref() == Some(&run))
            && (same_question || spec.base.is_none() && failures.is_empty())
            && lane.passes(failures, &row.waivers)
            && self.charges()?.keys().all(named);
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

    fn verify(&self) -> Step<Findings> {
        if let Some(reason) = self.decide("refused", || Ok(self.offer.clone().err()))? {
            return Err(Halt::Gap(reason));
        }
        self.order_tip_first()?;
        let build = self.build(Side::Head, &self.run.spec.head, 1)?;
        let mut evidence = Evidence::default();
        if !self.lane.build_only && build.has_snapshot() {
            evidence.charges = self.decide("charges", || self.charges())?;
            self.test_head(&build, &mut evidence)?;
            evidence.tip = self.tip_results(&evidence)?;
            self.retry_failures(&build, &mut evidence)?;
        }
        if let Some(failure) = build.failure().cloned() {
            let tip = self.tip_build_failure()?;
            let (log, stopped) = (build.log(), !build.has_snapshot());
            evidence.build = Some(BrokenBuild { failure, log, stopped, tip });
        }
        self.keep_as_baseline(&evidence)?;
        evidence.flaky = self.flaky()?;
        let blocks = self.run.spec.plan.rules.already_failing_blocks;
        let findings = triage::findings(self.lane, &evidence, blocks);
        self.settle(&findings, &evidence)?;
        Ok(findings)
    }

    fn flaky(&self) -> Result<BTreeSet<String>> {
        let since = before(self.run.now, self.run.spec.plan.rules.flaky_window);
        self.run.history.flaky(&self.key, since)
    }

    fn charges(&self) -> Result<BTreeMap<String, Charge>> {
        if self.run.spec.keeps_charges() {
            self.run.history.charges(&self.key)
        } else {
            Ok([].into())
        }
    }

    fn test_head(&self, build: &Build, evidence: &mut Evidence) -> Step<()> {
        let listed = build.result.tests.as_ref();
        evidence.listed = listed.map(|tests| tests.iter().map(|test| test.name.clone()).collect());
        let Some(listed) = self.divisible(build) else {
            let batch = self.run_whole("head", build)?;
            if batch.gaps.is_empty() {
                evidence.listed = Some(batch.tests.keys().cloned().collect());
            }
            evidence.add(batch);
            return Ok(());
        };
        let mut runnable = Vec::new();
        for test in listed {
            if test.disabled {
                evidence.tests.insert(test.name.clone(), Seen::Skipped("disabled".into()).into());
            } else if !test.built && build.failure().is_some() {
                evidence.unbuilt.insert(test.name.clone());
            } else {
                runnable.push(test);
            }
        }
        let Selected { mut choice, hardware } =
            self.decide("head", || self.select(&runnable, &evidence.charges))?;
        let batch = self.run_shards("head", build, choice.shards)?;
        let audits = choice.audited.iter().filter_map(|test| batch.gpu_seconds.get(test));
        evidence.audit_gpu_seconds = audits.fold(0.0, |sum, seconds| sum + seconds);
        let vouched_for = self.knows_hardware() || batch.hardware == hardware;
        evidence.add(batch);
        choice.reused.retain(|test| !evidence.tests.contains_key(test));
        if vouched_for {
            evidence
                .tests
                .extend(choice.reused.iter().map(|test| (test.clone(), Seen::Passed.into())));
            evidence.hardware.extend(hardware.into_iter().filter(|_| !choice.reused.is_empty()));
            (evidence.reused, evidence.audited) = (choice.reused, choice.audited);
        } else if evidence.gaps.is_empty() {
            evidence.audit_gpu_seconds = 0.0;
            evidence.add(self.run_named("head on new hardware", build, &choice.reused)?);
        }
        Ok(())
    }

    /// A cluster's GPU model and driver show only in the results of its jobs.
    fn knows_hardware(&self) -> bool {
        self.lane.gpu.is_none() || self.run.config.slurm.is_none()
    }

    fn select(
        &self,
        tests: &[&ListedTest],
        charges: &BTreeMap<String, Charge>,
    ) -> Result<Selected> {
        let Replay { history, spec, .. } = self.run;
        let habits = history.habits(&self.key)?;
        let present = match &self.offer {
            Ok(offer) if self.knows_hardware() => offer.hardware.clone().unwrap_or_default(),
            _ => habits.hardware,
        };
        let (flaky, banned) = (self.flaky()?, history.reuse_bans(&self.key)?);
        let allowed = spec.plan.rules.reuse && !spec.is_fresh();
        let (mut candidates, mut hardware) = (Vec::new(), BTreeSet::new());
        for &test in tests {
            let name = &test.name;
            let prospect = match &test.key {
                _ if charges.contains_key(name) => Prospect::Charged,
                None => Prospect::Unknown,
                Some(key) => {
                    let passes = history.passes(&self.key, (name, key), self.run.reuse_since())?;
                    match passes.into_iter().find(|passed_on| passed_on.is_subset(&present)) {
                        None => Prospect::Changed,
                        Some(_) if !allowed || flaky.contains(name) || banned.contains(name) => {
                            Prospect::Unchanged
                        }
                        Some(passed_on) => {
                            hardware.extend(passed_on);
                            Prospect::Reusable
                        }
                    }
                }
            };
            candidates.push(Candidate {
                test,
                prospect,
                seconds: habits.seconds.get(name).copied(),
            });
        }
        // Lanes must not all audit the same tests.
        let seed = digest(&(spec.seed, &self.lane.name));
        let audits = Audits {
            share: spec.plan.rules.audit_share.get(),
            seed: u64::from_str_radix(&seed[..16], 16).unwrap_or(spec.seed),
            needs_a_job: !self.knows_hardware(),
        };
        Ok(Selected { choice: select::choose(candidates, audits, self.sharding()), hardware })
    }

    /// A pass on retry helps only a test that is known to be flaky, so others are not retried. A
    /// landed tree gets one retry of everything, which is how flaky tests become known.
    fn retry_failures(&self, build: &Build, evidence: &mut Evidence) -> Step<()> {
        for round in 1..=FLAKY_RETRIES {
            let step = format!("head again {round}");
            let again = self.decide(&format!("{step} for"), || {
                let (flaky, all) = (self.flaky()?, round == 1 && self.run.spec.is_landed());
                let failed = evidence.tests.iter().filter(|(name, test)| {
                    matches!(test.seen, Seen::Failed(_)) && (all || flaky.contains(*name))
                });
                Ok(failed.map(|(name, _)| name.clone()).collect())
            })?;
            self.retry(&step, build, &again, &mut evidence.tests)?;
        }
        Ok(())
    }

    /// The head's tree may be the tip tomorrow. Its failures count only once it has landed: until
    /// then they would excuse themselves.
    fn keep_as_baseline(&self, evidence: &Evidence) -> Result<()> {
        let Replay { history, spec, now, .. } = self.run;
        let whole = evidence.build.is_none() && evidence.gaps.is_empty();
        if !whole || !self.key.owner.is_empty() || self.lane.build_only {
            return Ok(());
        }
        let kept = evidence.tests.iter().filter(|(name, test)| {
            let clean = test.seen.failure().is_none() && !evidence.charges.contains_key(*name);
            spec.is_landed() || clean
        });
        let results = TreeResults::new(evidence.listed.clone(), kept);
        history.add_baseline(&self.key, spec.head.tree, results, *now)
    }

    /// Stores what later runs must hold against this change, and against reuse.
    fn settle(&self, findings: &Findings, evidence: &Evidence) -> Result<()> {
        let Replay { history, now, .. } = self.run;
        for failure in &findings.failures {
            let Subject::Test(test) = &failure.subject else { continue };
            if failure.class == Class::AuditDisagreement {
                tracing::error!(lane = %self.lane.name, test, "an audit disagrees with a reused pass");
                history.ban_reuse(&self.key, test, *now)?;
            }
            let seen_now = evidence.tests.get(test).and_then(|test| test.seen.failure());
            let shown = seen_now.or(evidence.charges.get(test).map(|charge| &charge.failure));
            if failure.effect == Effect::Excused || failure.class == Class::AlreadyFailing {
                history.drop_charge(&self.key, test)?;
            } else if let Some(shown) = shown.filter(|_| self.run.spec.keeps_charges()) {
                let proven = failure.class == Class::Regression;
                let charge = Charge { failure: shown.clone(), log: failure.log.clone(), proven };
                history.add_charge(&self.key, test, &charge, *now)?;
            }
        }
        Ok(())
    }
}

impl Evidence {
    fn add(&mut self, batch: Batch) {
        self.tests.extend(batch.tests);
        self.gaps.extend(batch.gaps);
        self.undeclared.extend(batch.undeclared);
        self.hardware.extend(batch.hardware);
    }
}
