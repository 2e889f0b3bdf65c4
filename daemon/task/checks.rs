//! Shows a check on a commit. Unlike comments, checks are sent at once: a success that waited in
//! a queue could be out of date on arrival.

use std::time::Duration;

use super::{Context, Result};
use crate::github::{CheckContent, CheckRun, CheckState, NewCheck};
use crate::ids::Sha;
use crate::store::ShownCheck;
use crate::text::digest;

/// Every open pull request is looked at well within this time of a restore.
const RELEARNING: Duration = Duration::from_hours(7 * 24);

impl Context<'_> {
    /// Writes only what changed. GitHub cannot reopen a completed check run, so after one, a
    /// change is a new attempt.
    pub fn show_check(&self, name: &str, head: Sha, content: &CheckContent) -> Result<()> {
        if self.is_shadow() {
            return Ok(());
        }
        let wanted = digest(serde_json::to_vec(content)?);
        let mut shown = self.shown_check(name, head)?;
        if shown.digest == wanted {
            return Ok(());
        }
        let was_green = shown.green;
        if shown.completed || shown.attempt == 0 {
            shown = ShownCheck { attempt: shown.attempt + 1, ..ShownCheck::default() };
        }
        // Until the write is known to have happened, an earlier success may be what shows.
        let green = content.state == CheckState::Success;
        shown = ShownCheck { digest: wanted, in_doubt: true, green: green || was_green, ..shown };
        self.store.save_check(head, name, &shown)?;
        let run = match shown.id {
            Some(id) => self.github.update_check(id, content)?,
            None => {
                let external_id = &external_id(&shown);
                self.github.create_check(&NewCheck { name, head, external_id }, content)?
            }
        };
        let completed = run.is_completed();
        // GitHub completes a run by itself after two weeks, and then ignores what we say.
        let digest =
            if completed == content.state.is_completed() { shown.digest } else { String::new() };
        let shown =
            ShownCheck { id: Some(run.id), completed, green, digest, in_doubt: false, ..shown };
        Ok(self.store.save_check(head, name, &shown)?)
    }

    /// Whether a success shows, or may.
    pub(crate) fn is_green(&self, name: &str, head: Sha) -> Result<bool> {
        Ok(self.stored_check(name, head)?.green)
    }

    /// Ends a check that would otherwise spin for ever.
    pub fn abandon_check(&self, name: &str, head: Sha, reason: &str) -> Result<()> {
        let shown = self.shown_check(name, head)?;
        if shown.id.is_none() || shown.completed {
            return Ok(());
        }
        self.show_check(
            name,
            head,
            &CheckContent::new(CheckState::Cancelled, "Cancelled", reason.into()),
        )
    }

    /// What GitHub has. After a write with no answer, that takes a look.
    fn shown_check(&self, name: &str, head: Sha) -> Result<ShownCheck> {
        let mut shown = self.stored_check(name, head)?;
        if shown.in_doubt {
            let runs = self.github.own_checks(self.daemon.config.github.app_id, head, name)?;
            let run = runs.into_iter().find(|run| run.external_id == Some(external_id(&shown)));
            shown.id = run.as_ref().map(|run| run.id);
            shown.completed = run.is_some_and(|run| run.is_completed());
            if !shown.completed {
                shown.digest.clear();
            }
            shown.in_doubt = false;
            self.store.save_check(head, name, &shown)?;
        }
        Ok(shown)
    }

    /// Soon after a restore, GitHub may have checks that the store does not.
    fn stored_check(&self, name: &str, head: Sha) -> Result<ShownCheck> {
        let stored = self.store.check(head, name)?;
        if stored.is_some() || !self.predates_restore(self.now() - RELEARNING)? {
            return Ok(stored.unwrap_or_default());
        }
        let runs = self.github.own_checks(self.daemon.config.github.app_id, head, name)?;
        let attempt = |run: &CheckRun| run.external_id.as_ref()?.rsplit('-').next()?.parse().ok();
        let newest = runs.iter().max_by_key(|run| run.id).map(|run| ShownCheck {
            attempt: runs.iter().filter_map(attempt).max().unwrap_or(1),
            id: Some(run.id),
            completed: run.is_completed(),
            green: run.is_completed(),
            ..ShownCheck::default()
        });
        let shown = newest.unwrap_or_default();
        self.store.save_check(head, name, &shown)?;
        Ok(shown)
    }
}

fn external_id(check: &ShownCheck) -> String {
    format!("attempt-{}", check.attempt)
}
