use fake_github::{Commit, Merge, Review, Role, State};
use serde_json::json;

use super::Scene;

#[test]
fn opening_refuses_what_github_refuses() {
    let Scene { alice, bot, .. } = &Scene::new();
    alice.commit("fix", "Fix", &[("b.txt", "")]);
    let open = |head: &str, title: String, body: String| {
        bot.post("/pulls", json!({"head": head, "base": "rel", "title": title, "body": body}))
    };
    let text = |length| "é".repeat(length);
    open("main", text(1), text(1)).refused(422, "No commits between rel and main");
    open("gone", text(1), text(1)).refused(422, r#""field":"head""#);
    open("fix", text(257), text(1)).refused(422, "maximum is 256");
    open("fix", text(1), text(65_537)).refused(422, "maximum is 65536");
    assert_eq!(open("acme:fix", text(256), text(65_536)).ok()["number"], 1);
    open("fix", text(1), text(1)).refused(422, "A pull request already exists for acme:fix.");
}

#[test]
fn lists_filter_and_page() {
    let Scene { alice, bot, .. } = &Scene::new();
    for base in ["main", "rel", "rel"] {
        alice.propose(base, "Fix", &[("b.txt", base)]);
    }
    alice.close(3);
    let numbers = |query: &str| bot.all(&format!("/pulls?per_page=1&{query}"), "number");
    assert_eq!(numbers("state=open"), [2, 1]);
    assert_eq!(numbers("state=all&base=rel"), [3, 2]);
    assert_eq!(numbers("head=acme:change-1"), [1]);
    assert_eq!(numbers("head=change-1"), [2, 1], "a head with no owner filters nothing");
    assert_eq!(numbers("state=all&sort=updated"), [1, 2, 3]);
    assert!(bot.get("/pulls").ok()[0].get("merged").is_none());
}

#[test]
fn only_250_commits_are_listed() {
    let Scene { alice, bot, .. } = &Scene::new();
    let commits: Vec<_> = (0..251).map(|_| alice.commit("long", "Step", &[])).collect();
    alice.open_pull("long", "main", "Long");
    assert_eq!(bot.get("/pulls/1").ok()["commits"], 251);
    assert_eq!(bot.get("/pulls/1/commits").ok().as_array().unwrap().len(), 30);
    assert_eq!(bot.all("/pulls/1/commits?per_page=100", "sha"), commits[..250]);
}

#[test]
fn each_merge_method_leaves_its_own_history() {
    let expected: [(Merge, &[&str]); 3] = [
        (Merge::Squash, &["Feature (#1)"]),
        (Merge::Rebase, &["B", "C"]),
        (Merge::Commit, &["B", "Retrigger", "C", "Merge pull request #1 from acme/fix"]),
    ];
    for (method, subjects) in expected {
        let Scene { repo, alice, bot, .. } = &Scene::new();
        alice.commit("fix", "B", &[("b.txt", "b")]);
        alice.commit("fix", "Retrigger", &[]);
        alice.push("fix", &Commit::new("C").write("dir/c.txt", "c").remove("a.txt"));
        alice.open_pull("fix", "main", "Feature");
        let before = alice.commit("main", "Other", &[("d.txt", "d")]);
        let trial = bot.get("/pulls/1").ok()["merge_commit_sha"].clone();

        let tip = alice.merge(1, method);
        let landed = repo.log(&format!("{before}..main"));
        assert_eq!(landed.iter().map(|commit| commit.subject()).collect::<Vec<_>>(), subjects);
        assert_eq!(repo.changed(&before, "main"), ["a.txt", "b.txt", "dir/c.txt"]);
        assert_eq!(repo.tree(trial.as_str().unwrap()), repo.tree("main"));
        assert_eq!(bot.get("/pulls/1").ok()["merge_commit_sha"], tip);
        assert_eq!(bot.all(&format!("/commits/{}/pulls", landed[0].id), "number"), [1]);
        assert!(bot.all(&format!("/commits/{before}/pulls"), "number").is_empty());
    }
}

#[test]
fn a_queue_lands_its_batch_in_one_push() {
    let scene = Scene::new();
    let pulls = ["b", "c"].map(|name| scene.alice.propose("main", name, &[(name, "")]));
    scene.announced();
    let commits = scene.alice.merge_queue(&pulls, Merge::Squash);
    assert_eq!(scene.announced(), ["push.", "pull_request.closed", "pull_request.closed"]);
    assert_eq!(commits, [scene.repo.tip("main~1"), scene.repo.tip("main")]);
}

#[test]
fn merging_checks_the_head_the_draft_and_conflicts() {
    let Scene { repo, alice, bot, github } = Scene::new();
    let [first, second] = ["two", "2"].map(|text| alice.propose("rel", "Fix", &[("a.txt", text)]));
    let merge = |number, sha: &str| {
        let request = json!({"merge_method": "squash", "sha": sha, "commit_title": "Chosen"});
        bot.call("PUT", &format!("/pulls/{number}/merge"), request)
    };
    let stale = repo.pull(first).head_sha;
    let head = alice.amend("change-1", &[("b.txt", "")]);
    merge(first, &stale).refused(409, "Head branch was modified");
    alice.mark_draft(first);
    merge(first, &head).refused(405, "still a draft");
    alice.mark_ready(first);
    assert_eq!(merge(first, &head).ok()["sha"], repo.tip("rel"));
    assert_eq!(repo.show("rel").subject(), "Chosen");
    merge(first, &head).refused(405, "not mergeable");
    merge(second, &repo.pull(second).head_sha).refused(405, "not mergeable");
    assert_eq!(bot.get("/pulls/2").ok()["mergeable_state"], "dirty");

    github.withhold_merge_commit(true);
    assert!(bot.get("/pulls/1").ok()["merge_commit_sha"].is_null());
}

#[test]
fn a_pull_request_follows_its_branches() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    let [merged, open] = ["b", "c"].map(|name| alice.propose("main", name, &[(name, "")]));
    alice.merge(merged, Merge::Squash);
    alice.rename_branch("main", "trunk");
    assert_eq!([repo.pull(merged).base, repo.pull(open).base], ["main", "trunk"]);
    assert_eq!(bot.get("").ok()["default_branch"], "trunk");

    let head = alice.merge_into("change-2", "trunk", &[]);
    assert_eq!(repo.tip("refs/pull/2/head"), head);
    bot.patch("/pulls/2", json!({"title": "Renamed", "base": "rel"})).ok();
    bot.delete("/git/refs/heads/change-2").ok();
    assert_eq!(
        (repo.pull(open).state, repo.tip("refs/pull/2/head")),
        (State::Closed, head.clone())
    );
    let reopen = || bot.patch("/pulls/2", json!({"state": "open"}));
    reopen().refused(422, "has been deleted");
    alice.commit("change-2", "Other", &[]);
    reopen().refused(422, "force-pushed or recreated");
    alice.branch("change-2", &head);
    reopen().ok();
    alice.branch("rel", &head);
    assert_eq!(repo.pull(open).merge_commit, Some(head));
}

#[test]
fn a_deleted_fork_leaves_a_null_repository() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    let eve = repo.user("eve", Role::None);
    eve.commit("eve:fix", "Fix", &[("b.txt", "")]);
    let pull = eve.open_pull("eve:fix", "main", "Fix");
    let head = bot.get("/pulls/1").ok()["head"].take();
    assert_eq!([&head["ref"], &head["repo"]["full_name"]], ["fix", "eve/widgets"]);
    assert_eq!(repo.branches(), ["main", "rel"]);

    eve.commit("eve:other", "Other", &[]);
    let unmerged = eve.open_pull("eve:other", "main", "Other");
    alice.merge(pull, Merge::Squash);
    eve.delete_fork();
    assert!(bot.get("/pulls/1").ok()["head"]["repo"].is_null());
    assert!(bot.get("/pulls?state=closed").ok()[0]["head"]["repo"].is_null());
    assert_eq!(repo.pull(unmerged).state, State::Closed);
}

#[test]
fn reviews_are_asked_of_collaborators_and_name_their_commit() {
    let Scene { github, repo, alice, bot } = Scene::new();
    let (bob, _) = (repo.user("bob", Role::Write), repo.user("eve", Role::None));
    github.team("acme/release", &[]);
    let pull = alice.propose("rel", "Fix", &[("b.txt", "")]);
    let ask = |login| {
        let reviewers = json!({"reviewers": [login], "team_reviewers": ["release"]});
        bot.post("/pulls/1/requested_reviewers", reviewers)
    };
    ask("alice").refused(422, "pull request author");
    ask("eve").refused(422, "only be requested from collaborators");
    ask("bob").ok();
    assert_eq!(bot.get("/pulls/1/requested_reviewers").ok()["users"][0]["login"], "bob");

    let old = repo.pull(pull).head_sha;
    bob.dismiss_review(pull, bob.review(pull, Review::ChangesRequested));
    let new = alice.commit("change-1", "More", &[]);
    bot.post("/pulls/1/reviews", json!({"event": "APPROVE"})).ok();
    assert_eq!(bot.all("/pulls/1/reviews", "state"), ["DISMISSED", "APPROVED"]);
    assert_eq!(bot.all("/pulls/1/reviews", "commit_id"), [old, new]);
    assert!(repo.pull(pull).reviewers.is_empty());
}
