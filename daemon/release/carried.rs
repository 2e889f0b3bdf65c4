//! What a checklist's issue carries of its release, and how a restored daemon takes that back.

use super::follow::marker;
use crate::github::{Comment, Issue};
use crate::ids::Number;
use crate::records::{Finalized, Release, StepOutcome, StepRequest, StepStatus};
use crate::task::{Context, Result};

const PLACE: &str = "checklist";
/// The rest of an issue's body is for the checklist.
const LIMIT: usize = 30_000;

/// All but what is computed, and the runs, whose numbers a restored database gives out again.
pub(super) fn embed(cx: &Context<'_>, release: &Release) -> Result<String> {
    let (issue, checklist, remembered) = Default::default();
    let seal = release.seal.clone().map(|seal| Finalized { run: None, ..seal });
    let whole = Release { issue, checklist, remembered, seal, ..release.clone() };
    let texts = [cx.embed(PLACE, &whole)?, cx.embed(PLACE, &Release { seal: None, ..whole })?];
    Ok(texts.into_iter().find(|text| text.len() <= LIMIT).unwrap_or_default())
}

pub(crate) fn take_back(cx: &Context<'_>, issue: &Issue) -> Result<()> {
    let body = issue.body.as_deref().unwrap_or_default();
    let carried = cx.extract::<Release>(PLACE, body)?.filter(|it| body.contains(&marker(it)));
    let (Some(mut release), true) = (carried, cx.is_own(issue.user.as_ref())?) else {
        return Ok(());
    };
    release.issue = Some(issue.number);
    if let Some(stored) = cx.store.release(release.version)? {
        release.checklist = stored.checklist;
        let is_same = |seal: &Finalized| release.seal.as_ref().is_none_or(|it| it.at == seal.at);
        release.seal = stored.seal.filter(is_same).or(release.seal);
    }
    Ok(cx.store.save_release(&release)?)
}

/// A step that was under way at the backup, and has been answered since, is not taken again.
pub(crate) fn end_answered(cx: &Context<'_>, thread: (Number, &[Comment])) -> Result<()> {
    for order in cx.store.open_release_orders()? {
        if cx.find_comment(thread, &format!("reply {}", order.key))?.is_some() {
            let message = format!("Its outcome is on #{}.", thread.0);
            let outcome = Some(StepOutcome::new(StepStatus::Done, message));
            cx.store.save_release_order(&StepRequest { outcome, waiting_for: None, ..order })?;
        }
    }
    Ok(())
}
