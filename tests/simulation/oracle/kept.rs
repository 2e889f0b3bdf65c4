//! No person's commit, text or decision is gone.

use fake_github::State;

use super::{Oracle, Verdict, require};
use crate::simulation::deeds::Deeds;

impl Oracle {
    pub(super) fn peoples_work_is_kept(&self, deeds: &Deeds) -> Verdict {
        let (repo, pulls, comments) = (&self.repo, self.repo.pulls(), self.repo.all_comments());
        for (commit, branch) in &deeds.commits {
            let is_there = repo.has(branch) && repo.contains(branch, commit);
            let has_landed = pulls
                .iter()
                .any(|pull| pull.merge_commit.is_some() && pull.commits.contains(commit));
            require!(is_there || has_landed, "kept", "{branch} has lost the commit {commit}");
        }
        for (id, text) in &deeds.comments {
            let is_there = comments.iter().any(|found| found.id == *id && found.body == *text);
            require!(is_there, "kept", "the comment {text:?} is gone or changed");
        }
        for (&pull, text) in &deeds.bodies {
            require!(repo.pull(pull).body.contains(text), "kept", "#{pull} has lost {text:?}");
        }
        for (issue, text) in &deeds.checklist_notes {
            let shown = repo.issue(*issue).body + &repo.bot_comments(*issue).concat();
            require!(shown.contains(text), "kept", "the checklist #{issue} has lost {text:?}");
        }
        for &pull in &deeds.closed {
            require!(repo.pull(pull).state == State::Closed, "kept", "#{pull} was reopened");
        }
        Ok(())
    }
}
