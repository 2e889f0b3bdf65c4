//! Whether a head may run on the fleet. Only who pushed it counts: a commit's author proves nothing.

use super::backport::{Backport, Clearance};
use crate::engine::{Context, Result};
use crate::github::Pull;

pub fn clearance(cx: &Context<'_>, pull: &Pull, backport: &Backport) -> Result<Option<Clearance>> {
    let known = backport.clearance.clone();
    if cx.policy()?.people.approve_all_heads {
        return Ok(known.filter(|known| matches!(known, Clearance::Approved { .. })));
    }
    if known.is_some() || pull.is_from_fork() {
        return Ok(known);
    }
    if cx.store.is_own_commit(backport.head)? {
        return Ok(Some(Clearance::OwnCommit));
    }
    match cx.github.pusher(&pull.head.branch, backport.head)? {
        // A restored database lacks the commits that were pushed after its backup.
        Some(pusher) if cx.is_own(Some(&pusher))? => {
            cx.store.add_own_commit(backport.head)?;
            Ok(Some(Clearance::OwnCommit))
        }
        Some(pusher) if cx.is_maintainer(&pusher.login)? => {
            Ok(Some(Clearance::Pushed { by: pusher.login }))
        }
        _ => Ok(None),
    }
}
