use std::time::Duration;

use fake_github::{Level, Role};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Client, Scene};

#[test]
fn a_jwt_must_be_the_apps_and_short_lived() {
    let Scene { github, bot, .. } = Scene::new();
    let (id, now) = (github.app_id(), chrono::Utc::now().timestamp());
    let get = |iss, iat, exp| {
        Client::with_claims(&github, json!({"iss": iss, "iat": iat, "exp": exp})).get("/app")
    };
    assert_eq!(get(id, now, now + 600).ok()["slug"], "stablehand");
    get(id, now, now + 3600).refused(401, "too far in the future");
    get(id, now - 100, now - 1).refused(401, "Expiration time");
    get(id, now + 500, now + 590).refused(401, "Issued at");
    get(id + 1, now, now + 60).refused(404, "Integration not found");

    let jwt = Client::app(&github).token;
    let other = Client::with_claims(&github, json!({"exp": 0})).token;
    let spliced =
        format!("{}.{}", jwt.rsplit_once('.').unwrap().0, other.rsplit_once('.').unwrap().1);
    Client::with_token(&github, &spliced).get("/app").refused(401, "could not be decoded");
    Client::with_token(&github, &bot.token).get("/app").refused(401, "could not be decoded");
    Client::app(&github).get("/repos/acme/widgets").refused(401, "Bad credentials");
}

#[test]
fn a_token_lasts_an_hour_unless_it_is_expired_sooner() {
    let Scene { github, repo, bot, .. } = Scene::new();
    github.clock().advance(Duration::from_secs(3000));
    bot.get("").ok();
    github.clock().advance(Duration::from_secs(600));
    bot.get("").refused(401, "Bad credentials");

    let fresh = Client::installation(&github, &repo, json!({}));
    fresh.get("/rate_limit").ok();
    github.expire_tokens();
    fresh.get("/rate_limit").refused(401, "Bad credentials");
}

#[test]
fn a_token_sees_only_its_own_repositories() {
    let Scene { github, repo, .. } = Scene::new();
    let (sibling, foreign) = (github.repository("acme/gears"), github.repository("other/tools"));
    let app = Client::app(&github);
    let installations = [repo.installation_id(), foreign.installation_id()];
    assert_eq!(app.all("/app/installations?per_page=1", "id"), installations);
    assert_eq!(app.get("/repos/acme/gears/installation").ok()["id"], installations[0]);
    app.get(&format!("/app/installations/{}", installations[1])).ok();

    let whole = Client::installation(&github, &repo, json!({}));
    assert_eq!(whole.get("/installation/repositories").ok()["total_count"], 2);
    whole.get("/repos/other/tools").refused(404, "Not Found");
    let narrow = Client::installation(&github, &repo, json!({"repositories": ["widgets"]}));
    narrow.get("/repos/acme/gears").refused(404, "Not Found");

    whole.get("/repos/ACME/Gears").ok();
    sibling.uninstall();
    whole.get("/repos/acme/gears").refused(404, "Not Found");
    repo.uninstall();
    whole.get("/repos/acme/widgets").refused(401, "Bad credentials");
}

#[test]
fn a_missing_permission_is_named() {
    let Scene { github, repo, alice, bot } = Scene::new();
    let pull = alice.propose("main", "Fix", &[("b.txt", "")]);
    let issue = alice.open_issue("Bug", "");
    github.grant("issues", Level::Read);
    bot.post(&format!("/issues/{pull}/comments"), json!({"body": "Hi"})).ok();
    let refusal = bot.post(&format!("/issues/{issue}/comments"), json!({"body": "Hi"}));
    refusal.refused(403, "Resource not accessible by integration");
    assert_eq!(refusal.header("x-accepted-github-permissions"), "issues=write");

    let reader = Client::installation(&github, &repo, json!({"permissions": {"contents": "read"}}));
    assert_eq!(reader.get("/repos/acme/widgets/pulls").status, 403);
    let tokens = format!("/app/installations/{}/access_tokens", repo.installation_id());
    let greedy = Client::app(&github).post(&tokens, json!({"permissions": {"workflows": "write"}}));
    greedy.refused(422, "not granted");
}

#[test]
fn roles_and_teams_are_reported_as_github_does() {
    let Scene { github, repo, bot, .. } = Scene::new();
    repo.user("tom", Role::Triage);
    repo.user("eve", Role::None);
    for (login, permission) in [("Alice", "write"), ("tom", "read"), ("eve", "none")] {
        let answer = bot.get(&format!("/collaborators/{login}/permission")).ok();
        assert_eq!(answer["permission"], permission);
    }
    bot.get("/collaborators/nobody/permission").refused(404, "is not a user");

    github.team("acme/release", &["tom"]);
    let api = Client::with_token(&github, &bot.token);
    assert_eq!(api.get("/orgs/acme/teams/release/memberships/tom").ok()["state"], "active");
    api.get("/orgs/acme/teams/release/memberships/eve").refused(404, "Not Found");
    assert_eq!(api.get("/users/stablehand%5Bbot%5D").ok()["type"], "Bot");
}

#[test]
fn a_manifest_converts_once_and_sets_the_permissions() {
    let Scene { github, bot, .. } = Scene::new();
    let manifest = json!({
        "url": "https://example.test", "redirect_url": "http://127.0.0.1:1/done",
        "default_permissions": {"contents": "read"}, "default_events": ["push"],
    });
    let form = format!("manifest={}", utf8_percent_encode(&manifest.to_string(), NON_ALPHANUMERIC));
    let page = format!("{}/organizations/acme/settings/apps/new?state=xyz", github.web_url());
    let browser = Client::with_token(&github, "alice");
    let kind = ("content-type", "application/x-www-form-urlencoded");
    let redirect = browser.send("POST", &page, kind, form.as_bytes());
    let code = redirect.header("location").strip_prefix("http://127.0.0.1:1/done?code=").unwrap();
    let conversion =
        format!("/app-manifests/{}/conversions", code.strip_suffix("&state=xyz").unwrap());

    assert_eq!(browser.post(&conversion, json!(null)).ok()["pem"], github.private_key());
    browser.post(&conversion, json!(null)).refused(404, "Not Found");
    assert_eq!((bot.get("/branches").status, bot.get("/pulls").status), (200, 403));
}
