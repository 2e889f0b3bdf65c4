//! After a restore, learns from GitHub what was decided since the backup, before anything is done.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::sweep;
use crate::clock::Time;
use crate::ids::Number;
use crate::task::{Context, Result, unless_refused};
use crate::{backport, release};

const MARK: &str = "caught up";

/// Stored, so that a rate limit does not send a long catch-up back to its start.
#[derive(Serialize, Deserialize)]
struct Progress {
    restored_at: Time,
    /// The first thread still to be read. `None` once all are.
    next: Option<Number>,
}

pub(super) fn catch_up(cx: &Context<'_>) -> Result<()> {
    let Some(restored_at) = cx.restored_at()? else { return Ok(()) };
    let progress = cx.store.mark::<Progress>(MARK)?.filter(|it| it.restored_at == restored_at);
    let Some(first) = progress.map_or(Some(Number(0)), |progress| progress.next) else {
        return Ok(());
    };
    let mut threads = BTreeSet::new();
    for issue in sweep::updated_issues(cx)? {
        release::take_back(cx, &issue)?;
        threads.insert(issue.number);
        // The edit of a comment need not count as an update of its thread.
        threads.extend(cx.store.requests_served_by(issue.number)?.iter().map(|it| it.anchor));
    }
    threads.extend(cx.store.all_live_requests()?.iter().map(|request| request.anchor));
    for &thread in threads.range(first..) {
        cx.store.set_mark(MARK, &Progress { restored_at, next: Some(thread) })?;
        let comments = unless_refused(cx.github.comments(thread))?.unwrap_or_default();
        backport::take_back(cx, thread, &comments)?;
        release::end_answered(cx, (thread, &comments))?;
    }
    cx.store.atomically(|| {
        threads.iter().try_for_each(|&thread| backport::show_status(cx, thread))?;
        cx.wake_all()?;
        Ok(cx.store.set_mark(MARK, &Progress { restored_at, next: None })?)
    })
}
