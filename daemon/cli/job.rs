//! The process that every executor starts.

use std::path::PathBuf;

use clap::Subcommand;
use stablehand_verify::job::{self, Outcome};

use super::{Exit, output};

#[derive(Subcommand)]
pub enum Command {
    /// Runs one build or one batch of tests. The gate starts this; people need not.
    ///
    /// It exits with 0 once it has written `result.json` beside SPEC, whatever that says.
    Job {
        /// The job's `spec.json`.
        spec: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Self::Job { spec } = self;
        if let Outcome::Fault(fault) = job::execute(&spec)?.outcome {
            output::note(fault);
        }
        Ok(Exit::Done)
    }
}
