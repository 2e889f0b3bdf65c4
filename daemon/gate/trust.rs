//! Whether a head may run on the fleet. Only who pushed it counts: a commit's author proves nothing.

use crate::github::Pull;
use crate::records::{Backport, TrustReason};
use crate::task::{Context, Result};

pub fn reason(cx: &Context<'_>, pull: &Pull, backport: &Backport) -> Result<Option<TrustReason>> {
    let known = backport.trust.clone();
    if cx.policy()?.people.approve_all_heads {
        return Ok(known.filter(|known| matches!(known, TrustReason::Approved { .. })));
    }
    if known.is_some() || pull.is_from_fork() {
        return Ok(known);
    }
    if cx.store.is_own_commit(backport.head)? {
        return Ok(Some(TrustReason::OwnCommit));
    }
    match cx.github.pusher(&pull.head.branch, backport.head)? {
        // A restored database lacks the commits that were pushed after its backup.
        Some(pusher) if cx.is_own(Some(&pusher))? => {
            cx.store.add_own_commit(backport.head)?;
            Ok(Some(TrustReason::OwnCommit))
        }
        Some(pusher) if cx.is_maintainer(&pusher.login)? => {
            Ok(Some(TrustReason::Pushed { by: pusher.login }))
        }
        _ => Ok(None),
    }
}
