//! `stablehand unban`.

use std::path::PathBuf;

use crate::cli::output::{self, Exit};
use crate::config::Config;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("state").required(true))]
pub struct Arguments {
    /// The test, as the report names it.
    test: String,
    /// The operator's configuration, to lift the daemon's ban.
    #[arg(long, value_name = "FILE", group = "state")]
    config: Option<PathBuf>,
    /// The folder of `verify` and `backport`, to lift theirs.
    #[arg(long, value_name = "DIR", group = "state")]
    cache: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Exit> {
        let daemons = self.config.map(|file| Config::load(&file)).transpose()?;
        let state = daemons.map(|config| config.gate_folder()).or(self.cache).unwrap_or_default();
        anyhow::ensure!(
            state.is_dir(),
            "{} does not exist, so no test is banned there",
            state.display()
        );
        let test = &self.test;
        let was_banned = stablehand_verify::run::lift_reuse_ban(&state, test)?;
        anyhow::ensure!(
            was_banned,
            "{test} is not banned from reuse; the alert has the name of one that is"
        );
        output::line(format!("Passes of {test} will be reused again."))?;
        Ok(Exit::Done)
    }
}
