//! The command line. Nothing outside this folder prints.

mod conflicts;
mod gate;
mod history;
mod job;
mod output;
mod release;
mod serve;
mod setup;
mod status;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use output::Exit;

/// Backports merged pull requests, gates them on a GPU fleet and keeps release checklists.
///
/// Exit status: 0 done, 1 conflict or gate not passed, 2 bad input or another error.
#[derive(Parser)]
#[command(name = "stablehand", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the daemon, as a GitHub App
    Serve(serve::Serve),
    /// Shows the daemon's alerts, open backports, branches, releases and fleet
    Status(status::Status),
    /// Lists the conflicts that the daemon has recorded, open and resolved
    Conflicts(conflicts::Conflicts),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Gate(gate::Command),
    /// Keeps a release's checklist, and takes its steps from branch cut to publication
    Release(release::Release),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Job(job::Command),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Conflicts(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Gate(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::Release(command) => command.run(),
        Command::Job(command) => command.run(),
    };
    match outcome {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::NotPassed) => ExitCode::from(1),
        Err(error) => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
