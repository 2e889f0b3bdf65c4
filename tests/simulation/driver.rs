//! Drives the daemon's real loop one task at a time, on the fake GitHub's clock.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fake_github::FakeGitHub;
use stablehand::clock::{Clock, Time};
use stablehand::config::Config;
use stablehand::engine::{AlreadyRunning, Daemon, Environment, Worker};
use stablehand::records::Subject;
use stablehand::store::{self, Delivery, Store};
use stablehand_verify::job::{JobFolder, JobResult};
use tempfile::TempDir;

/// Fixed, so that a replay gives the same commit ids.
const DAWN: &str = "2026-01-05T09:00:00Z";

struct SimulatedClock(fake_github::Clock);

impl Clock for SimulatedClock {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn sleep(&self, duration: Duration) {
        self.0.advance(duration);
    }
}

/// What outlives a daemon: its GitHub and its folder.
pub struct Host {
    pub github: FakeGitHub,
    pub config: Config,
    /// What runs jobs.
    pub program: PathBuf,
    folder: TempDir,
}

impl Host {
    /// `settings` go on from the operator's `[github]` table. Time stands still until it is moved.
    pub fn new(settings: &str, program: PathBuf) -> Self {
        let (github, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
        github.clock().set(DAWN.parse().unwrap());
        let config = Config::load(&github.write_config(folder.path(), settings).unwrap()).unwrap();
        Self { github, config, program, folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The daemon's and the gate's.
    pub fn databases(&self) -> [PathBuf; 2] {
        [self.config.database(), self.config.gate_folder().join("gate.sqlite")]
    }

    pub fn now(&self) -> Time {
        self.github.clock().now()
    }

    /// Starts a daemon, which stops when it is dropped. Webhooks are held from here on.
    pub fn boot(&self, seed: u64) -> Daemon {
        self.github.webhooks().hold();
        once_unlocked(|| {
            let clock = Arc::new(SimulatedClock(self.github.clock()));
            let environment = Environment { clock, seed, program: self.program.clone() };
            Daemon::open(self.config.clone(), environment)
        })
    }
}

/// Another test's thread holds a copy of the data folder's lock while it starts a process.
pub fn once_unlocked<T>(attempt: impl Fn() -> anyhow::Result<T>) -> T {
    loop {
        match attempt() {
            Err(error) if error.is::<AlreadyRunning>() => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome.unwrap(),
        }
    }
}

pub struct Driver<'a> {
    host: &'a Host,
    daemon: &'a Daemon,
    worker: Worker<'a>,
    awaited: HashSet<PathBuf>,
}

/// A task that was performed.
pub struct Step {
    pub subject: Subject,
    /// The jobs that it started, all of which have ended.
    pub jobs: Vec<JobFolder>,
}

impl<'a> Driver<'a> {
    pub fn new(host: &'a Host, daemon: &'a Daemon) -> Self {
        let worker = Worker::new(daemon).unwrap();
        let mut driver = Self { host, daemon, worker, awaited: HashSet::new() };
        driver.await_jobs();
        driver
    }

    pub fn store(&self) -> &Store {
        self.worker.store()
    }

    /// Hands over webhooks, such as those of `github.webhooks().take()`.
    pub fn receive(&self, deliveries: &[fake_github::Delivery]) -> store::Result<()> {
        let stored = |delivery: &fake_github::Delivery| Delivery {
            guid: delivery.guid.clone(),
            event: delivery.event.into(),
            body: delivery.body.as_bytes().into(),
        };
        self.daemon.receive(self.store(), &deliveries.iter().map(stored).collect::<Vec<_>>())
    }

    /// Performs one task, if any is due. Jobs are real processes, and time stands while they run.
    pub fn step(&mut self) -> store::Result<Option<Step>> {
        Ok(self.worker.step()?.map(|subject| {
            let is_run = matches!(subject, Subject::Run(_));
            Step { subject, jobs: if is_run { self.await_jobs() } else { Vec::new() } }
        }))
    }

    /// Moves time on to the next task, or to `limit` if that comes first.
    pub fn idle_until(&self, limit: Time) {
        let next = self.store().next_due().unwrap().map_or(limit, |due| due.min(limit));
        self.host.github.clock().advance((next - self.host.now()).to_std().unwrap_or_default());
    }

    /// Waits for the jobs that have started since it was last called, and returns them.
    pub fn await_jobs(&mut self) -> Vec<JobFolder> {
        let folders = std::fs::read_dir(self.host.config.gate_folder().join("work/jobs"));
        let mut ended = Vec::new();
        for folder in folders.into_iter().flatten().map(|entry| entry.unwrap().path()) {
            // A job's process holds a lock on this file for as long as it lives.
            if !self.awaited.contains(&folder)
                && let Ok(lifeline) = File::open(folder.join("alive"))
            {
                lifeline.lock_shared().and_then(|()| lifeline.unlock()).unwrap();
                let job = JobFolder::new(&folder);
                // Reports show how long jobs took, and a check is written only when its text differs.
                if let Ok(Some(result)) = job.result() {
                    job.write_result(&JobResult { finished: result.started, ..result }).unwrap();
                }
                ended.push(job);
                self.awaited.insert(folder);
            }
        }
        ended
    }
}
