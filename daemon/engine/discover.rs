//! Keeps the list of repositories that the App is installed on.

use std::time::Duration;

use chrono::SubsecRound;

use crate::clock::Time;
use crate::records::Subject;
use crate::store::{self, DAEMON, Repository, Store};
use crate::task::{Daemon, Result, WakeAt};

/// A repository that is found later was added after this, so all since then is owed an answer.
const LOOKED_AT: &str = "installations";
const INTERVAL: Duration = Duration::from_secs(1800);

/// Draws the line between a first start and the past.
pub(super) fn begin(store: &Store, now: Time) -> store::Result<()> {
    let scoped = store.scoped(DAEMON);
    if scoped.mark::<Time>(LOOKED_AT)?.is_none() {
        scoped.set_mark(LOOKED_AT, &now)?;
    }
    Ok(())
}

pub(super) fn installations(daemon: &Daemon, store: &Store) -> Result<WakeAt> {
    let now = daemon.now();
    // GitHub's times are whole seconds.
    let adopted_at = store.scoped(DAEMON).mark(LOOKED_AT)?.unwrap_or(now).trunc_subsecs(0);
    let known = store.repositories()?;
    let (mut served, mut fault) = (Vec::new(), None);
    for installation in daemon.app.installations()? {
        if installation.suspended_at.is_some() {
            continue;
        }
        // One installation's trouble must not hide the others' repositories.
        let Ok(found) =
            daemon.app.repositories(installation.id).map_err(|error| fault = Some(error))
        else {
            continue;
        };
        for found in found.into_iter().filter(|found| !found.archived) {
            let before = known.iter().find(|known| known.id == found.id);
            let repository = Repository {
                id: found.id,
                name: found.full_name,
                url: found.html_url,
                default_branch: found.default_branch,
                installation: installation.id,
                adopted_at: before.map_or(adopted_at, |before| before.adopted_at),
                active: true,
            };
            if before != Some(&repository) {
                store.atomically(|| {
                    store.save_repository(&repository)?;
                    store.scoped(repository.id).wake(&Subject::Sweep, now)
                })?;
            }
            served.push(repository.id);
        }
    }
    if let Some(fault) = fault {
        return Err(fault.into());
    }
    for gone in known.into_iter().filter(|known| known.active && !served.contains(&known.id)) {
        store.scoped(gone.id).clear_all()?;
        store.save_repository(&Repository { active: false, ..gone })?;
    }
    store.scoped(DAEMON).set_mark(LOOKED_AT, &now)?;
    Ok(Some(now + INTERVAL))
}
