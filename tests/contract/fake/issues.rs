use std::time::Duration;

use fake_github::{Merge, Role};
use serde_json::json;

use super::Scene;

#[test]
fn the_list_has_pull_requests_and_filters() {
    let Scene { github, alice, bot, .. } = Scene::new();
    github.clock().set(chrono::Utc::now());
    let bug = alice.open_issue("Bug", "It breaks");
    let fix = alice.propose("main", "Fix", &[("b.txt", "")]);
    bot.post("/issues", json!({"title": "Release", "labels": ["release", "blocker"]})).ok();
    alice.set_milestone(fix, "1.0");
    github.clock().advance(Duration::from_secs(5));
    alice.label(bug, "Blocker");

    let numbers = |query: &str| bot.all(&format!("/issues?{query}"), "number");
    assert_eq!(numbers("per_page=2"), [3, 2, 1]);
    assert_eq!(numbers("sort=updated"), [1, 3, 2]);
    assert_eq!(numbers("labels=blocker"), [3, 1]);
    assert_eq!(numbers("labels=blocker,release"), [3]);
    assert_eq!(numbers("milestone=1"), [2]);
    assert_eq!(numbers("creator=stablehand%5Bbot%5D"), [3]);
    let updated = bot.get("/issues/1").ok()["updated_at"].take();
    assert_eq!(numbers(&format!("since={}", updated.as_str().unwrap())), [1]);
    bot.get("/issues?milestone=1.0").refused(422, "milestone");
    bot.get("/issues?mentioned=alice").refused(501, "lacks the argument");
    assert!(bot.get("/issues/2").ok()["pull_request"].is_object());
}

#[test]
fn events_say_who_did_what_in_order() {
    let Scene { alice, bot, .. } = &Scene::new();
    let pull = alice.propose("main", "Fix", &[("b.txt", "")]);
    alice.label(pull, "backport branch/1.x");
    alice.label(pull, "backport branch/1.x");
    let label = "/issues/1/labels/backport%20branch%2F1.x";
    bot.delete(label).ok();
    bot.delete(label).refused(404, "Label does not exist");
    alice.close(pull);
    alice.reopen(pull);
    alice.merge(pull, Merge::Squash);

    let mut names = ["labeled", "unlabeled", "closed", "reopened", "merged", "closed"];
    assert_eq!(bot.all("/issues/1/events", "event"), names);
    assert_eq!(bot.all("/issues/1/events", "actor")[1]["login"], "stablehand[bot]");
    assert!(bot.all("/issues/1/events", "id").iter().map(|id| id.as_u64()).is_sorted());
    names.reverse();
    assert_eq!(bot.all("/issues/events?per_page=4", "event"), names);
}

#[test]
fn updates_replace_lists_and_refuse_strangers() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    repo.user("eve", Role::None);
    bot.post("/milestones", json!({"title": "1.0"})).ok();
    assert_eq!(bot.all("/milestones", "title"), ["1.0"]);
    for number in [alice.open_issue("Bug", ""), alice.propose("main", "Fix", &[("b.txt", "")])] {
        let path = format!("/issues/{number}");
        bot.post(&format!("{path}/labels"), json!({"labels": ["old"]})).ok();
        bot.post(&format!("{path}/assignees"), json!({"assignees": ["eve", "alice"]})).ok();
        assert_eq!(repo.issue(number).assignees, ["alice"]);
        bot.patch(&path, json!({"assignees": ["eve"]})).refused(422, "assignees");

        bot.patch(&path, json!({"body": "Text", "labels": ["new"], "milestone": 1})).ok();
        assert_eq!(bot.all(&format!("{path}/labels"), "name"), ["new"]);
        bot.patch(&path, json!({"state": "closed"})).ok();
        assert_eq!(repo.issue(number).milestone, Some(1));
        bot.patch(&path, json!({"state": "open", "milestone": null})).ok();
        assert_eq!(repo.issue(number).milestone, None);
    }
}

#[test]
fn a_label_is_created_once() {
    let Scene { bot, .. } = &Scene::new();
    let create = |name: &str, color| bot.post("/labels", json!({"name": name, "color": color}));
    create("a/b", "#00ff00").refused(422, "color");
    create(&"x".repeat(51), "00ff00").refused(422, "maximum is 50");
    create("a/b", "00ff00").ok();
    create("A/B", "00ff00").refused(422, "already_exists");
    assert_eq!(bot.get("/labels/a%2Fb").ok()["color"], "00ff00");
    assert_eq!(bot.all("/labels", "name"), ["a/b"]);
}

#[test]
fn comments_are_limited_edited_and_found_again() {
    let Scene { github, repo, alice, bot } = Scene::new();
    let pull = alice.propose("main", "Fix", &[("b.txt", "")]);
    let first = format!("/issues/comments/{}", alice.comment(pull, "First"));
    let comment = |body: &str| bot.post("/issues/1/comments", json!({"body": body}));
    comment(&"é".repeat(65_537)).refused(422, "maximum is 65536");
    comment(" ").refused(422, "blank");
    comment("Second").ok();
    github.clock().advance(Duration::from_secs(5));
    bot.patch(&first, json!({"body": "Edited"})).ok();

    assert_eq!(bot.all("/issues/1/comments", "body"), ["Edited", "Second"]);
    assert_eq!(
        bot.all("/issues/comments?sort=updated&direction=asc", "body"),
        ["Second", "Edited"]
    );
    let updated = bot.get(&first).ok()["updated_at"].take();
    let since = format!("/issues/comments?since={}", updated.as_str().unwrap());
    assert_eq!(bot.all(&since, "body"), ["Edited"]);
    assert_eq!(repo.bot_comments(pull), ["Second"]);

    let reactions = format!("{first}/reactions");
    let react = |content| bot.post(&reactions, json!({"content": content})).status;
    assert_eq!([react("eyes"), react("eyes"), react("wave")], [201, 200, 422]);
    assert_eq!(bot.all(&reactions, "content"), ["eyes"]);
    bot.delete(&first).ok();
    bot.get(&first).refused(404, "Not Found");
}
