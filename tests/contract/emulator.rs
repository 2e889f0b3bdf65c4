//! The daemon's client against a GitHub that was written elsewhere: the `emulate` npm package.
//!
//! It serves no git, so only the client can be tried on it, and it lacks these routes: an
//! installation's repositories, reactions, commit statuses, a commit's pull requests, branch rules
//! and activity.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use fake_github::FakeGitHub;
use http::Method;
use serde_json::{Value, json};
use stablehand::clock::{SystemClock, Time};
use stablehand::config::{Config, MergeMethod};
use stablehand::github::webhook::{self, Event, Hint};
use stablehand::github::{
    App, CheckContent, CheckState, Client, Issue, NewCheck, NewPull, Permission, Pull, Repository,
};
use stablehand::ids::AppId;

use super::receiver::Receiver;

const APP: AppId = AppId(1001);
const SECRET: &str = "a webhook secret";

struct Emulator {
    node: Child,
    app: App,
    webhooks: Receiver,
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.node.kill().and_then(|()| self.node.wait()).ok();
    }
}

impl Emulator {
    fn start() -> Self {
        let (folder, webhooks) = (tempfile::tempdir().unwrap(), Receiver::start());
        // The fake only lends its key and its way of writing a configuration.
        let lender = FakeGitHub::start();
        let config = lender.write_config(folder.path(), "write_interval = \"0s\"").unwrap();
        let mut config = Config::load(&config).unwrap();
        let seed = json!({"github": {
            "users": [{"login": "alice"}, {"login": "bob"}, {"login": "eve"}],
            "repos": [{"owner": "alice", "name": "widgets", "auto_init": true}],
            "apps": [{
                "app_id": APP, "slug": "stablehand", "name": "Stablehand",
                "private_key": lender.private_key(),
                "permissions": {
                    "administration": "write", "checks": "write", "contents": "write",
                    "issues": "write", "pull_requests": "write",
                },
                "events": ["check_run", "issue_comment", "pull_request"],
                "webhook_url": webhooks.url, "webhook_secret": SECRET,
                "installations": [
                    {"installation_id": 100, "account": "alice", "repository_selection": "all"},
                ],
            }],
        }});
        let seed_file = folder.path().join("seed.json");
        std::fs::write(&seed_file, seed.to_string()).unwrap();

        // It puts its address in its answers, so it has to be told a port.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut node = Command::new("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/contract/emulator.js"))
            .args([port.to_string().as_ref(), seed_file.as_os_str()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("Node.js");
        let address = BufReader::new(node.stdout.take().unwrap()).lines().next();
        config.github.api_url = address.expect("the emulator has started").unwrap();
        let app = App::new(&config, Arc::new(SystemClock), Arc::default()).unwrap();
        Self { node, app, webhooks }
    }

    fn sign_in(&self) -> (Client, Repository) {
        assert_eq!(self.app.identity().unwrap().login(), "stablehand[bot]");
        let installation = self.app.installations().unwrap()[0].id;
        let client = |id| self.app.repository(installation, id, "alice/widgets");
        let unnumbered = client(stablehand::ids::RepositoryId(0));
        let repository: Repository = unnumbered.get("/repos/alice/widgets").unwrap();
        (client(repository.id), repository)
    }

    /// Passes over other webhooks, all of which must be signed and readable.
    fn expect_webhook(&self, repository: &Repository, change: Event) {
        let wanted = Some(Hint::Repository(repository.id, change));
        loop {
            let hook = self.webhooks.next();
            let signature = &hook.headers["x-hub-signature-256"];
            assert!(webhook::is_signed(SECRET.as_bytes(), &hook.body, signature));
            if webhook::hint(&hook.headers["x-github-event"], &hook.body, APP).unwrap() == wanted {
                return;
            }
        }
    }
}

fn open_pull(client: &Client) -> Pull {
    let main: Value = client.get("branches/main").unwrap();
    for branch in ["refs/heads/branch/1.x", "refs/heads/backport-1-to-branch/1.x"] {
        client
            .post::<Value>("git/refs", &json!({"ref": branch, "sha": main["commit"]["sha"]}))
            .unwrap();
    }
    let (head, base) = ("backport-1-to-branch/1.x", "branch/1.x");
    let file = json!({"message": "Fix", "content": BASE64_STANDARD.encode("two"), "branch": head});
    client.write::<Value>(Method::PUT, "contents/a.txt", &file).unwrap();
    client.create_pull(&NewPull { title: "Fix", body: "Text", head, base, draft: false }).unwrap()
}

fn try_comments(client: &Client, pull: &Pull) {
    let first = client.create_comment(pull.number, "First").unwrap();
    assert_eq!(client.edit_comment(first.id, "Edited").unwrap().body, "Edited");
    for _ in 0..100 {
        client.create_comment(pull.number, "One more, for a second page").unwrap();
    }
    let comments = client.comments(pull.number).unwrap();
    assert_eq!(comments.len(), 101);
    assert!(comments.iter().any(|comment| comment.body == "Edited"));
}

fn try_details(client: &Client, pull: &Pull) {
    let access = json!({"permission": "push"});
    client
        .send(
            Method::PUT,
            "collaborators/bob",
            Some(("application/json", access.to_string().into())),
        )
        .unwrap();
    // Not bob's: the emulator calls his permission `push`, where GitHub's description says `write`.
    let rights = ["alice", "eve"].map(|login| client.permission(login).unwrap());
    assert_eq!(rights, [Permission::Admin, Permission::Less]);

    client.add_labels(pull.number, &["backport branch/1.x"]).unwrap();
    client.request_reviews(pull.number, &["bob"]).unwrap();
    client
        .post::<Value>(&format!("pulls/{}/reviews", pull.number), &json!({"event": "APPROVE"}))
        .unwrap();

    let read = client.pull(pull.number).unwrap().unwrap();
    assert_eq!(read.labels[0].name, "backport branch/1.x");
    assert_eq!(client.reviews(pull.number).unwrap()[0].state, "APPROVED");
}

/// On a plain issue, because the emulator does not treat pull requests as issues.
fn try_issues(client: &Client) {
    let issue: Issue = client.post("issues", &json!({"title": "Release 1.1"})).unwrap();
    client.post::<Value>("milestones", &json!({"title": "1.1"})).unwrap();
    client.set_milestone(issue.number, 1).unwrap();
    client.add_assignees(issue.number, &["bob"]).unwrap();
    client.add_labels(issue.number, &["release"]).unwrap();
    let read: Value = client.get(&format!("issues/{}", issue.number)).unwrap();
    assert_eq!([&read["milestone"]["title"], &read["assignees"][0]["login"]], ["1.1", "bob"]);
    assert_eq!(client.issues_updated_since(Time::UNIX_EPOCH).unwrap()[0].number, issue.number);
    assert!(client.events(issue.number).unwrap().iter().any(|event| event.event == "labeled"));
}

#[test]
#[ignore = "needs npm packages: tests/contract/run runs it"]
fn the_client_takes_a_pull_request_from_opening_to_merge() {
    let emulator = Emulator::start();
    let (client, repository) = emulator.sign_in();
    let pull = open_pull(&client);
    emulator.expect_webhook(&repository, Event::Pull(pull.number));
    assert!(pull.is_open() && !pull.is_from_fork());
    assert_eq!(client.open_pulls_into("branch/1.x").unwrap().len(), 1);
    assert_eq!(client.pulls_from(&pull.head.branch).unwrap()[0].number, pull.number);
    try_comments(&client, &pull);
    try_details(&client, &pull);
    try_issues(&client);

    let (name, head) = ("stablehand/gate", pull.head.sha);
    let content = |state| CheckContent::new(state, "Title", "Summary".into());
    let new = NewCheck { name, head, external_id: "run-1" };
    let check = client.create_check(&new, &content(CheckState::InProgress)).unwrap();
    assert!(!check.is_completed());
    assert!(client.update_check(check.id, &content(CheckState::Success)).unwrap().is_completed());
    assert_eq!(
        client.own_checks(APP, head, name).unwrap()[0].external_id.as_deref(),
        Some("run-1")
    );

    assert!(client.merge(pull.number, pull.base.sha, MergeMethod::Squash).is_err());
    client.merge(pull.number, head, MergeMethod::Squash).unwrap();
    assert!(client.pull(pull.number).unwrap().unwrap().landed_as().is_some());
}
