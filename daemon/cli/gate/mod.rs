//! The gate on a plain clone, with no GitHub.

mod gpu;

use clap::Subcommand;
use stablehand_verify::gpu::PROBE_COMMAND;

use super::output::{self, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// List this machine's GPUs and run known-answer kernels on each.
    Gpu(gpu::Arguments),
    #[command(name = PROBE_COMMAND, hide = true)]
    GpuProbe { uuid: Option<String> },
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Gpu(arguments) => arguments.run(),
            Self::GpuProbe { uuid } => {
                output::json(&stablehand_verify::gpu::answer(uuid.as_deref()))?;
                Ok(Exit::Done)
            }
        }
    }
}
