//! Times every page of the board over HTTP, on a made-up history:
//!
//! ```text
//! cargo bench --bench board [-- --backports N --open N]
//! ```
//!
//! With `--serve` it keeps the board up instead, which is a way to try changes to its templates.
#![expect(clippy::print_stdout, reason = "the figures are the benchmark's result")]

#[path = "../tests/board/history/mod.rs"]
mod history;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::Utc;
use clap::Parser;
use stablehand::clock::SystemClock;
use stablehand::templates::Templates;

use history::History;

const TARGET: Duration = Duration::from_millis(100);
const ROUNDS: u32 = 40;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 10_000)]
    backports: usize,
    /// How many of them have not ended. The default is 200 pull requests to 4 branches
    #[arg(long, default_value_t = 800)]
    open: usize,
    /// Serve the board until Ctrl-C, and time nothing
    #[arg(long)]
    serve: bool,
    /// A folder of templates that replace the built-in ones
    #[arg(long)]
    templates: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Arguments { backports, open, serve, templates, .. } = Arguments::parse();
    tracing_subscriber::fmt().init();
    let data = tempfile::tempdir()?;
    let board = History { backports, open, suffix: "", now: Utc::now() }.write(data.path())?;
    let templates = Templates::load(templates.as_deref())?;
    let (url, runtime) = history::serve(board, templates, Arc::new(SystemClock));
    if serve {
        println!("{url}");
        return Ok(runtime.block_on(tokio::signal::ctrl_c())?);
    }
    let megabytes = data.path().join("stablehand.db").metadata()?.len() >> 20;
    println!("{backports} backports, {open} of them open, in {megabytes} MiB; {ROUNDS} rounds\n");
    measure(&url, backports)
}

fn measure(url: &str, backports: usize) -> Result<()> {
    let own = [
        "",
        "?format=json",
        "?phase=landed&page=90",
        "?q=race+block_scan",
        "/requests/6",
        "/conflicts",
        "/runs",
        "/runs/8",
        "/branches",
        "/releases",
        "/flaky",
    ];
    let own = own.map(|page| format!("/acme/kernels{page}"));
    let shared = ["/?format=json", "/fleet", "/metrics"].map(String::from);
    let pages = [&own[..], &shared].concat();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let mut times = vec![(Vec::new(), Duration::ZERO); pages.len()];
    for _ in 0..ROUNDS {
        for (page, (walls, cpu)) in pages.iter().zip(&mut times) {
            let (started, cpu_before) = (Instant::now(), cpu_time()?);
            agent.get(format!("{url}{page}")).call()?.body_mut().read_to_vec()?;
            walls.push(started.elapsed());
            *cpu += cpu_time()?.saturating_sub(cpu_before);
        }
    }

    println!("{:44} {:>9} {:>9} {:>9}", "page", "median", "p95", "mean CPU");
    let mut slowest = Duration::ZERO;
    for (page, (mut walls, cpu)) in pages.iter().zip(times) {
        walls.sort();
        let [median, p95] =
            [50, 95].map(|percent| walls[(walls.len() * percent).div_ceil(100) - 1]);
        println!("{page:44} {median:>9.1?} {p95:>9.1?} {:>9.1?}", cpu / ROUNDS);
        slowest = slowest.max(p95);
    }
    ensure!(slowest < TARGET, "with {backports} backports, a page took {slowest:.0?} at p95");
    Ok(())
}

/// The server's and the client's together. It stays true on a machine that has other work.
fn cpu_time() -> Result<Duration> {
    let mut nanoseconds = 0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let counters = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += counters.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}
