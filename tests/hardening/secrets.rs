//! No credential reaches a log, a comment, the process list, the data folder or a job.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use fake_github::{Conclusion, Failure, When};
use rustix::process::Pid;
use walkdir::WalkDir;

use crate::stories::harness::{Story, assert_contains, until};

/// Prints all that a job is given, and fails so that the report quotes it.
const PRYING: &str =
    "env | sed 's/^/error: /'; echo \"error: $(cat /proc/self/cmdline)\"; exit 1\n";

/// The command lines of a process and of all that it has started, as `ps` shows them.
fn command_lines(process: &str) -> String {
    let read =
        |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let mut lines = read(format!("/proc/{process}/cmdline").into());
    for thread in std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten()
    {
        lines.extend(read(thread.path().join("children")).split_whitespace().map(command_lines));
    }
    lines
}

fn secrets(story: &Story) -> Vec<String> {
    let mut secrets = story.github.tokens();
    let for_git = |token| BASE64_STANDARD.encode(format!("x-access-token:{token}"));
    secrets.extend(story.github.tokens().iter().map(for_git));
    secrets.push(story.github.private_key().lines().nth(3).unwrap().into());
    secrets.push(story.github.webhook_secret().into());
    // How the App's JWT begins.
    secrets.push("eyJ0eXAiOiJKV1Qi".into());
    secrets
}

#[test]
fn no_credential_shows_anywhere_though_git_and_the_api_fail() {
    let story = Story::begin("");
    let daemon = Pid::as_raw(Some(story.daemon.as_ref().unwrap().pid())).to_string();
    let processes = Arc::new(Mutex::new(String::new()));
    let seen = processes.clone();
    // Git is running, with its token, whenever one of its requests arrives.
    story.github.intercept(move |_| {
        *seen.lock().unwrap() += &command_lines(&daemon);
        None
    });
    story.github.expire_tokens();
    for request in ["POST */git-receive-pack", "POST */git-upload-pack", "POST */pulls"] {
        story.github.fail(request, Failure::Status(500), When::Times(1));
    }
    story.github.fail("POST */access_tokens", Failure::StatusAfter(502), When::Times(1));
    let (_, backport) = story.backported("Add a test", &[("tests/prying.sh", PRYING)]);
    until("the verdict", || story.check(backport.number).conclusion);
    story.assert_gate(backport.number, Conclusion::Failure);

    let files = WalkDir::new(story.folder.path().join("data")).into_iter().flatten();
    let files = files.filter_map(|entry| std::fs::read(entry.path()).ok());
    let written = story.github.writes().into_iter().map(|write| write.body.to_string());
    let places: [(_, String, _); 4] = [
        ("the log", story.log(), "git failed"),
        ("the process list", processes.lock().unwrap().clone(), "--force-with-lease"),
        (
            "the data folder",
            files.map(|file| String::from_utf8_lossy(&file).into_owned()).collect(),
            "error: REPORTS=",
        ),
        ("what GitHub shows", written.collect(), "prying"),
    ];
    for (place, text, sign_of_life) in places {
        assert_contains(&text, sign_of_life);
        assert!(
            !secrets(&story).iter().any(|secret| text.contains(secret)),
            "{place} has a secret"
        );
    }
}
