//! Makes up for lost webhooks of outside checks, whose changes show in no list of what is new.

use crate::records::{Backport, BackportState, Subject};
use crate::task::{Context, Result, TaskError};

/// For one sweep. Each costs two calls, and the rest come first next time.
const MOST_GREEN: usize = 50;
const MOST_OTHERS: usize = 25;

pub(crate) fn poll_outside_checks(cx: &Context<'_>) -> Result<()> {
    let mut open = cx.store.all_open_backports()?;
    open.retain(|backport| !backport.outside.is_empty());
    let polled_at = cx.cache(|cache| {
        cache.outside_polled_at.retain(|pull, _| open.iter().any(|open| open.pull == *pull));
        cache.outside_polled_at.clone()
    });
    open.sort_by_key(|backport| (polled_at.get(&backport.pull), backport.pull));
    let (green, others): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|backport| backport.state == BackportState::Passed);
    // After a start, any of them may have turned red unseen.
    let unseen = green.iter().filter(|backport| !polled_at.contains_key(&backport.pull)).count();
    let green = green.into_iter().take(unseen.max(MOST_GREEN));
    for backport in green.chain(others.into_iter().take(MOST_OTHERS)) {
        let pull = backport.pull;
        match poll(cx, backport) {
            Err(limit @ TaskError::Limited(_)) => return Err(limit),
            Ok(()) => {}
            // Its own task meets the failure again, with back-off.
            Err(_) => cx.wake(&Subject::Pull(pull))?,
        }
        cx.cache(|cache| cache.outside_polled_at.insert(pull, cx.now()));
    }
    Ok(())
}

/// News is stored, so that green is revoked even if the pull request cannot be read.
fn poll(cx: &Context<'_>, mut backport: Backport) -> Result<()> {
    let names: Vec<_> = backport.outside.keys().cloned().collect();
    let outside = cx.github.outside_checks(backport.head, &names)?;
    if outside == backport.outside {
        return Ok(());
    }
    backport.note_outside(outside);
    cx.store.atomically(|| {
        super::save(cx, &backport)?;
        cx.wake(&Subject::Pull(backport.pull))
    })
}
