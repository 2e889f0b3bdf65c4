//! Commands that were answered before a restore, and that the database no longer knows of. The
//! answer on GitHub stands: none is answered again, and none that was refused runs now.

use super::interpret::{self, Effect};
use super::parse::{Command, CommandLine};
use crate::gate;
use crate::github::Pull;
use crate::records::{self, Backport, ReleaseStep};
use crate::task::{CommandError, Context, Invocation, Result};

/// What is left to do about a command that was accepted. `None` if it was not.
pub fn accepted(
    cx: &Context<'_>,
    pull: Option<&Pull>,
    invocation: &Invocation,
    typed: &CommandLine,
) -> Result<Option<Effect>> {
    if !cx.predates_restore(invocation.at)? {
        return Ok(None);
    }
    let own = cx.daemon.app.identity()?.login();
    if !cx.github.accepted_by(invocation.comment)?.iter().any(|user| user.login == own) {
        return Ok(None);
    }
    let gated = cx.store.backport(invocation.issue)?.filter(Backport::is_open);
    Ok(Some(match (&typed.command, gated) {
        // The reaction may be for another line, so its author's right is checked again.
        (Ok(Command::Waive { test, reason }), Some(gated))
            if !invocation.edited && cx.is_release_owner(&invocation.by)? =>
        {
            Effect::Backport(Box::new(gate::restore_waiver(cx, gated, invocation, (test, reason))?))
        }
        (Ok(Command::Release { arguments }), _) if is_in_the_checklist(arguments) => {
            Effect::Nothing
        }
        _ => match interpret::interpret(cx, pull, invocation, typed) {
            Ok(effect) => effect,
            Err(CommandError::Refused(_)) => Effect::Nothing,
            Err(CommandError::Failed(error)) => return Err(error),
        },
    }))
}

/// These get no reply that would show them to be done.
fn is_in_the_checklist(arguments: &str) -> bool {
    records::Command::parse(arguments).ok().flatten().is_some_and(|command| {
        matches!(command.step, ReleaseStep::Tick { .. } | ReleaseStep::Untick { .. })
    })
}
