//! Comments and reactions.

use serde::Deserialize;

use super::Handler::Repo;
use super::issues::{READ, WRITE, writable};
use super::{Answer, Call, Route, created, no_content, ok};
use crate::act::Act;
use crate::model::app::BOT;
use crate::server::http::Reply;

pub const ROUTES: &[Route] = &[
    ("GET /issues/comments", Repo(READ, list_all)),
    ("GET /issues/comments/{id}", Repo(READ, get)),
    ("PATCH /issues/comments/{id}", Repo(WRITE, update)),
    ("DELETE /issues/comments/{id}", Repo(WRITE, delete)),
    ("GET /issues/comments/{id}/reactions", Repo(READ, reactions)),
    ("POST /issues/comments/{id}/reactions", Repo(WRITE, react)),
    ("GET /issues/{number}/comments", Repo(READ, list)),
    ("POST /issues/{number}/comments", Repo(WRITE, create)),
];

fn list_all(act: &mut Act, call: &Call) -> Answer {
    let since = call.since()?;
    let mut comments: Vec<_> = act.repo.comments.iter().filter(|c| c.updated_at >= since).collect();
    // Without `sort`, `direction` is ignored.
    if call.query("sort").is_some() {
        call.order(&mut comments, |comment| comment.updated_at, "desc");
    }
    call.page(comments, |comment| act.view().comment(comment)).answer()
}

/// Always oldest first.
fn list(act: &mut Act, call: &Call) -> Answer {
    let (number, since) = (act.repo.issue(call.number("number")?)?.number, call.since()?);
    let comments = act.repo.comments.iter().filter(|c| c.issue == number && c.updated_at >= since);
    let comments = comments.filter(|c| c.author == BOT || act.site.is_listed(c.created_at));
    call.page(comments, |comment| act.view().comment(comment)).answer()
}

fn get(act: &mut Act, call: &Call) -> Answer {
    ok(act.view().comment(act.repo.comment(call.number("id")?)?))
}

#[derive(Deserialize)]
struct Text {
    body: String,
}

fn create(act: &mut Act, call: &Call) -> Answer {
    let id = act.comment(writable(act, call)?, &call.body::<Text>()?.body)?;
    created(act.view().comment(act.repo.comment(id)?))
}

fn update(act: &mut Act, call: &Call) -> Answer {
    act.edit_comment(call.number("id")?, &call.body::<Text>()?.body)?;
    get(act, call)
}

fn delete(act: &mut Act, call: &Call) -> Answer {
    act.delete_comment(call.number("id")?)?;
    no_content()
}

fn reactions(act: &mut Act, call: &Call) -> Answer {
    let content = call.query("content");
    let reactions = act.repo.comment(call.number("id")?)?.reactions.iter();
    let reactions =
        reactions.filter(|r| content.as_ref().is_none_or(|wanted| *wanted == r.content));
    call.page(reactions, |reaction| act.view().reaction(reaction)).answer()
}

#[derive(Deserialize)]
struct NewReaction {
    content: String,
}

fn react(act: &mut Act, call: &Call) -> Answer {
    let (reaction, new) = act.react(call.number("id")?, &call.body::<NewReaction>()?.content)?;
    Ok(Reply::json(if new { 201 } else { 200 }, &act.view().reaction(&reaction)))
}
