//! Stores deliveries, and wakes what they point at.

use super::{Daemon, Subject};
use crate::clock::Time;
use crate::github::webhook::{self, Change, Hint};
use crate::store::{DAEMON, Delivery, Ledger, Result, Store};

impl Daemon {
    /// Takes deliveries whose signatures were checked. Once this returns they cannot be lost.
    pub fn receive(&self, store: &Store, deliveries: &[Delivery]) -> Result<()> {
        let now = self.now();
        let hints: Vec<_> = deliveries.iter().map(|delivery| self.hint(delivery)).collect();
        store.atomically(|| -> Result<()> {
            for (delivery, hint) in deliveries.iter().zip(hints) {
                if !store.add_delivery(delivery, now)? {
                    continue;
                }
                match hint {
                    Some(Hint::Repository(id, change)) => {
                        if !store.ledger(id).repository()?.is_some_and(|known| known.active) {
                            store.ledger(DAEMON).wake(&Subject::Installations, now)?;
                        }
                        follow(store.ledger(id), change, now)?;
                    }
                    Some(Hint::Installations) => {
                        store.ledger(DAEMON).wake(&Subject::Installations, now)?;
                    }
                    None => {}
                }
            }
            Ok(())
        })?;
        self.turns.notify();
        Ok(())
    }

    fn hint(&self, delivery: &Delivery) -> Option<Hint> {
        let hint = webhook::hint(&delivery.event, &delivery.body, self.config.github.app_id);
        let unreadable = |error: &_| tracing::warn!(delivery.guid, "left to the sweep: {error}");
        hint.inspect_err(unreadable).ok().flatten()
    }
}

fn follow(ledger: Ledger<'_>, change: Change, now: Time) -> Result<()> {
    let subjects = match change {
        Change::Pull(number) => vec![Subject::Pull(number)],
        Change::Issue(number) => vec![Subject::Issue(number)],
        // A person can push a commit of ours too, by fast-forwarding its target.
        Change::Push { after, by_bot: true } if ledger.is_own_commit(after)? => Vec::new(),
        Change::Push { .. } => vec![Subject::Fetch],
        Change::Rerun(head) => vec![Subject::Rerun(head)],
        Change::Release => vec![Subject::Releases],
        Change::Checked { head, name } => {
            let waiting = ledger.backports_at(head)?.into_iter();
            let waiting = waiting
                .filter(|backport| backport.is_open() && backport.outside.contains_key(&name));
            let releases = ledger.open_releases()?;
            let is_judged = releases.iter().any(|release| release.checklist.commit == Some(head));
            let pulls = waiting.map(|backport| Subject::Pull(backport.pull));
            pulls.chain(is_judged.then_some(Subject::Releases)).collect()
        }
    };
    subjects.iter().try_for_each(|subject| ledger.wake(subject, now))
}
