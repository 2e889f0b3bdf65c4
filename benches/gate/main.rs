//! Compares the gate with all of `ctest` on the same builds:
//!
//! ```text
//! cargo bench --bench gate -- commits --repo DIR --config FILE COMMIT...
//! cargo bench --bench gate -- planted [--gpu]
//! cargo bench --bench gate -- overhead
//! ```
//!
//! It fails if any verdict differs. The repository is only read.
#![expect(clippy::print_stdout, reason = "the figures are the benchmark's result")]

mod planted;
mod trial;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use stablehand_verify::verdict::{JobKind, JobReport};

use trial::{Gated, Trial, git};

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// The values of ctest's -j to try on the first baseline. The fastest is used from then on.
    #[arg(long, global = true, value_delimiter = ',', default_value = "1,4,16")]
    parallel: Vec<usize>,
    /// An empty folder for builds and results, to look at afterwards.
    #[arg(long, global = true)]
    cache: Option<PathBuf>,
    /// Passed by `cargo bench`.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Gates each commit against its parent, after verifying the parent as a branch's tip.
    Commits {
        #[arg(long)]
        repo: PathBuf,
        #[arg(long)]
        config: PathBuf,
        /// Whose overrides apply.
        #[arg(long, default_value = "main")]
        branch: String,
        #[arg(required = true)]
        commits: Vec<String>,
    },
    /// Plants changes in the sample project, one at a time.
    Planted {
        /// With the kernels' tests and the changes to device code. Needs nvcc and a GPU.
        #[arg(long)]
        gpu: bool,
    },
    /// Times the gate's own work on a tree of 10,000 files.
    Overhead,
}

fn main() -> Result<()> {
    let Arguments { benchmark, parallel, cache, .. } = Arguments::parse();
    let scratch = tempfile::tempdir()?;
    let program = std::env::var_os("STABLEHAND_BIN");
    let mut trial = Trial {
        program: program.map_or(env!("CARGO_BIN_EXE_stablehand").into(), PathBuf::from),
        repository: scratch.path().join("repository"),
        cache: cache.unwrap_or_else(|| scratch.path().join("cache")),
        options: vec!["--branch=main".into()],
    };
    match benchmark.unwrap_or(Benchmark::Overhead) {
        Benchmark::Commits { repo, config, branch, commits } => {
            trial.repository = repo;
            trial.options =
                vec!["--config".into(), config.into(), "--branch".into(), branch.into()];
            compare(&trial, &commits, &parallel)
        }
        Benchmark::Planted { gpu } => {
            planted::plot(&trial.repository, gpu)?;
            let plants = planted::HOST.iter().chain(planted::DEVICE.iter().filter(|_| gpu));
            let commits: Result<Vec<_>> = plants.map(|it| it.commit(&trial.repository)).collect();
            compare(&trial, &commits?, &parallel)
        }
        Benchmark::Overhead => large_tree(&trial),
    }
}

fn compare(trial: &Trial, commits: &[String], levels: &[usize]) -> Result<()> {
    let mut verified = HashSet::new();
    let mut best = levels.first().copied().filter(|_| levels.len() == 1);
    let (mut costs, mut disagreements) = (Costs::default(), 0);
    for commit in commits {
        let parent = git(&trial.repository, &["rev-parse", &format!("{commit}^")])?;
        if verified.insert(parent.clone()) {
            let baseline = trial.gate(&parent, &[])?;
            println!("baseline {parent:.10}\n  {}", describe(&baseline));
            costs.tips += baseline.report.gpu_seconds;
            if best.is_none() {
                best = fastest(trial, &baseline, levels)?;
            }
        }
        let gated = trial.gate(commit, &["--base", &parent])?;
        let plain = trial.plain(&gated, best.context("ctest never agreed with the baseline")?)?;
        verified.insert(gated.report.head.commit.clone());
        println!("{}", git(&trial.repository, &["log", "-1", "--format=%h %s", commit])?);
        println!("  {}", describe(&gated));
        println!("  ctest: {:.2} s, {:.2} GPU-s", plain.seconds, plain.gpu_seconds);
        if gated.answer() != plain.answer {
            println!("  DISAGREEMENT: gate {:?}, ctest {:?}", gated.answer(), plain.answer);
            disagreements += 1;
        }
        if plain.gpu_seconds > 0.0 {
            costs.commits.push((plain.gpu_seconds, gated.report.gpu_seconds));
        }
    }
    println!(
        "{} of {} have the same verdict and failing tests",
        commits.len() - disagreements,
        commits.len()
    );
    costs.print();
    ensure!(disagreements == 0, "the gate and ctest disagree");
    Ok(())
}

/// In GPU-seconds.
#[derive(Default)]
struct Costs {
    /// For each commit, what `ctest` took and what the gate took.
    commits: Vec<(f64, f64)>,
    /// What verifying the parents took.
    tips: f64,
}

impl Costs {
    /// A commit that needs no device has an infinite ratio, so the sums are given too.
    fn print(&self) {
        let mut ratios: Vec<_> = self.commits.iter().map(|(plain, gate)| plain / gate).collect();
        ratios.sort_by(f64::total_cmp);
        let Some(median) = ratios.get(ratios.len().saturating_sub(1) / 2) else { return };
        println!("ctest's GPU-seconds over the gate's: {median:.1} at the median of {ratios:.1?}");
        let plain: f64 = self.commits.iter().map(|(plain, _)| plain).sum();
        let gate: f64 = self.commits.iter().map(|(_, gate)| gate).sum();
        println!(
            "in all: {plain:.2} over {gate:.2}, or {:.1}; with {:.2} for the parents, {:.1}",
            plain / gate,
            self.tips,
            plain / (gate + self.tips)
        );
    }
}

/// A level at which tests starve each other of memory is no use, however fast it is.
fn fastest(trial: &Trial, baseline: &Gated, levels: &[usize]) -> Result<Option<usize>> {
    let mut timings = Vec::new();
    for &level in levels {
        let plain = trial.plain(baseline, level)?;
        println!("  ctest -j{level}: {:.2} s, {:?}", plain.seconds, plain.answer.failing_tests);
        timings.extend((plain.answer == baseline.answer()).then_some((plain.seconds, level)));
    }
    Ok(timings.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, level)| level))
}

fn describe(gated: &Gated) -> String {
    let Gated { report, seconds } = gated;
    let builds = report.jobs.iter().filter(|job| job.kind == JobKind::Build);
    let building = builds.fold(0.0, |sum, job| sum + job.command_seconds);
    let (tests, own) = (report.tests, overhead(gated));
    format!(
        "gate: {}, {} run, {} reused, {} failed; {:.2} GPU-s (baselines {:.2}, audits {:.2}); \
         build {building:.1} s, wall {seconds:.2} s, overhead {own:.2} s ({:.1}%)",
        report.verdict,
        tests.run,
        tests.reused,
        tests.failed,
        report.gpu_seconds,
        report.baseline_gpu_seconds,
        report.audit_gpu_seconds,
        100.0 * own / seconds,
    )
}

/// The time inside jobs but outside the suite's commands, and the time with no job running.
fn overhead(Gated { report, seconds }: &Gated) -> f64 {
    let own = |job: &JobReport| Some(job.seconds()? - job.command_seconds);
    let mut spans: Vec<_> =
        report.jobs.iter().filter_map(|job| job.started.zip(job.finished)).collect();
    spans.sort();
    let (mut busy, mut until) = (0.0, report.started);
    for (started, finished) in spans {
        busy += (finished.max(until) - started.max(until)).as_seconds_f64();
        until = finished.max(until);
    }
    seconds - busy + report.jobs.iter().filter_map(own).sum::<f64>()
}

fn large_tree(trial: &Trial) -> Result<()> {
    let repository: &Path = &trial.repository;
    planted::plot(repository, false)?;
    for index in 0..10_000 {
        let folder = repository.join(format!("bulk/{}/{}", index % 30, index % 900));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("{index}.h")), format!("// {index}\n").repeat(600))?;
    }
    planted::commit(repository, "Add 10,000 files")?;
    println!("cold\n  {}", describe(&trial.gate("main", &[])?));
    for round in 0..3 {
        println!("unchanged\n  {}", describe(&trial.gate("main", &[])?));
        println!("unchanged, run again\n  {}", describe(&trial.gate("main", &["--no-reuse"])?));
        std::fs::write(repository.join("bulk/changed.h"), round.to_string())?;
        planted::commit(repository, "Change a file")?;
        println!("one file changed\n  {}", describe(&trial.gate("main", &["--base=main^"])?));
    }
    Ok(())
}
