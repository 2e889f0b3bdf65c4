//! The App, its installations, tokens and delivery log, and accounts.

use chrono::{SubsecRound, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Handler::{App, Token as WithToken};
use super::{Answer, Call, Route, acknowledged, created, ok};
use crate::lock;
use crate::model::World;
use crate::model::app::{self, Installation, Level, Permissions, Token};
use crate::refusal::{Outcome, Refusal};
use crate::server::auth::Caller;
use crate::view::{View, extend};
use crate::webhooks::{Attempt, Delivery};

pub const ROUTES: &[Route] = &[
    ("GET /app", App(get)),
    ("GET /app/installations", App(installations)),
    ("GET /app/installations/{id}", App(get_installation)),
    ("POST /app/installations/{id}/access_tokens", App(create_token)),
    ("GET /repos/{owner}/{repo}/installation", App(repository_installation)),
    ("GET /app/hook/config", App(hook_config)),
    ("GET /app/hook/deliveries", App(deliveries)),
    ("POST /app/hook/deliveries/{id}/attempts", App(redeliver)),
    ("GET /installation/repositories", WithToken("metadata=read", repositories)),
    ("GET /rate_limit", WithToken("metadata=read", rate_limit)),
    ("GET /users/{login}", WithToken("metadata=read", user)),
    ("GET /orgs/{org}/teams/{team}/memberships/{login}", WithToken("members=read", membership)),
];

fn get(World { site, .. }: &mut World, _: &Call) -> Answer {
    let count = json!({"installations_count": site.app.installations.len()});
    ok(extend(site.integration(app::ID), count))
}

fn installations(World { site, .. }: &mut World, call: &Call) -> Answer {
    call.page(&site.app.installations, |installation| site.installation(installation)).answer()
}

fn installation(world: &World, id: Option<u64>) -> Outcome<&Installation> {
    id.and_then(|id| world.site.app.installation(id)).ok_or_else(Refusal::not_found)
}

fn get_installation(world: &mut World, call: &Call) -> Answer {
    ok(world.site.installation(installation(world, call.number("id").ok())?))
}

fn repository_installation(world: &mut World, call: &Call) -> Answer {
    let index = world.find(call.text("owner"), call.text("repo"));
    let id = index.and_then(|index| world.repositories[index].installation);
    ok(world.site.installation(installation(world, id)?))
}

#[derive(Deserialize)]
struct Narrowing {
    #[serde(default)]
    repositories: Vec<String>,
    #[serde(default)]
    repository_ids: Vec<u64>,
    permissions: Option<Permissions>,
}

fn create_token(world: &mut World, call: &Call) -> Answer {
    let installation = installation(world, call.number("id").ok())?.id;
    let asked: Narrowing = call.body()?;
    let granted = &world.site.app.permissions;
    let mut permissions = asked.permissions.unwrap_or_else(|| granted.clone());
    if permissions.iter().any(|(name, level)| granted.get(name) < Some(level)) {
        let message = "The permissions requested are not granted to this installation.";
        return Err(Refusal::new(422, message));
    }
    permissions.entry("metadata".into()).or_insert(Level::Read);

    let own = || world.repositories.iter().filter(|repo| repo.installation == Some(installation));
    let by_name = asked.repositories.iter().map(|name| own().find(|repo| repo.name == *name));
    let by_id = asked.repository_ids.iter().map(|id| own().find(|repo| repo.id == *id));
    let ids: Option<Vec<_>> = by_name.chain(by_id).map(|repo| Some(repo?.id)).collect();
    let unknown = "There is at least one repository that does not exist or is not accessible \
                   to the parent installation.";
    let repositories = Some(ids.ok_or(Refusal::new(422, unknown))?).filter(|ids| !ids.is_empty());

    let secret = format!("ghs_{}", hex::encode(Sha256::digest(world.site.next_id().to_be_bytes())));
    let expires_at = world.site.clock.stamp() + TimeDelta::hours(1);
    // Libraries compare it with the machine's clock, wherever the fake's stands.
    let told = Utc::now().trunc_subsecs(0) + TimeDelta::hours(1);
    let reply = json!({
        "token": secret, "expires_at": told, "permissions": permissions,
        "repository_selection": "selected",
    });
    world
        .site
        .app
        .tokens
        .insert(secret, Token { installation, permissions, repositories, expires_at });
    created(reply)
}

fn hook_config(world: &mut World, _: &Call) -> Answer {
    let mut config = json!({"content_type": "json", "insecure_ssl": "0", "secret": "********"});
    if let Some(url) = world.site.webhooks.url() {
        config["url"] = url.into();
    }
    ok(config)
}

/// GitHub keeps three days of them. Newest first.
fn recent_attempts(world: &World) -> impl Iterator<Item = Attempt> {
    let oldest = world.site.clock.now() - TimeDelta::days(3);
    world.site.webhooks.attempts().into_iter().rev().filter(move |attempt| attempt.at >= oldest)
}

fn deliveries(world: &mut World, call: &Call) -> Answer {
    // A delivery that nothing answered is in neither range.
    let statuses = match call.query("status").as_deref() {
        Some("success") => 200..400,
        Some("failure") => 400..600,
        _ => 0..600,
    };
    let attempts = recent_attempts(world).filter(|attempt| statuses.contains(&attempt.status));
    let show = |Attempt { id, delivery, status, at }: &Attempt| {
        let description = match status {
            0 => "failed to connect to host".to_owned(),
            200..300 => "OK".to_owned(),
            _ => format!("Invalid HTTP Response: {status}"),
        };
        json!({
            "id": id, "guid": delivery.guid, "delivered_at": at, "redelivery": delivery.redelivery,
            "duration": 0.01, "status": description, "status_code": status,
            "event": delivery.event, "action": delivery.action,
            "installation_id": delivery.installation, "repository_id": delivery.repository,
        })
    };
    call.cursor_page("cursor", attempts.map(|attempt| (attempt.id, attempt)).collect(), show)
        .answer()
}

fn redeliver(world: &mut World, call: &Call) -> Answer {
    let id = call.number("id")?;
    let attempt = recent_attempts(world).find(|attempt| attempt.id == id);
    let delivery = attempt.ok_or_else(Refusal::not_found)?.delivery;
    world.site.webhooks.enqueue(Delivery { redelivery: true, ..delivery });
    acknowledged(202)
}

fn repositories(World { site, repositories }: &mut World, call: &Call) -> Answer {
    let visible = repositories.iter().filter(|repo| call.caller.sees(repo));
    call.page(visible, |repo| View { site, repo }.repository()).wrapped(|items, total| {
        json!({"total_count": total, "repository_selection": "selected", "repositories": items})
    })
}

fn rate_limit(world: &mut World, call: &Call) -> Answer {
    let Caller::Installation(token) = &call.caller else {
        return Err(Refusal::new(404, "Rate limiting is not enabled."));
    };
    let quota = lock(call.meter).quota(token.installation, world.site.clock.now()).json();
    let search = json!({"limit": 30, "used": 0, "remaining": 30, "reset": quota["reset"]});
    ok(json!({"rate": quota, "resources": {"core": quota, "search": search}}))
}

fn user(World { site, .. }: &mut World, call: &Call) -> Answer {
    let profile = json!({
        "name": null, "company": null, "blog": "", "location": null, "email": null, "bio": null,
        "hireable": null, "public_repos": 0, "public_gists": 0, "followers": 0, "following": 0,
        "created_at": site.started_at, "updated_at": site.started_at,
    });
    ok(extend(site.user(&site.login(call.text("login"))?), profile))
}

fn membership(World { site, .. }: &mut World, call: &Call) -> Answer {
    let (organization, login) = (site.login(call.text("org"))?, site.login(call.text("login"))?);
    let own = match &call.caller {
        Caller::Installation(token) => site.app.installation(token.installation),
        _ => None,
    };
    let foreign = own.is_some_and(|installation| installation.account != organization);
    let members = site.teams.get(&(organization, call.text("team").to_owned()));
    if foreign || !members.is_some_and(|members| members.contains(&login)) {
        return Err(Refusal::not_found());
    }
    ok(json!({"url": call.list_url, "role": "member", "state": "active"}))
}
