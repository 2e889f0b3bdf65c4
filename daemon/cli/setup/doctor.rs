//! `stablehand doctor`.

use serde_json::json;

use super::OperatorFile;
use crate::cli::output::{self, Exit};
use crate::setup::doctor::{self, Status};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    operator: OperatorFile,
    /// Print one JSON document.
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Exit> {
        let config = self.operator.load()?;
        let mut findings = Vec::new();
        doctor::examine(&config, &std::env::current_exe()?, &mut |finding| {
            if !self.json {
                // If printing fails, so does the last line, which reports it.
                output::line(&finding).ok();
            }
            findings.push(finding);
        })?;
        let count = |status| findings.iter().filter(|finding| finding.status == status).count();
        let [ok, warned, failed] = [Status::Ok, Status::Warning, Status::Failed].map(count);
        if self.json {
            output::json(&json!({ "healthy": failed == 0, "findings": findings }))?;
        } else {
            output::line(format_args!("\n{ok} ok, {warned} with a warning, {failed} failed"))?;
        }
        Ok(Exit::passed_if(failed == 0))
    }
}
