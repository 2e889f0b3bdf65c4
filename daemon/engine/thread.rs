//! Looks at a pull request or an issue as it stands now.

use super::{Again, Context, Fault, Result, Subject, policy};
use crate::ids::Number;
use crate::store::{KnownPull, PullState};
use crate::{backport, commands, gate, release};

pub(super) fn pull(cx: &Context<'_>, number: Number) -> Result<Again> {
    attend(cx, number).or_else(|fault| gate::doubt(cx, number).and(Err(fault)))
}

fn attend(cx: &Context<'_>, number: Number) -> Result<Again> {
    let now = cx.now();
    let Some(pull) = cx.github.pull(number)? else { return Ok(None) };
    let known = KnownPull::new(&pull, now);
    cx.store.save_pull(&known)?;
    // Commands may speak of the head, so it is noted first.
    gate::note(cx, &pull, &known)?;
    commands::obey(cx, number, Some(&pull))?;
    backport::follow_source(cx, &known)?;
    let again = gate::review(cx, &pull)?;
    backport::follow_backport(cx, &known)?;
    release::notice_pull(cx, &pull)?;
    if pull.is_open() && known.base == cx.repository.default_branch {
        policy::check(cx, &known)?;
    }
    if known.state == PullState::Merged && known.landed_as.is_none() {
        return Err(Fault::not_yet(format!("the commit that #{number} landed as")));
    }
    Ok(again)
}

pub(super) fn issue(cx: &Context<'_>, number: Number) -> Result<Again> {
    commands::obey(cx, number, None)?;
    cx.wake(&Subject::Releases)?;
    Ok(None)
}
