//! Issues, their events, labels and milestones.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Handler::Repo;
use super::{Answer, Call, Route, created, ok};
use crate::act::Act;
use crate::model::issue::Issue;
use crate::model::{Role, State};
use crate::refusal::{Outcome, Refusal};
use crate::server::auth::Caller;
use crate::view::extend;

pub const READ: &str = "issues=read; pull_requests=read";
pub const WRITE: &str = "issues=write; pull_requests=write";

pub const ROUTES: &[Route] = &[
    ("GET /issues", Repo("issues=read", list)),
    ("POST /issues", Repo("issues=write", create)),
    ("GET /issues/events", Repo(READ, all_events)),
    ("GET /issues/{number}", Repo("issues=read", get)),
    ("PATCH /issues/{number}", Repo(WRITE, update)),
    ("GET /issues/{number}/events", Repo(READ, events)),
    ("POST /issues/{number}/assignees", Repo(WRITE, assign)),
    ("GET /issues/{number}/labels", Repo(READ, labels_of)),
    ("POST /issues/{number}/labels", Repo(WRITE, add_labels)),
    ("DELETE /issues/{number}/labels/{name}", Repo(WRITE, remove_label)),
    ("GET /labels", Repo(READ, labels)),
    ("POST /labels", Repo(WRITE, create_label)),
    ("GET /labels/{name}", Repo(READ, label)),
    ("GET /milestones", Repo(READ, milestones)),
    ("POST /milestones", Repo(WRITE, create_milestone)),
];

/// The issue that the path names. Of the two permissions that its route accepts, writing needs
/// the one for its kind.
pub fn writable(act: &Act, call: &Call) -> Outcome<u64> {
    let number = act.repo.issue(call.number("number")?)?.number;
    let needs =
        if act.repo.pulls.contains_key(&number) { "pull_requests=write" } else { "issues=write" };
    call.caller.require(act.site, Role::None, needs)?;
    Ok(number)
}

fn triaged(act: &Act, call: &Call) -> Outcome<u64> {
    if matches!(&call.caller, Caller::Person(login) if act.repo.role(login) < Role::Triage) {
        return Err(Refusal::new(403, "Must have admin rights to Repository."));
    }
    writable(act, call)
}

fn list(act: &mut Act, call: &Call) -> Answer {
    let (since, creator) = (call.since()?, call.query("creator"));
    let labels = call.query("labels").unwrap_or_default();
    let labelled = |issue: &Issue| {
        let has = |name: &str| issue.labels.iter().any(|label| label.eq_ignore_ascii_case(name));
        labels.split_terminator(',').all(has)
    };
    let milestone = call.query("milestone");
    let in_milestone: &dyn Fn(Option<u64>) -> bool = match milestone.as_deref() {
        None => &|_| true,
        Some("*") => &|number| number.is_some(),
        Some("none") => &|number| number.is_none(),
        Some(text) => {
            let wanted = text.parse().ok().filter(|&number| act.repo.milestone(number).is_some());
            wanted.ok_or(Refusal::field("Issue", "milestone", "invalid"))?;
            &move |number| number == wanted
        }
    };
    let mut issues: Vec<_> = (act.repo.issues.values())
        .filter(|issue| issue.updated_at >= since && call.wants_state(issue))
        .filter(|issue| creator.is_some() || act.site.is_listed(issue.updated_at))
        .filter(|issue| labelled(issue) && in_milestone(issue.milestone))
        .filter(|issue| creator.as_ref().is_none_or(|login| *login == issue.author))
        .collect();
    call.order(&mut issues, |issue| issue.updated_at, "desc");
    call.page(issues, |issue| act.view().issue(issue)).answer()
}

fn show(act: &Act, number: u64) -> Outcome<Value> {
    Ok(act.view().issue(act.repo.issue(number)?))
}

fn get(act: &mut Act, call: &Call) -> Answer {
    ok(show(act, call.number("number")?)?)
}

#[derive(Deserialize)]
struct Change {
    title: Option<String>,
    body: Option<String>,
    state: Option<State>,
    milestone: Option<u64>,
    labels: Option<Vec<String>>,
    assignees: Option<Vec<String>>,
}

impl Change {
    /// Unlike the route that only assigns, these two refuse what they cannot do.
    fn read(act: &Act, call: &Call) -> Outcome<Self> {
        let change: Self = call.body()?;
        if change.assignees.iter().flatten().any(|login| !act.assignable(login)) {
            return Err(Refusal::field("Issue", "assignees", "invalid"));
        }
        if change.milestone.is_some_and(|number| act.repo.milestone(number).is_none()) {
            return Err(Refusal::field("Issue", "milestone", "invalid"));
        }
        Ok(change)
    }

    /// Lists replace what was there.
    fn apply(self, act: &mut Act, call: &Call, number: u64) -> Outcome<Value> {
        if call.body.get("milestone").is_some() {
            act.set_milestone(number, self.milestone)?;
        }
        if let Some(labels) = self.labels {
            let old = act.repo.issue(number)?.labels.clone();
            for dropped in old.iter().filter(|name| !labels.contains(name)) {
                act.remove_label(number, dropped)?;
            }
            act.add_labels(number, &labels)?;
        }
        if let Some(assignees) = self.assignees {
            act.repo.issues.entry(number).and_modify(|issue| {
                issue.assignees.retain(|login| assignees.contains(login));
            });
            act.assign(number, &assignees)?;
        }
        if let Some(state) = self.state {
            act.set_state(number, state)?;
        }
        show(act, number)
    }
}

fn create(act: &mut Act, call: &Call) -> Answer {
    let change = Change::read(act, call)?;
    let (title, body) = (change.title.as_deref(), change.body.as_deref());
    let number = act.open_issue(title.unwrap_or_default(), body.unwrap_or_default())?;
    created(change.apply(act, call, number)?)
}

fn update(act: &mut Act, call: &Call) -> Answer {
    let (number, change) = (triaged(act, call)?, Change::read(act, call)?);
    act.edit(number, change.title.as_deref(), change.body.as_deref())?;
    ok(change.apply(act, call, number)?)
}

/// Oldest first.
fn events(act: &mut Act, call: &Call) -> Answer {
    let number = act.repo.issue(call.number("number")?)?.number;
    let events = act.repo.events.iter().filter(|event| event.issue == number);
    let events = events.filter(|event| act.site.is_listed(event.at));
    call.page(events, |event| act.view().event(event)).answer()
}

/// Newest first, each with its issue as it is now.
fn all_events(act: &mut Act, call: &Call) -> Answer {
    let view = act.view();
    let page = call.page(act.repo.events.iter().rev(), |event| {
        extend(view.event(event), json!({"issue": view.issue(&act.repo.issues[&event.issue])}))
    });
    page.answer()
}

fn assign(act: &mut Act, call: &Call) -> Answer {
    let (number, change): (_, Change) = (triaged(act, call)?, call.body()?);
    act.assign(number, &change.assignees.unwrap_or_default())?;
    created(show(act, number)?)
}

fn labels_of(act: &mut Act, call: &Call) -> Answer {
    let names = &act.repo.issue(call.number("number")?)?.labels;
    call.page(names.iter().filter_map(|name| act.repo.label(name)), |l| act.view().label(l))
        .answer()
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    Bare(Vec<String>),
    Wrapped { labels: Vec<String> },
}

fn add_labels(act: &mut Act, call: &Call) -> Answer {
    let number = triaged(act, call)?;
    let (Names::Bare(labels) | Names::Wrapped { labels }) = call.body()?;
    if labels.is_empty() {
        return Err(Refusal::new(
            422,
            "Invalid request.\n\n1 item required; only 0 were supplied.",
        ));
    }
    act.add_labels(number, &labels)?;
    ok(act.view().labels(act.repo.issue(number)?))
}

fn remove_label(act: &mut Act, call: &Call) -> Answer {
    let number = triaged(act, call)?;
    act.remove_label(number, call.text("name"))?;
    ok(act.view().labels(act.repo.issue(number)?))
}

fn labels(act: &mut Act, call: &Call) -> Answer {
    call.page(&act.repo.labels, |label| act.view().label(label)).answer()
}

fn label(act: &mut Act, call: &Call) -> Answer {
    ok(act.view().label(act.repo.label(call.text("name")).ok_or_else(Refusal::not_found)?))
}

#[derive(Deserialize)]
struct NewLabel {
    name: String,
    color: Option<String>,
    description: Option<String>,
}

fn create_label(act: &mut Act, call: &Call) -> Answer {
    let NewLabel { name, color, description } = call.body()?;
    let color = color.as_deref().unwrap_or("ededed");
    let label = act.create_label(&name, color, description.as_deref())?;
    created(act.view().label(&label))
}

fn milestones(act: &mut Act, call: &Call) -> Answer {
    let open = call.query("state").as_deref() != Some("closed");
    let milestones = act.repo.milestones.iter().filter(|_| open);
    call.page(milestones, |milestone| act.view().milestone(milestone)).answer()
}

#[derive(Deserialize)]
struct NewMilestone {
    title: String,
}

fn create_milestone(act: &mut Act, call: &Call) -> Answer {
    let number = act.create_milestone(&call.body::<NewMilestone>()?.title)?;
    created(act.view().milestone(act.repo.milestone(number).ok_or_else(Refusal::not_found)?))
}
