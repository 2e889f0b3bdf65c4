//! The fake as a command, for driving the real daemon by hand.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use fake_github::{Commit, FakeGitHub, Level, Role};

const PEOPLE: [(&str, Role); 3] =
    [("alice", Role::Admin), ("bob", Role::Write), ("eve", Role::Read)];

/// Serves a git repository as GitHub would, on loopback, until interrupted.
#[derive(Parser)]
struct Arguments {
    /// A work tree or bare repository. It is only read.
    repository: PathBuf,
    /// Its name on the fake.
    #[arg(long, default_value = "acme/widgets", value_name = "OWNER/NAME")]
    name: String,
    /// 0 takes any free port.
    #[arg(long, default_value_t = 8460)]
    port: u16,
    /// Where the daemon is to listen for webhooks.
    #[arg(long, default_value = "127.0.0.1:8470", value_name = "ADDRESS")]
    daemon: SocketAddr,
    /// A file to commit as .github/stablehand.toml on the fake's default branch.
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The first pull request's number. Choose one past those that the history mentions.
    #[arg(long, default_value_t = 1, value_name = "NUMBER")]
    first_number: u64,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let Arguments { repository, name, port, daemon, .. } = &arguments;
    let receiver = format!("http://{daemon}/webhook");
    anyhow::ensure!(daemon.ip().is_loopback(), "--daemon must be a loopback address");
    let github = FakeGitHub::start_on(*port)
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    github.grant("workflows", Level::Write);

    let repo = (github.import(name, repository))
        .with_context(|| format!("cannot serve {}", repository.display()))?;
    repo.number_from(arguments.first_number);
    let [alice, ..] = PEOPLE.map(|(login, role)| repo.user(login, role));
    if let Some(file) = &arguments.policy {
        let policy =
            std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let commit =
            Commit::new("Add Stablehand's policy").write(".github/stablehand.toml", policy);
        alice.push(&repo.default_branch(), &commit);
    }
    github.webhooks().send_to(&receiver);

    // The daemon's data goes with the fake's, since neither means anything without the other.
    let folder = tempfile::TempDir::with_prefix("stablehand-")?;
    let config =
        github.write_config(folder.path(), &format!("[webhooks]\nlisten = \"{daemon}\"\n"))?;
    let (config, api, remote) = (config.display(), github.api_url(), alice.remote_url());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stopped = runtime.block_on(async { listen_for_stop() })?;
    write!(
        std::io::stdout(),
        "\
Serving {name} until Ctrl-C, which discards all that happened.

Start the daemon:  stablehand serve --config {config}
Push and fetch:    {remote}
Call the API:      curl -u alice:alice {api}/repos/{name}/pulls

alice is an administrator, bob can write and eve can read. Each password is the login.
"
    )?;
    runtime.block_on(stopped);
    Ok(())
}

fn listen_for_stop() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
