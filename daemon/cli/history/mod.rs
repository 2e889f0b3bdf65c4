//! The commands that need only a repository.

mod audit;
mod pick;

use clap::Subcommand;

use super::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Cherry-pick commits without changing any ref, index or work tree
    Pick(pick::Arguments),
    /// Say which commits of the source each commit of a branch carries
    Audit(audit::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Pick(arguments) => pick::run(&arguments),
            Self::Audit(arguments) => audit::run(&arguments),
        }
    }
}
