//! Decides what a command asks for, and whether its author may. Nothing is stored here.

use serde_json::json;

use super::parse::{Command, Refusal, Typed, Verb};
use super::{Said, targets};
use crate::backport::request::Options;
use crate::backport::{self, Ask, Request, State};
use crate::engine::{Context, Result};
use crate::gate::{self, Backport};
use crate::github::Pull;
use crate::ids::Number;
use crate::store::PullState;
use crate::text::markdown::{code, inline};

pub enum Order {
    /// Another bot answers it.
    NotOurs,
    Reply(String),
    Requests {
        asks: Vec<Ask>,
        changed: Vec<Request>,
    },
    Backport(Box<Backport>),
    Release {
        by_owner: bool,
        arguments: String,
    },
}

type Answer<T = Order> = Result<Result<T, Refusal>>;

fn refuse<T>(reason: impl Into<String>) -> Answer<T> {
    Ok(Err(Refusal::new(reason)))
}

pub fn interpret(cx: &Context<'_>, pull: Option<&Pull>, said: &Said, typed: &Typed) -> Answer {
    let gated = cx.store.backport(said.issue)?.filter(Backport::is_open);
    // Where there is no gate, these belong to the team's own CI, however they are spelled.
    let name = typed.line.to_lowercase();
    if gated.is_none() && (name.starts_with("/ok") || name.starts_with("/retest")) {
        return Ok(Ok(Order::NotOurs));
    }
    let command = match &typed.command {
        Ok(command) => command,
        Err(refusal) => return Ok(Err(refusal.clone())),
    };
    if let Some(refusal) = lacks_right(cx, said, command)? {
        return Ok(Err(refusal));
    }
    let changed = |backport| Order::Backport(Box::new(backport));
    match (command, pull, gated) {
        (Command::Help, ..) => Ok(Ok(Order::Reply(cx.render("commands/help.md", &json!({}))?))),
        (Command::Release { arguments }, ..) => {
            let by_owner = !said.edited && cx.is_release_owner(&said.by)?;
            Ok(Ok(Order::Release { by_owner, arguments: arguments.clone() }))
        }
        (_, None, _) => refuse("It works on pull requests only."),
        (Command::Status, ..) => status(cx, said.issue),
        (Command::Backport { targets, with, options }, Some(pull), _) => {
            ask(cx, pull, said, (targets, with), options)
        }
        (Command::Steer { verb, targets }, ..) => steer(cx, said, *verb, targets),
        (.., None) => refuse("It works on open pull requests into a maintenance branch."),
        (Command::OkToTest { commit }, _, Some(gated)) => {
            Ok(gate::approve(cx, gated, said, commit)?.map(changed))
        }
        (Command::Retest { full }, _, Some(gated)) => Ok(gate::retest(gated, *full).map(changed)),
        (Command::Waive { test, reason }, _, Some(gated)) => {
            Ok(gate::waive(cx, gated, said, test, reason)?.map(changed))
        }
    }
}

fn lacks_right(cx: &Context<'_>, said: &Said, command: &Command) -> Result<Option<Refusal>> {
    let reason = match command {
        Command::Help | Command::Status => return Ok(None),
        Command::Waive { .. } if !cx.is_release_owner(&said.by)? => {
            "Only a release owner can waive a failure."
        }
        Command::Waive { .. } | Command::OkToTest { .. } if said.edited => {
            "It is not taken from an edited comment. Post it again."
        }
        Command::Waive { .. } => return Ok(None),
        _ if cx.is_maintainer(&said.by)? => return Ok(None),
        _ => "It takes write access to this repository, or a place in one of the policy's teams.",
    };
    Ok(Some(Refusal::new(reason)))
}

fn status(cx: &Context<'_>, issue: Number) -> Answer {
    let served = cx.store.requests_served_by(issue)?;
    let text = backport::status_text(cx, served.last().map_or(issue, |request| request.anchor))?;
    Ok(Ok(Order::Reply(
        text.unwrap_or_else(|| "No backport of this pull request has been asked for.".into()),
    )))
}

fn ask(
    cx: &Context<'_>,
    pull: &Pull,
    said: &Said,
    (words, with): (&[String], &[Number]),
    options: &Options,
) -> Answer {
    let pattern = &cx.policy()?.backport.label;
    let labelled = pull.labels.iter().filter_map(|label| pattern.branch(&label.name));
    let words =
        if words.is_empty() { labelled.map(str::to_owned).collect() } else { words.to_vec() };
    if words.is_empty() {
        let newest = cx.maintained_branches()?.pop().unwrap_or_else(|| "<branch>".into());
        let refusal = Refusal::new("This pull request has no backport label, so name a branch.");
        return Ok(Err(refusal.instead(format!("/backport {newest}"))));
    }
    let (targets, from) =
        match (targets::find(cx, &words)?, targets::find(cx, options.from.as_slice())?) {
            (Ok(targets), Ok(mut from)) => (targets, from.pop()),
            (Err(refusal), _) | (_, Err(refusal)) => return Ok(Err(refusal)),
        };
    if !pull.is_open() && pull.merged_at.is_none() {
        return refuse("This pull request was closed without merging.");
    }
    for &number in with {
        match cx.read_pull(number)? {
            Some((_, known)) if known.state != PullState::Closed => {}
            Some(_) => return refuse(format!("#{number} was closed without merging.")),
            None => return refuse(format!("{number} is not the number of a pull request here.")),
        }
    }
    let mut asks = Vec::new();
    for target in targets.into_iter().filter(|target| *target != pull.base.branch) {
        if let Some(reason) = cx.policy()?.branches.closed.get(&target) {
            return refuse(format!("{} is closed: {}", code(&target), inline(reason)));
        }
        let (by, event) = (said.by.clone(), said.event.clone());
        let options = Options { from: from.clone(), ..options.clone() };
        let ask = Ask {
            by,
            at: said.at,
            event,
            label: None,
            anchor: pull.number,
            with: with.into(),
            target,
            options,
        };
        let grows = |request: &Request| with.iter().any(|number| !request.sources.contains(number));
        if let Some(open) =
            ask.standing_request(cx)?.filter(grows).and_then(|request| request.work.pull)
        {
            let refusal =
                Refusal::new(format!("#{open} is open already. Cancel it first, then ask again."));
            return Ok(Err(refusal.instead(format!("/backport cancel {}", ask.target))));
        }
        asks.push(ask);
    }
    if asks.is_empty() {
        return refuse("That is this pull request's own base.");
    }
    Ok(Ok(Order::Requests { asks, changed: Vec::new() }))
}

fn steer(cx: &Context<'_>, said: &Said, verb: Verb, words: &[String]) -> Answer {
    let mut requests = cx.store.requests_of(said.issue)?;
    requests.extend(cx.store.requests_served_by(said.issue)?);
    // For each target, the live request or else the last one.
    requests.sort_by_key(|request| {
        (request.target.clone(), !request.is_live(), request.anchor != said.issue, -request.id.0)
    });
    requests.dedup_by(|one, other| one.target == other.target);
    if !words.is_empty() {
        match targets::find(cx, words)? {
            Ok(targets) => requests.retain(|request| targets.contains(&request.target)),
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
    let (mut asks, mut changed) = (Vec::new(), Vec::new());
    for mut request in requests {
        match (verb, &request.state) {
            (Verb::Cancel, state) if !state.is_ending() => {
                let reason = format!("{} cancelled it", code(&said.by));
                request.enter(State::Withdrawn { reason }, cx.now());
            }
            (Verb::Confirm, State::ProbablyPresent { source, .. }) => {
                request.confirmed.push(*source)
            }
            (
                Verb::Force,
                State::ProbablyPresent { commit, .. } | State::Reverted { by: commit },
            ) => {
                request.work.overruled.push(*commit);
            }
            (Verb::Force, State::Open { .. }) if request.work.pull.is_none() => {
                request.work.stands_alone = true
            }
            (Verb::Retry, state) if !state.is_ending() => {
                request.work.pick_again = true;
                request.renewed_at = Some(said.at);
            }
            (Verb::Retry, State::Withdrawn { .. } | State::Refused { .. }) => {
                asks.push(Ask {
                    label: None,
                    ..Ask::again(&request, &said.by, said.at, said.event.clone())
                });
                continue;
            }
            _ => continue,
        }
        changed.push(request);
    }
    if asks.is_empty() && changed.is_empty() {
        let refusal = Refusal::new(match verb {
            Verb::Cancel => "No backport is under way there.",
            Verb::Retry => "There is no unfinished backport there to try again.",
            Verb::Confirm => "No backport is held as probably present there.",
            Verb::Force => "No backport is held there.",
        });
        return Ok(Err(refusal.instead("/backport status")));
    }
    Ok(Ok(Order::Requests { asks, changed }))
}
