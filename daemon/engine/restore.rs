//! After a restore, learns from GitHub what was decided since the backup, before anything is done.

use std::collections::BTreeSet;

use super::sweep;
use crate::task::{Context, Result, unless_refused};
use crate::{backport, release};

/// Holds the time of the restore that has been caught up with.
const MARK: &str = "caught up";

pub(super) fn catch_up(cx: &Context<'_>) -> Result<()> {
    let restored_at = cx.restored_at()?;
    if restored_at.is_none() || cx.store.mark(MARK)? == restored_at {
        return Ok(());
    }
    let since = sweep::since(cx)?;
    for issue in cx.github.issues_by(&cx.daemon.app.identity()?.login(), since)? {
        release::take_back(cx, &issue)?;
    }
    for issue in cx.store.open_release_orders()?.into_iter().filter_map(|order| order.issue) {
        let comments = unless_refused(cx.github.comments(issue))?.unwrap_or_default();
        release::end_answered(cx, (issue, &comments))?;
    }
    // The edit of a comment need not count as an update of its thread.
    let mut sources = BTreeSet::from_iter(cx.store.all_live_requests()?.iter().map(|it| it.anchor));
    for pull in cx.github.issues_updated_since(since)?.into_iter().filter(|it| it.is_pull()) {
        sources.insert(pull.number);
        sources.extend(cx.store.requests_served_by(pull.number)?.iter().map(|it| it.anchor));
    }
    for &source in &sources {
        backport::take_back(cx, source)?;
    }
    cx.store.atomically(|| {
        sources.iter().try_for_each(|&source| backport::show_status(cx, source))?;
        cx.wake_all()?;
        Ok(cx.store.set_mark(MARK, &restored_at)?)
    })
}
