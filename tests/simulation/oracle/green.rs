//! No check is green, and the daemon merges nothing, without proof.

use fake_github::{CheckRun, Conclusion, State};
use stablehand::gate::CHECK;

use super::{Oracle, Verdict, require};
use crate::simulation::deeds::Deeds;
use crate::simulation::project::TARGETS;

fn is_green(check: &CheckRun) -> bool {
    check.conclusion.is_some_and(Conclusion::satisfies_protection)
}

impl Oracle {
    /// Why merging `head` into `tip` is not proven to be good, if it is not.
    fn doubt(&self, deeds: &Deeds, tip: &str, head: &str) -> Option<String> {
        let Some(tree) = self.trees.merged(tip, head) else { return Some("it conflicts".into()) };
        let (tests, before) = (self.trees.tests(tree), self.trees.tests(self.trees.tree(tip)));
        let is_excused = |test: &String| {
            before.failing().contains(test) || deeds.waived.contains(&(head.into(), test.clone()))
        };
        if let Some(test) = tests.failing().into_iter().find(|test| !is_excused(test)) {
            Some(format!("it breaks {test}"))
        } else if tests.is_mute() {
            Some("its suite leaves no report".into())
        } else {
            (!self.tested.contains(&tree)).then(|| format!("no job tested the tree {tree}"))
        }
    }

    /// A commit that has landed has nothing to be compared with, so any failure counts.
    pub(super) fn doubt_of_commit(&self, deeds: &Deeds, commit: &str) -> Option<String> {
        let failing = self.trees.tests(self.trees.tree(commit)).failing();
        self.doubt(deeds, commit, commit).or(failing.first().map(|test| format!("{test} fails")))
    }

    /// Nothing can stop a person from moving the target between the daemon's look and its write, so
    /// the tip at either end of the task will do.
    fn doubt_in_task(&self, deeds: &Deeds, target: &str, now: &str, head: &str) -> Option<String> {
        let before = &self.tips[TARGETS.iter().position(|known| *known == target).unwrap()];
        self.doubt(deeds, before, head).and_then(|_| self.doubt(deeds, now, head))
    }

    pub(super) fn new_greens_are_proven(&mut self, deeds: &Deeds) -> Verdict {
        for check in self.repo.all_check_runs().into_iter().filter(is_green) {
            if !self.judged_checks.insert(check.id) {
                continue;
            }
            let head = &check.head_sha;
            self.trace.note("green check", format_args!("{} on {head}", check.name));
            let doubt = if check.name == CHECK {
                let mut pulls = self.repo.pulls().into_iter();
                let pull = pulls.rfind(|pull| pull.commits.contains(head));
                require!(pull.is_some(), "green", "{head} is green, and in no pull request");
                let target = pull.unwrap().base;
                self.doubt_in_task(deeds, &target, &self.repo.tip(&target), head)
            } else {
                self.doubt_of_commit(deeds, head)
            };
            require!(doubt.is_none(), "green", "{} is green on {head}: {doubt:?}", check.name);
        }
        Ok(())
    }

    pub(super) fn new_merges_are_proven(&mut self, deeds: &Deeds) -> Verdict {
        for pull in self.repo.pulls() {
            let (number, head) = (pull.number, &pull.head_sha);
            if pull.merged_by.as_deref() != Some(self.bot) || !self.judged_merges.insert(number) {
                continue;
            }
            self.trace.note("merge by the daemon", number);
            require!(deeds.approved.contains(head), "merge", "#{number} was merged unapproved");
            // A rebase adds one commit for each of the pull request's, and the other methods one.
            let landed = pull.merge_commit.unwrap();
            let is_rebased = self.repo.show(&landed).committer.name == self.bot;
            let onto = format!("{landed}~{}", if is_rebased { pull.commits.len() } else { 1 });
            let doubt = self.doubt_in_task(deeds, &pull.base, &onto, head);
            require!(doubt.is_none(), "merge", "#{number} was merged: {doubt:?}");
        }
        Ok(())
    }

    /// No check stays green on an older tip, spins for ever, or is missing.
    pub(super) fn checks_are_current(&self, deeds: &Deeds) -> Verdict {
        let mut open = self.repo.pulls();
        open.retain(|pull| pull.state == State::Open && pull.base != "main");
        for pull in open {
            let (number, head) = (pull.number, &pull.head_sha);
            let check = self.repo.check_run(head, CHECK);
            require!(check.is_some(), "verdict", "#{number} has no check");
            if check.as_ref().is_some_and(is_green) {
                let doubt = self.doubt(deeds, &self.repo.tip(&pull.base), head);
                require!(doubt.is_none(), "stale", "#{number} stays green: {doubt:?}");
            }
        }
        let checks = self.repo.all_check_runs();
        let spinning = checks.iter().find(|check| check.conclusion.is_none());
        let spinning = spinning.map(|check| (&check.head_sha, &check.title));
        require!(spinning.is_none(), "verdict", "a check never ends: {spinning:?}");
        Ok(())
    }
}
