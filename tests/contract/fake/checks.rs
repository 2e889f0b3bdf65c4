use fake_github::{Commit, Conclusion, Merge, Protection, StatusState};
use serde_json::{Value, json};

use super::{Client, Scene};

fn report(bot: &Client, sha: &str, conclusion: &str) -> u64 {
    let run = json!({"name": "gate", "head_sha": sha, "conclusion": conclusion});
    bot.post("/check-runs", run).ok()["id"].as_u64().unwrap()
}

#[test]
fn a_completed_run_stays_completed_and_a_newer_one_hides_it() {
    let Scene { repo, bot, .. } = &Scene::new();
    let sha = repo.tip("rel");
    let first = format!("/check-runs/{}", report(bot, &sha, "failure"));
    assert_eq!(bot.patch(&first, json!({"status": "in_progress"})).ok()["status"], "completed");
    bot.post("/check-runs", json!({"name": "gate", "head_sha": sha, "external_id": "2"})).ok();
    repo.outside_check("rel", "lint", Some(Conclusion::Success));

    let list = |query: &str| bot.get(&format!("/commits/{sha}/check-runs?{query}")).ok();
    assert_eq!(list("filter=all")["total_count"], 3);
    assert_eq!(list("app_id=1001")["total_count"], 1);
    assert_eq!(list("check_name=gate")["check_runs"][0]["external_id"], "2");
    assert_eq!(bot.get(&first).ok()["conclusion"], "failure");
    let foreign = format!("/check-runs/{}", list("check_name=lint")["check_runs"][0]["id"]);
    bot.patch(&foreign, json!({"conclusion": "failure"})).refused(403, "App that created it");
}

#[test]
fn a_run_is_held_to_githubs_limits() {
    let Scene { repo, bot, .. } = &Scene::new();
    let create = |field: &str, value: Value| {
        let mut run = json!({"name": "gate", "head_sha": repo.tip("rel")});
        run[field] = value;
        bot.post("/check-runs", run)
    };
    let note = json!({
        "path": "a.txt", "start_line": 1, "end_line": 1, "annotation_level": "failure", "message": "m",
    });
    let output = |summary: String, notes| {
        create(
            "output",
            json!({"title": "t", "summary": summary, "annotations": vec![&note; notes]}),
        )
    };
    output("x".repeat(65_535), 50).ok();
    output("é".repeat(32_768), 0).refused(422, "bytesize");
    output(String::new(), 51).refused(422, "50 items");
    let button = json!({"label": "Retry", "description": "Run again", "identifier": "retry"});
    create("actions", json!(vec![button; 4])).refused(422, "3 items");
    create("status", json!("completed")).refused(422, "conclusion");
    create("conclusion", json!("stale")).refused(422, "stale");
    create("head_sha", json!("1".repeat(40))).refused(422, "No commit found");
}

#[test]
fn buttons_send_webhooks_and_change_nothing() {
    let scene = Scene::new();
    let Scene { repo, alice, bot, .. } = &scene;
    let head = repo.pull(alice.propose("rel", "Fix", &[("b.txt", "")])).head_sha;
    scene.announced();
    let id = report(bot, &head, "failure");
    assert_eq!(
        scene.announced(),
        ["check_run.created", "check_run.completed", "check_suite.completed"]
    );

    let button = json!({"label": "Retry", "description": "Run again", "identifier": "retry"});
    bot.patch(&format!("/check-runs/{id}"), json!({"actions": [button]})).ok();
    alice.press(id, "retry");
    bot.post(&format!("/check-runs/{id}/rerequest"), Value::Null).ok();
    alice.rerun_all(&head);
    let pressed =
        ["check_run.requested_action", "check_run.rerequested", "check_suite.rerequested"];
    assert_eq!(scene.announced(), pressed);
    assert_eq!(repo.check_run(&head, "gate").unwrap().conclusion, Some(Conclusion::Failure));
}

#[test]
fn the_combined_status_is_the_worst_of_the_newest() {
    let Scene { github, repo, alice, bot } = Scene::new();
    let state = || bot.get("/commits/rel/status").ok()["state"].take();
    assert_eq!(state(), "pending");
    alice.set_status("rel", "ci", StatusState::Error);
    alice.set_status("rel", "docs", StatusState::Success);
    assert_eq!(state(), "failure");
    let path = format!("/repos/acme/widgets/statuses/{}", repo.tip("rel"));
    Client::with_token(&github, "alice")
        .post(&path, json!({"context": "ci", "state": "success"}))
        .ok();
    assert_eq!(state(), "success");
}

#[test]
fn protection_holds_a_merge_until_its_rules_are_met() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    let gate = Protection::requiring(&["gate"]);
    repo.protect("rel", Protection { pinned_to_app: true, up_to_date: true, ..gate.clone() });
    let pull = alice.propose("rel", "Fix", &[("b.txt", "")]);
    let refusal = || alice.try_merge(pull, Merge::Squash).unwrap_err();
    alice.set_status("change-1", "gate", StatusState::Success);
    assert_eq!(refusal(), "Required status check \"gate\" is expected.");
    report(bot, &repo.tip("change-1"), "success");
    alice.commit("rel", "Move on", &[]);
    assert!(refusal().contains("gate"), "the head is behind");

    repo.protect("rel", Protection { signed_commits: true, ..gate });
    assert_eq!(refusal(), "Commits must have verified signatures.");
    alice.branch("spare", "rel");
    let head = alice.push("spare", &Commit::new("Fix").write("b.txt", "").signed());
    alice.branch("change-1", &head);
    report(bot, &head, "neutral");
    assert_eq!(refusal(), "Commits must have verified signatures.");
    alice.add_signing_key();
    assert_eq!(alice.merge(pull, Merge::Squash), repo.tip("rel"));
}

#[test]
fn protection_and_rulesets_have_separate_routes() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    alice.branch("branch/1.x", "rel");
    let rules =
        Protection { up_to_date: true, signed_commits: true, ..Protection::requiring(&["gate"]) };
    repo.protect("branch/1.x", rules.clone());
    repo.protect("rel", Protection { as_ruleset: true, pinned_to_app: true, ..rules });

    let classic = bot.get("/branches/branch/1.x/protection").ok();
    assert_eq!(classic["required_status_checks"]["strict"], true);
    assert!(bot.all("/rules/branches/branch%2F1.x", "type").is_empty());
    bot.get("/branches/rel/protection").refused(404, "Branch not protected");
    assert!(bot.all("/rules/branches/rel", "type").contains(&json!("required_status_checks")));
    assert_eq!(bot.all("/branches", "protected"), [true, false, true]);
    assert_eq!(bot.get("/branches/branch/1.x").ok()["commit"], bot.get("/commits/rel").ok());
}
