//! What people ask for on a pull request or an issue, by label and by comment.

mod interpret;
mod labels;
mod parse;
mod targets;

use std::time::Duration;

use serde_json::json;

pub use parse::{COMMAND_LIMIT, Refusal, nearest, split_waiver};

use crate::clock::Time;
use crate::engine::{Context, Result};
use crate::github::{Pull, Reaction};
use crate::ids::{CommentId, Number};
use crate::release;
use crate::text::digest;
use interpret::Order;
use parse::Typed;

const STRANGERS_ANSWERS_AN_HOUR: usize = 15;

/// Who gave a command, and where.
#[derive(Clone, Debug)]
pub struct Said {
    pub issue: Number,
    pub comment: CommentId,
    pub by: String,
    pub at: Time,
    /// Anyone who can write to the repository can edit anyone's comment.
    pub edited: bool,
    /// Names this command for good, as a key for whatever comes of it.
    pub event: String,
}

/// Acts once on each label and command, in the order in which they were given.
pub fn obey(cx: &Context<'_>, issue: Number, pull: Option<&Pull>) -> Result<()> {
    let commands = unanswered(cx, issue)?;
    let mut labels = Vec::new();
    if let Some(pull) = pull {
        labels::withdraw_unlabelled(cx, pull)?;
        labels = labels::unanswered(cx, pull)?;
    }
    let mut labels = labels.into_iter().peekable();
    for (said, typed) in commands {
        // In a tie the label comes last, so that a `cancel` cannot swallow it.
        while let Some(label) = labels.next_if(|label| label.at < said.at) {
            label.answer(cx)?;
        }
        answer(cx, pull, &said, typed)?;
    }
    labels.try_for_each(|label| label.answer(cx))
}

fn unanswered(cx: &Context<'_>, issue: Number) -> Result<Vec<(Said, Typed)>> {
    let comments = match cx.github.comments(issue) {
        Err(error) if error.is_not_found() => Vec::new(),
        comments => comments?,
    };
    let mut commands = Vec::new();
    for comment in
        comments.into_iter().filter(|comment| comment.created_at >= cx.repository.adopted_at)
    {
        let Some(user) = comment.user.filter(|user| !user.is_bot()) else { continue };
        for typed in parse::parse(&comment.body) {
            // With the line in its name, mending a typo counts, and any other edit does not.
            let event = format!("comment {} {}", comment.id, digest(&typed.line));
            if !cx.store.is_consumed(&event)? {
                let (by, at) = (user.login.clone(), comment.updated_at);
                let edited = comment.updated_at > comment.created_at;
                commands.push((Said { issue, comment: comment.id, by, at, edited, event }, typed));
            }
        }
    }
    commands.sort_by_key(|(said, _)| said.at);
    Ok(commands)
}

/// Everything that GitHub must be asked comes first; then the command's effect, its answer and
/// the note that it was obeyed are stored as one.
fn answer(cx: &Context<'_>, pull: Option<&Pull>, said: &Said, typed: Typed) -> Result<()> {
    let order = interpret::interpret(cx, pull, said, &typed)?;
    let only_talk = matches!(order, Ok(Order::Reply(_)) | Err(_));
    if only_talk && !cx.is_maintainer(&said.by)? && !has_room_for_a_stranger(cx)? {
        return Ok(cx.store.consume(&said.event)?);
    }
    let reply = |text: &str| cx.post(said.issue, &format!("reply {}", said.event), text);
    cx.store.atomically(|| {
        cx.store.consume(&said.event)?;
        let outcome = match order {
            Ok(Order::NotOurs) => return Ok(()),
            Ok(Order::Reply(text)) => Ok(reply(&text)?),
            Ok(Order::Requests { asks, changed }) => {
                changed.iter().try_for_each(|request| request.save_and_wake(cx))?;
                Ok(asks.into_iter().try_for_each(|ask| ask.store(cx))?)
            }
            Ok(Order::Backport(backport)) => Ok(cx.store.save_backport(&backport)?),
            Ok(Order::Release { by_owner, arguments }) => {
                release::obey(cx, said, by_owner, &arguments)?
            }
            Err(refusal) => Err(refusal),
        };
        let Err(refusal) = outcome else { return cx.react(said.comment, Reaction::Accepted) };
        let values = json!({ "by": said.by, "line": typed.line, "refusal": refusal });
        reply(&cx.render("commands/refusal.md", &values)?)?;
        cx.react(said.comment, Reaction::Refused)
    })
}

/// Anyone can comment, and each answer uses up GitHub's allowance for backports.
fn has_room_for_a_stranger(cx: &Context<'_>) -> Result<bool> {
    const MARK: &str = "answers to strangers";
    let mut answers: Vec<Time> = cx.store.mark(MARK)?.unwrap_or_default();
    answers.retain(|&at| cx.now() < at + Duration::from_hours(1));
    answers.push(cx.now());
    let has_room = answers.len() <= STRANGERS_ANSWERS_AN_HOUR;
    if has_room {
        cx.store.set_mark(MARK, &answers)?;
    }
    Ok(has_room)
}
