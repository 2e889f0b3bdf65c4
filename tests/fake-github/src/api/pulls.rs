//! Pull requests and reviews.

use serde::Deserialize;
use serde_json::json;

use super::Handler::Repo;
use super::{Answer, Call, Route, created, ok};
use crate::act::Act;
use crate::model::State;
use crate::model::issue::{Pull, Review};

const READ: &str = "pull_requests=read";
const WRITE: &str = "pull_requests=write";

pub const ROUTES: &[Route] = &[
    ("GET /pulls", Repo(READ, list)),
    ("POST /pulls", Repo(WRITE, create)),
    ("GET /pulls/{number}", Repo("pull_requests=read; contents=read", get)),
    ("PATCH /pulls/{number}", Repo(WRITE, update)),
    ("PUT /pulls/{number}/merge", Repo("contents=write", merge)),
    ("GET /pulls/{number}/commits", Repo(READ, commits)),
    ("GET /pulls/{number}/reviews", Repo(READ, reviews)),
    ("POST /pulls/{number}/reviews", Repo(WRITE, review)),
    ("GET /pulls/{number}/requested_reviewers", Repo(READ, reviewers)),
    ("POST /pulls/{number}/requested_reviewers", Repo(WRITE, request_reviews)),
    ("GET /commits/{sha}/pulls", Repo(READ, of_commit)),
];

fn list(act: &mut Act, call: &Call) -> Answer {
    // GitHub ignores a `head` that lacks its `owner:`, and lists everything.
    let (head, base) = (call.query("head").filter(|head| head.contains(':')), call.query("base"));
    let (view, issues) = (act.view(), &act.repo.issues);
    let mut pulls: Vec<_> = (act.repo.pulls.values())
        .filter(|pull| call.wants_state(&issues[&pull.number]))
        .filter(|pull| head.as_ref().is_none_or(|head| *head == view.branch_label(&pull.head)))
        .filter(|pull| base.as_ref().is_none_or(|base| *base == pull.base))
        .collect();
    let direction =
        if call.query("sort").is_none_or(|by| by == "created") { "desc" } else { "asc" };
    call.order(&mut pulls, |pull| issues[&pull.number].updated_at, direction);
    call.page(pulls, |pull| view.listed_pull(pull)).answer()
}

fn create(act: &mut Act, call: &Call) -> Answer {
    let number = act.open_pull(call.body()?)?;
    created(act.view().pull(act.repo.pull(number)?))
}

fn get(act: &mut Act, call: &Call) -> Answer {
    let number = call.number("number")?;
    act.try_merging(number)?;
    ok(act.view().pull(act.repo.pull(number)?))
}

#[derive(Deserialize)]
struct Change {
    title: Option<String>,
    body: Option<String>,
    state: Option<State>,
    base: Option<String>,
}

fn update(act: &mut Act, call: &Call) -> Answer {
    let (number, change): (_, Change) = (call.number("number")?, call.body()?);
    act.repo.pull(number)?;
    act.edit(number, change.title.as_deref(), change.body.as_deref())?;
    if let Some(base) = change.base {
        act.retarget(number, &base)?;
    }
    if let Some(state) = change.state {
        act.set_state(number, state)?;
    }
    ok(act.view().pull(act.repo.pull(number)?))
}

fn merge(act: &mut Act, call: &Call) -> Answer {
    let sha = act.merge(call.number("number")?, &call.body()?)?;
    ok(json!({"sha": sha, "merged": true, "message": "Pull Request successfully merged"}))
}

fn commits(act: &mut Act, call: &Call) -> Answer {
    let commits = act.repo.pull(call.number("number")?)?.commits.iter().take(250);
    call.page(commits, |sha| act.view().commit(sha)).answer()
}

fn reviews(act: &mut Act, call: &Call) -> Answer {
    let pull = act.repo.pull(call.number("number")?)?;
    call.page(&pull.reviews, |review| act.view().review(pull.number, review)).answer()
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "SCREAMING_SNAKE_CASE")]
enum NewReview {
    Approve,
    RequestChanges,
    Comment,
}

fn review(act: &mut Act, call: &Call) -> Answer {
    let review = match call.body()? {
        NewReview::Approve => Review::Approved,
        NewReview::RequestChanges => Review::ChangesRequested,
        NewReview::Comment => Review::Commented,
    };
    let number = call.number("number")?;
    let submitted = act.review(number, review)?;
    ok(act.view().review(number, &submitted))
}

fn reviewers(act: &mut Act, call: &Call) -> Answer {
    let pull = act.view().listed_pull(act.repo.pull(call.number("number")?)?);
    ok(json!({"users": pull["requested_reviewers"], "teams": pull["requested_teams"]}))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reviewers {
    reviewers: Vec<String>,
    team_reviewers: Vec<String>,
}

fn request_reviews(act: &mut Act, call: &Call) -> Answer {
    let (number, asked): (_, Reviewers) = (call.number("number")?, call.body()?);
    act.request_reviews(number, &asked.reviewers, &asked.team_reviewers)?;
    created(act.view().listed_pull(act.repo.pull(number)?))
}

/// The merged pull request that brought the commit in and, unless the commit is on the default
/// branch, the open and merged ones that have it.
fn of_commit(act: &mut Act, call: &Call) -> Answer {
    let (repo, sha) = (&*act.repo, act.repo.commit(call.text("sha"))?);
    let default = repo.git.branch(&repo.default_branch);
    let on_default = default.is_some_and(|tip| repo.git.contains(&tip, &sha));
    let brought = |pull: &&Pull| pull.merged.as_ref().is_some_and(|m| m.landed.contains(&sha));
    let has = |pull: &&Pull| {
        let abandoned = pull.merged.is_none() && repo.issues[&pull.number].state == State::Closed;
        !on_default && !abandoned && pull.commits.contains(&sha)
    };
    let pulls = repo.pulls.values().filter(|pull| brought(pull) || has(pull));
    call.page(pulls, |pull| act.view().listed_pull(pull)).answer()
}
