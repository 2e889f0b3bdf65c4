use fake_github::{FakeGitHub, Level, Protection, Role};
use serde_json::json;

use super::{Client, Scene};
use crate::support::{WorkTree, isolated, stderr};

fn remote(github: &FakeGitHub, token: &str) -> String {
    let server = github.web_url().replace("://", &format!("://x-access-token:{token}@"));
    format!("{server}/acme/widgets.git")
}

fn clone(scene: &Scene) -> WorkTree {
    let tree = WorkTree::new();
    tree.git(&["remote", "add", "origin", &remote(&scene.github, &scene.bot.token)]);
    tree.git(&["pull", "--quiet", "origin", "main"]);
    tree
}

#[track_caller]
fn assert_refused(tree: &WorkTree, arguments: &[&str], reason: &str) {
    let output = isolated("git").current_dir(tree.path()).args(arguments).output().unwrap();
    assert!(!output.status.success() && stderr(&output).contains(reason), "{}", stderr(&output));
}

#[test]
fn git_needs_a_live_token_with_the_right_scope() {
    let scene = Scene::new();
    let (github, tree) = (&scene.github, clone(&scene));
    let reader =
        Client::installation(github, &scene.repo, json!({"permissions": {"contents": "read"}}));
    let url = remote(github, &reader.token);
    tree.git(&["-c", "protocol.version=0", "fetch", &url]);
    assert_refused(&tree, &["push", &url, "HEAD:new"], "Write access to repository not granted");
    github.expire_tokens();
    assert_refused(&tree, &["fetch", "origin"], "Authentication failed");
}

#[test]
fn a_forks_commits_come_by_pull_ref_or_id_and_the_ref_is_read_only() {
    let scene = Scene::new();
    let (eve, tree) = (scene.repo.user("eve", Role::None), clone(&scene));
    let replaced = eve.commit("eve:fix", "Fix", &[("b.txt", "")]);
    eve.open_pull("eve:fix", "main", "Fix");
    let head = eve.amend("eve:fix", &[("b.txt", "better")]);

    let listed = tree.git(&["ls-remote", "origin"]);
    assert!(listed.contains(&format!("{head}\trefs/pull/1/head")) && !listed.contains("eve"));
    tree.git(&["fetch", "origin", &replaced]);
    assert_refused(
        &tree,
        &["push", "origin", "+HEAD:refs/pull/1/head"],
        "deny updating a hidden ref",
    );
    assert_refused(&tree, &["push", &eve.remote_url(), "HEAD:new"], "not granted");
}

#[test]
fn pushes_move_refs_and_say_who_pushed() {
    let scene = Scene::new();
    let (Scene { github, repo, alice, bot }, tree) = (&scene, clone(&scene));
    // Past a megabyte, git probes first and then streams its request.
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(1_200_000).collect();
    tree.write("noise", noise);
    let commit = tree.commit("Fix", &[]);
    tree.git(&["tag", "-m", "First", "v1"]);
    tree.git(&["push", "--atomic", "origin", "HEAD:refs/heads/fix", "v1"]);
    assert_eq!([repo.tip("fix"), repo.tip("v1")], [commit.as_str(); 2]);
    assert_eq!(
        github.writes()[0].body[0],
        json!({"ref": "refs/heads/fix", "from": null, "to": commit})
    );

    let pull = alice.open_pull("fix", "main", "Fix");
    let second = tree.commit("More", &[("a.txt", "two\n")]);
    scene.announced();
    tree.git(&["push", &alice.remote_url(), "HEAD:fix"]);
    assert_eq!(scene.announced(), ["push.", "pull_request.synchronize"]);
    assert_eq!(repo.pull(pull).commits, [commit, second]);
    tree.git(&["push", "origin", "+HEAD~1:fix"]);
    tree.git(&["push", "origin", ":fix"]);

    let activity = "/activity?ref=fix&per_page=3";
    let kinds = ["branch_deletion", "force_push", "push", "branch_creation"];
    assert_eq!(bot.all(activity, "activity_type"), kinds);
    assert_eq!(bot.all(activity, "actor")[2]["login"], "alice");
}

#[test]
fn a_person_who_pushes_first_wins_the_race() {
    let scene = Scene::new();
    let (alice, tree) = (scene.alice.clone(), clone(&scene));
    tree.commit("The bot's", &[]);
    scene.github.before_push(move || drop(alice.commit("rel", "Alice's", &[])));
    let push = ["push", "--atomic", "origin", "+HEAD:rel", "HEAD:refs/heads/other"];
    assert_refused(&tree, &push, "cannot lock ref 'refs/heads/rel'");
    assert_eq!(scene.repo.show("rel").subject(), "Alice's");
    assert!(!scene.repo.has("other") && scene.github.writes().is_empty());
}

#[test]
fn a_branch_cannot_also_be_a_folder_of_branches() {
    let scene = Scene::new();
    scene.alice.branch("branch/1.x", "main");
    let tree = clone(&scene);
    assert_refused(
        &tree,
        &["push", "origin", "HEAD:refs/heads/rel/fix"],
        "'refs/heads/rel' exists",
    );
    assert_refused(&tree, &["push", "origin", "HEAD:refs/heads/branch"], "branch/1.x' exists");
}

#[test]
fn workflow_files_need_their_own_permission() {
    let scene = Scene::new();
    let tree = clone(&scene);
    tree.commit("Change CI", &[(".github/workflows/ci.yml", "on: push")]);
    let wording = "refusing to allow a GitHub App to create or update workflow \
                   `.github/workflows/ci.yml` without `workflows` permission";
    assert_refused(&tree, &["push", "origin", "HEAD:refs/heads/ci"], wording);

    scene.github.grant("workflows", Level::Write);
    let token = Client::installation(&scene.github, &scene.repo, json!({})).token;
    tree.git(&["push", &remote(&scene.github, &token), "HEAD:refs/heads/ci"]);
    assert!(scene.repo.has("ci"));
}

#[test]
fn a_protected_branch_refuses_pushes() {
    let scene = Scene::new();
    scene.repo.protect("rel", Protection::requiring(&["gate"]));
    let tree = clone(&scene);
    tree.commit("Untested", &[]);
    assert_refused(&tree, &["push", "origin", "HEAD:rel"], "GH006");
    assert_refused(&tree, &["push", "origin", ":rel"], "Cannot delete this branch");
    scene.alice.commit("rel", "Ahead", &[]);
    assert_refused(&tree, &["push", "origin", "+HEAD:rel"], "Cannot force-push");
}

#[test]
fn an_imported_repository_is_only_read() {
    let source = WorkTree::new();
    let commit = source.commit("Start", &[("a.txt", "one\n")]);
    source.git(&["update-ref", "refs/remotes/origin/branch/1.x", &commit]);
    source.git(&["tag", "-m", "First", "v1"]);
    let state = || [source.git(&["for-each-ref"]), source.git(&["count-objects"])];
    let before = state();

    let github = FakeGitHub::start();
    let repo = github.import("acme/widgets", source.path()).unwrap();
    let alice = repo.user("alice", Role::Write);
    let fix = alice.commit("main", "Fix", &[("a.txt", "two\n")]);
    alice.revert("branch/1.x", &alice.cherry_pick("branch/1.x", &fix));
    assert_eq!(repo.tree("branch/1.x"), repo.tree("v1"));
    WorkTree::new().git(&["fetch", &alice.remote_url(), "branch/1.x"]);
    assert_eq!(state(), before);
}
