//! What `/ok to test`, `/retest`, `/waive` and the re-run button do to a pull request's record.

use stablehand_verify::verdict::Waiver;

use super::backport::{Backport, Clearance, Rerun, Standing};
use crate::commands::{Refusal, Said, nearest};
use crate::engine::{Context, Result, Subject};
use crate::ids::{Number, Sha};
use crate::text::markdown::code;

type Answer = Result<Result<Backport, Refusal>>;

pub fn approve(cx: &Context<'_>, mut backport: Backport, said: &Said, commit: &str) -> Answer {
    let head = backport.head.to_string();
    let refuse =
        |reason: &str| Ok(Err(Refusal::new(reason).instead(format!("/ok to test {head}"))));
    if !head.starts_with(commit) {
        return refuse("That commit is not the head. Review the head, and approve it.");
    }
    // Seven digits are cheap to forge, so a short id counts only if it can mean no other commit.
    if commit != head {
        let events = cx.github.events(backport.pull)?;
        let replaced = events
            .iter()
            .any(|event| event.event == "head_ref_force_pushed" && event.created_at > said.at);
        if replaced || cx.git().find_commit_by_prefix(commit).is_err() {
            return refuse(
                "That short id could mean another commit than the head. Give it in full.",
            );
        }
    }
    let needed = backport.clearance.is_none() || cx.policy()?.people.approve_all_heads;
    if needed {
        backport.clearance = Some(Clearance::Approved { by: said.by.clone() });
    }
    Ok(Ok(backport))
}

pub fn retest(mut backport: Backport, full: bool) -> Result<Backport, Refusal> {
    if backport.standing == Standing::NeedsApproval && backport.clearance.is_none() {
        let refusal = Refusal::new("This head has not been approved for testing.");
        return Err(refusal.instead(format!("/ok to test {}", backport.head)));
    }
    backport.rerun = backport.rerun.max(Some(if full { Rerun::Full } else { Rerun::FailedLanes }));
    Ok(backport)
}

/// Only a failure that this head has shown can be waived, so a waiver cannot outrun a push.
pub fn waive(
    cx: &Context<'_>,
    mut backport: Backport,
    said: &Said,
    test: &str,
    reason: &str,
) -> Answer {
    let report = backport.run.map(|run| cx.store.report(run)).transpose()?.flatten();
    let Some(report) = report else {
        return Ok(Err(Refusal::new(
            "No run has finished on this head, so there is nothing to waive yet.",
        )));
    };
    if !report.failures.iter().any(|failure| failure.is_waived_by(test)) {
        let blocking = report.failures.iter().filter(|failure| failure.blocking);
        let names: Vec<_> = blocking.map(|failure| failure.subject.name()).collect();
        let meant = nearest(test, names.iter().copied()).or(names.first().copied());
        let refusal =
            Refusal::new(format!("{} is not a failure that blocks this head.", code(test)));
        return Ok(Err(Refusal {
            instead: meant.map(|name| format!("/waive \"{name}\" {reason}")),
            ..refusal
        }));
    }
    backport.waivers.push(Waiver { test: test.into(), by: said.by.clone(), reason: reason.into() });
    Ok(Ok(backport))
}

/// GitHub's re-run button.
pub fn rerun(cx: &Context<'_>, head: Sha) -> Result<()> {
    cx.store.backports_at(head)?.iter().try_for_each(|backport| retry(cx, backport.pull))?;
    let mut tips = cx.store.tips()?;
    tips.retain(|tip| tip.commit == head && tip.health.is_some() && tip.running.is_empty());
    tips.iter_mut().try_for_each(|tip| tip.start_full(cx))
}

/// Repeats the lanes that did not pass, as `/retest` does.
pub fn retry(cx: &Context<'_>, pull: Number) -> Result<()> {
    let Some(Ok(backport)) =
        cx.store.backport(pull)?.filter(Backport::is_open).map(|open| retest(open, false))
    else {
        return Ok(());
    };
    cx.store.atomically(|| {
        cx.store.save_backport(&backport)?;
        cx.wake(&Subject::Pull(pull))
    })
}
