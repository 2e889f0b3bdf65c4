//! `stablehand gpu`.

use indicatif::HumanBytes;
use stablehand_verify::gpu::Probe;

use crate::cli::output::{self, Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON document.
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Exit> {
        let inventory = Probe::new(std::env::current_exe()?).survey();
        if self.json {
            output::json(&inventory)?;
        } else {
            if let Some(reason) = &inventory.reason {
                output::line(format_args!("No GPU: {reason}."))?;
            }
            for device in &inventory.devices {
                let health = device.fault.as_ref().map(|fault| format!("UNHEALTHY: {fault}"));
                output::line(format_args!(
                    "{}  sm_{}  {}  driver {}  {}  {}",
                    device.name,
                    device.sm,
                    HumanBytes(device.memory),
                    device.driver,
                    device.uuid,
                    health.as_deref().unwrap_or("healthy"),
                ))?;
            }
        }
        Ok(Exit::Done)
    }
}
