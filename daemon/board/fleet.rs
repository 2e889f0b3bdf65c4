//! The fleet's devices and queue, and the tests that it cannot rely on.

use std::time::Duration;

use serde::Serialize;
use stablehand_verify::fleet::Runner;
use stablehand_verify::matrix::LaneName;
use stablehand_verify::verdict::{JobKind, JobState};

use super::phase::RunStatus;
use super::runs::RunLine;
use super::{Dated, RepositoryView, Result, View};

const FLAKY_DAYS: u64 = 30;
const MOST_FLAKY: usize = 500;

#[derive(Serialize)]
pub struct Fleet {
    pub devices: Vec<Device>,
    /// The runs in flight: those under way, and then the others in the order they will start.
    pub queue: Vec<RunLine>,
    pub jobs: Vec<Job>,
    pub jobs_waiting: usize,
}

/// A GPU of this machine, or a node of the cluster.
#[derive(Serialize)]
pub struct Device {
    pub name: String,
    pub hardware: String,
    pub state: DeviceState,
    pub fault: Option<String>,
    pub quarantined: Option<Dated>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Ready,
    Faulty,
    Quarantined,
}

/// A job that is running.
#[derive(Serialize)]
pub struct Job {
    run: RunLine,
    lane: LaneName,
    kind: JobKind,
    node: Option<String>,
    since: Dated,
}

#[derive(Serialize)]
pub struct Flakes {
    days: u64,
    count: usize,
    /// The worst first.
    tests: Vec<Flake>,
}

#[derive(Serialize)]
struct Flake {
    test: String,
    lane: LaneName,
    /// On how many landed trees it both failed and passed.
    trees: u32,
    last_seen: Dated,
}

impl View<'_> {
    pub fn fleet(self) -> Result<Fleet> {
        let (mut queue, mut jobs, mut jobs_waiting) = (Vec::new(), Vec::new(), 0);
        for repository in self.repositories()? {
            for id in repository.scoped.live_runs()? {
                let Some(run) = repository.scoped.run(id)? else { continue };
                let line = repository.run_line(&run)?;
                for job in self.records.jobs(&run.key)? {
                    jobs_waiting += usize::from(job.state == JobState::Queued);
                    if job.state == JobState::Running {
                        let since = self.dated(job.started.unwrap_or(job.queued));
                        let (lane, kind, node) = (job.lane, job.kind, job.node);
                        jobs.push(Job { run: line.clone(), lane, kind, node, since });
                    }
                }
                queue.push(line);
            }
        }
        queue.sort_by_key(|run| (run.outcome != RunStatus::Running, run.purpose, run.id));
        Ok(Fleet { devices: self.devices()?, queue, jobs, jobs_waiting })
    }

    pub fn devices(self) -> Result<Vec<Device>> {
        let device = |Runner { name, hardware, fault, quarantined }| {
            let state = match (&fault, quarantined) {
                (_, Some(_)) => DeviceState::Quarantined,
                (Some(_), None) => DeviceState::Faulty,
                (None, None) => DeviceState::Ready,
            };
            Device {
                name,
                hardware,
                state,
                fault,
                quarantined: quarantined.map(|at| self.dated(at)),
            }
        };
        Ok(self.records.runners()?.into_iter().map(device).collect())
    }
}

impl RepositoryView<'_> {
    pub fn flakes(&self) -> Result<Flakes> {
        let since = self.view.now - Duration::from_hours(24 * FLAKY_DAYS);
        let mut found = self.view.records.flaky_tests(since)?;
        let own = self.repository.id.to_string();
        found.retain(|flake| flake.repository == own);
        let count = found.len();
        let tests = found.into_iter().take(MOST_FLAKY).map(|flake| Flake {
            test: flake.test,
            lane: flake.lane,
            trees: flake.trees,
            last_seen: self.view.dated(flake.last_seen),
        });
        Ok(Flakes { days: FLAKY_DAYS, count, tests: tests.collect() })
    }
}
