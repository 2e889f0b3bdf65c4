//! A repository, its people, branches and their rules.

use serde_json::json;

use super::Handler::Repo;
use super::{Answer, Call, Route, no_content, ok};
use crate::act::Act;
use crate::model::Role;
use crate::refusal::{Outcome, Refusal};
use crate::view::extend;

pub const ROUTES: &[Route] = &[
    ("GET ", Repo("metadata=read", get)),
    ("GET /collaborators/{login}/permission", Repo("metadata=read", permission)),
    ("GET /activity", Repo("contents=read", activity)),
    ("GET /branches", Repo("contents=read", branches)),
    ("GET /branches/{*branch}/protection", Repo("administration=read", protection)),
    ("GET /branches/{*branch}", Repo("contents=read", branch)),
    ("GET /rules/branches/{*branch}", Repo("metadata=read", rules)),
    ("GET /commits/{*ref}", Repo("contents=read", commit)),
    ("DELETE /git/refs/{*ref}", Repo("contents=write", delete_ref)),
];

fn get(act: &mut Act, _: &Call) -> Answer {
    ok(extend(act.view().repository(), json!({"network_count": 0, "subscribers_count": 0})))
}

fn permission(act: &mut Act, call: &Call) -> Answer {
    let asked = call.text("login");
    let login =
        act.site.login(asked).map_err(|_| Refusal::new(404, format!("{asked} is not a user")))?;
    let role = act.repo.role(&login);
    let coarse = match role {
        Role::Triage => Role::Read,
        Role::Maintain => Role::Write,
        other => other,
    };
    let rights = json!({
        "pull": role >= Role::Read, "triage": role >= Role::Triage, "push": role >= Role::Write,
        "maintain": role >= Role::Maintain, "admin": role >= Role::Admin,
    });
    let name = if role == Role::None { json!("") } else { json!(role) };
    let user = extend(act.site.user(&login), json!({"role_name": name, "permissions": rights}));
    ok(json!({"permission": coarse, "role_name": name, "user": user}))
}

fn activity(act: &mut Act, call: &Call) -> Answer {
    let (name, actor, kind) = (call.query("ref"), call.query("actor"), call.query("activity_type"));
    let name = name.map(|name| format!("refs/heads/{}", name.trim_start_matches("refs/heads/")));
    let mut moves: Vec<_> = (act.repo.activity.iter())
        .filter(|moved| name.as_ref().is_none_or(|name| *name == moved.reference))
        .filter(|moved| actor.as_ref().is_none_or(|actor| *actor == moved.actor))
        .filter(|moved| kind.as_ref().is_none_or(|kind| kind == moved.kind))
        .map(|moved| (moved.id, moved))
        .collect();
    call.order(&mut moves, |(_, moved)| moved.at, "desc");
    call.cursor_page("after", moves, |moved| act.view().activity(moved)).answer()
}

fn branches(act: &mut Act, call: &Call) -> Answer {
    let branches = act.repo.git.references("refs/heads/");
    call.page(branches, |(name, sha)| act.view().listed_branch(&name, &sha)).answer()
}

fn tip(act: &Act, branch: &str) -> Outcome<String> {
    act.repo.git.branch(branch).ok_or_else(|| Refusal::new(404, "Branch not found"))
}

fn branch(act: &mut Act, call: &Call) -> Answer {
    let branch = call.text("branch");
    ok(act.view().branch(branch, &tip(act, branch)?))
}

fn expect_paid_plan(act: &Act) -> Outcome {
    let message = "Upgrade to GitHub Pro or make this repository public to enable this feature.";
    if act.repo.has_protection { Ok(()) } else { Err(Refusal::new(403, message)) }
}

fn protection(act: &mut Act, call: &Call) -> Answer {
    expect_paid_plan(act)?;
    let branch = call.text("branch");
    tip(act, branch)?;
    let rules = act.repo.protections.get(branch).filter(|rules| !rules.as_ruleset);
    ok(act.view().protection(branch, rules.ok_or(Refusal::new(404, "Branch not protected"))?))
}

fn rules(act: &mut Act, call: &Call) -> Answer {
    expect_paid_plan(act)?;
    let rules = act.repo.protections.get(call.text("branch")).filter(|rules| rules.as_ruleset);
    call.page(rules.into_iter().flat_map(|rules| act.view().rules(rules)), |rule| rule).answer()
}

fn commit(act: &mut Act, call: &Call) -> Answer {
    ok(act.view().commit(&act.repo.commit(call.text("ref"))?))
}

fn delete_ref(act: &mut Act, call: &Call) -> Answer {
    let name = format!("refs/{}", call.text("ref"));
    act.repo.git.reference(&name).ok_or(Refusal::new(422, "Reference does not exist"))?;
    let kept =
        |branch| act.repo.default_branch == branch || act.repo.protections.contains_key(branch);
    if name.starts_with("refs/pull/") || name.strip_prefix("refs/heads/").is_some_and(kept) {
        return Err(Refusal::new(422, "Cannot delete this branch"));
    }
    act.move_ref(&name, None)?;
    no_content()
}
