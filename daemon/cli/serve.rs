//! `stablehand serve`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::Exit;
use crate::clock::SystemClock;
use crate::config::Config;
use crate::engine::{Daemon, Surroundings, Worker};
use crate::web;

/// Workers mostly wait for GitHub, so their number has little to do with the cores.
const WORKERS: usize = 6;

#[derive(Args)]
pub struct Serve {
    /// The operator's configuration
    #[arg(long, value_name = "FILE", env = "STABLEHAND_CONFIG")]
    config: PathBuf,
    /// How to write logs to standard error; STABLEHAND_LOG filters them
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<Exit> {
        start_logging(self.log_format);
        let surroundings = Surroundings {
            clock: Arc::new(SystemClock),
            seed: fastrand::u64(..),
            program: std::env::current_exe()?,
        };
        let daemon = Arc::new(Daemon::open(Config::load(&self.config)?, surroundings)?);
        let workers: Vec<_> =
            (0..WORKERS).map(|_| Worker::new(&daemon)).collect::<Result<_, _>>()?;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let stop = &AtomicBool::new(false);
        // Each worker finishes its task. Jobs run on, and are found again at the next start.
        std::thread::scope(|scope| {
            for worker in workers {
                scope.spawn(move || worker.run(stop));
            }
            let outcome = runtime.block_on(listen(daemon.clone()));
            stop.store(true, Ordering::Relaxed);
            outcome
        })?;
        tracing::info!("stopped");
        Ok(Exit::Done)
    }
}

/// Answers until a signal asks it to stop.
async fn listen(daemon: Arc<Daemon>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let address = daemon.config.webhooks.listen;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let router = web::webhooks::router(daemon.clone())?;
    let url = format!("http://{}{}", listener.local_addr()?, web::webhooks::ROUTE);
    tracing::info!(shadow = daemon.config.shadow, "listening for webhooks at {url}");
    let signalled = async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    };
    Ok(axum::serve(listener, router).with_graceful_shutdown(signalled).await?)
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_env("STABLEHAND_LOG").unwrap_or_else(|_| "info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => {
            logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).init()
        }
        LogFormat::Json => logs.json().init(),
    }
}
