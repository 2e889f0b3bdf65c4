//! `stablehand demo`.

use std::path::PathBuf;

use chrono::Utc;
use serde_json::json;
use stablehand_verify::verdict::{Class, Verdict};

use super::backport;
use super::options::MachineOptions;
use super::progress::Interrupt;
use crate::cli::output::{self, Exit};
use crate::cli::serve;
use crate::git::{self, Pick};
use crate::local::Backported;
use crate::local::demo::board::board;
use crate::local::demo::{Demo, TARGET};

#[derive(clap::Args)]
pub struct Arguments {
    /// Work in this new folder and leave it, to look around in afterwards.
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Then show the results on the board, on this port of loopback [default: a free one].
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
    serve: Option<u16>,
    #[command(flatten)]
    machine: MachineOptions,
    /// Print one JSON document.
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Exit> {
        let scratch = tempfile::Builder::new().prefix("stablehand-demo-").tempdir()?;
        let folder = self.keep.as_deref().unwrap_or(scratch.path());
        let interrupt = Interrupt::catch()?;
        let demo = Demo::create(folder, self.machine.fleet()?)?;
        let outcomes = self.play(&demo, &interrupt)?;

        let as_told = went_as_told(&outcomes);
        if self.json {
            output::json(&json!({
                "gpu_tests": demo.without_gpu.is_none(),
                "without_gpu": demo.without_gpu,
                "backports": outcomes.iter().map(backport::document).collect::<Vec<_>>(),
            }))?;
        } else {
            output::line(if as_told {
                "\nOne backport passed, one conflicted, and the gate blocked the one that broke a test."
            } else {
                "\nThe demo did not go as it should; the reports above say why."
            })?;
            if let Some(reason) = &demo.without_gpu {
                output::line(format_args!("The GPU tests did not run: {reason}."))?;
            }
            if self.keep.is_none() && self.serve.is_none() {
                output::line(
                    "To look at the repository and the logs, run it with --keep DIR or --serve.",
                )?;
            }
        }
        if let Some(port) = self.serve.filter(|_| !interrupt.is_raised()) {
            serve::board_alone(board(&demo, &outcomes, Utc::now())?, port)?;
        }
        Ok(Exit::passed_if(as_told))
    }

    fn play(&self, demo: &Demo, interrupt: &Interrupt) -> anyhow::Result<Vec<Backported>> {
        let tell = |text: String| if self.json { Ok(()) } else { output::line(text) };
        let tests =
            if demo.without_gpu.is_some() { "host tests only" } else { "host and GPU tests" };
        tell(format!(
            "Three backports to {TARGET} of a small CUDA library, gated on its {tests}."
        ))?;
        let repository = demo.clone.repo.workdir().filter(|_| self.keep.is_some());
        let options = repository.map(|path| ["--repo".into(), path.display().to_string()]);

        let mut outcomes = Vec::new();
        for (number, &story) in (1..).zip(&demo.stories).take_while(|_| !interrupt.is_raised()) {
            let subject = git::subject(&demo.clone.repo, story.source)?;
            tell(format!("\n── {number}. {subject}\n{}\n", story.about))?;
            let outcome = demo.play(story, &mut interrupt.watcher())?;
            if !self.json {
                let options = options.as_ref().map_or(&[][..], |words| words);
                backport::print(&outcome, demo.verifier.records(), options)?;
            }
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }
}

fn went_as_told(outcomes: &[Backported]) -> bool {
    let [sound, conflicting, broken] = outcomes else { return false };
    let is_blocked = broken.verified.as_ref().is_some_and(|verified| {
        verified.report.verdict == Verdict::Fail
            && verified.report.failures.iter().all(|failure| failure.class == Class::Regression)
    });
    sound.succeeded() && matches!(conflicting.pick, Pick::Conflict(_)) && is_blocked
}
