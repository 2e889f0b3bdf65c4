//! The process that every executor starts.

use clap::Subcommand;

use super::Exit;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {}
    }
}
