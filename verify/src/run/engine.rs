//! The life of a run: started, admitted, replayed until every lane is done, and summed up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::layout::Layout;
use super::pins::Pins;
use super::reach::Reach;
use super::{GateError, Progress, Regression, Result, RunId, RunSpec, Status, summary};
use crate::fleet::{self, Check, Executor, FleetConfig};
use crate::history::{History, Job, JobEnd, Phase, RunRow};
use crate::verdict::{JobState, Report, Scope, Waiver};

pub(super) struct Engine {
    pub config: FleetConfig,
    /// The `stablehand` binary, where jobs run.
    pub program: PathBuf,
    pub layout: Layout,
    /// `None` for a folder of this machine.
    pub reach: Option<Reach>,
    pub history: History,
    pub executor: Box<dyn Executor>,
    /// The unfinished runs that this process has been asked about. One that a dead process left
    /// behind starts no job and keeps nobody waiting.
    pub driven: HashMap<RunId, Arc<RunSpec>>,
    /// The cutoff of the last pruning.
    pub pruned: DateTime<Utc>,
}

impl Engine {
    pub fn open(config: FleetConfig, state: &Path, program: PathBuf) -> Result<Self> {
        let history = History::open(state)?;
        let work = config.work_folder(state, &history.instance()?);
        let work = std::path::absolute(&work).map_err(GateError::at(&work))?;
        if work.to_str().is_none() {
            return Err(GateError::at(&work)(std::io::Error::other("the path is not UTF-8")));
        }
        history.set_work_folder(&work)?;
        let program = config.program(program);
        let layout = Layout(work.clone());
        let executor = fleet::executor(&config, &program, layout.kernel_cache());
        Ok(Self {
            reach: (!config.shares_our_files()).then(|| Reach::new(work)),
            config,
            program,
            layout,
            history,
            executor,
            driven: HashMap::new(),
            pruned: DateTime::<Utc>::MIN_UTC,
        })
    }

    pub fn start(&mut self, spec: &RunSpec, pins: &Pins, now: DateTime<Utc>) -> Result<()> {
        let subject = |spec: &RunSpec| {
            let about = (spec.repository.clone(), spec.head.tree, spec.base_tree());
            (about, Scope::of(&spec.plan), spec.is_fresh(), spec.trust.clone())
        };
        match self.history.spec(&spec.id)? {
            None => self.history.atomically(|| {
                self.history.add_run(spec, now)?;
                self.history.add_decision(&spec.id, Pins::STEP, pins)
            })?,
            Some(known) if subject(&known) == subject(spec) => {}
            Some(_) => return Err(GateError::IdTaken(spec.id.clone())),
        }
        if self.history.report(&spec.id)?.is_none() {
            self.drive(&spec.id)?;
        }
        Ok(())
    }

    pub fn can_reach_work(&mut self) -> bool {
        self.reach.as_mut().is_none_or(Reach::answers)
    }

    fn drive(&mut self, id: &RunId) -> Result<Arc<RunSpec>> {
        if !self.driven.contains_key(id) {
            let spec = self.history.spec(id)?.ok_or_else(|| GateError::UnknownRun(id.clone()))?;
            self.driven.insert(id.clone(), Arc::new(spec));
        }
        Ok(self.driven[id].clone())
    }

    pub fn advance(&mut self, id: &RunId, now: DateTime<Utc>) -> Result<Status> {
        if let Some(report) = self.history.report(id)? {
            self.driven.remove(id);
            return Ok(Status::Done(Box::new(report)));
        }
        let spec = self.drive(id)?;
        self.observe(now)?;
        let run = self.history.run(id)?;
        if run.admitted.is_none() {
            if !spec.plan.lanes.is_empty() && !self.has_room_for(&spec)? {
                return Ok(Status::Running(run.progress));
            }
            self.history.admit(id, now)?;
        }
        let mut progress = Progress { queued: false, ..run.progress.clone() };
        if run.has_news() {
            self.replay(&spec, &run, now)?;
        }
        if self.mind_scout(&spec, now)? {
            self.replay(&spec, &self.history.run(id)?, now)?;
        }
        let finished = self.history.finished_lanes(id)?;
        progress.lanes_done = finished.len();
        if progress.lanes_done == spec.plan.lanes.len() {
            return Ok(Status::Done(Box::new(self.finish(&spec, false, now)?)));
        }
        self.dispatch(now)?;
        (progress.jobs_done, progress.jobs_total) = self.history.job_counts(id)?;
        // Once its lane is judged, it may turn out to have been none.
        let is_judged = |first: &Regression| run.has_news() && finished.contains(&first.lane);
        if progress.first_regression.as_ref().is_none_or(is_judged) {
            progress.first_regression = self.first_regression(&spec, &run, now)?;
        }
        if progress != run.progress {
            self.history.set_progress(id, &progress)?;
        }
        Ok(Status::Running(progress))
    }

    fn has_room_for(&self, spec: &RunSpec) -> Result<bool> {
        let mut runs = self.history.active_runs()?;
        let live = self.history.live_jobs()?;
        let holds_jobs = |id| live.iter().any(|job| job.run == id && job.phase != Phase::Waiting);
        runs.retain(|run| {
            run.repository == spec.repository
                && (self.driven.contains_key(&run.id) || holds_jobs(run.id.clone()))
        });
        let (queued, flying): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.progress.queued);
        let ahead = queued.iter().take_while(|run| run.id != spec.id).count();
        Ok(flying.len() + ahead < self.config.runs_per_repository.get())
    }

    pub fn cancel(&mut self, id: &RunId, now: DateTime<Utc>) -> Result<()> {
        if let (None, Some(spec)) = (self.history.report(id)?, self.history.spec(id)?) {
            self.history.atomically(|| self.keep_unjudged_failures(&spec, now))?;
            self.finish(&spec, true, now)?;
        }
        Ok(())
    }

    fn finish(&mut self, spec: &RunSpec, cancelled: bool, now: DateTime<Utc>) -> Result<Report> {
        let mut jobs = self.history.jobs(&spec.id)?;
        let submitted = jobs.iter().filter(|job| matches!(job.phase, Phase::Submitted(_)));
        let handles: Vec<_> = submitted.map(|job| self.layout.handle(job.id())).collect();
        self.executor.cancel(&handles);
        let report = self.history.atomically(|| {
            for job in jobs.iter_mut().filter(|job| job.is_live()) {
                job.end(JobEnd::Fatal, JobState::Cancelled, now);
                self.history.save_job(job)?;
            }
            let RunRow { admitted, waivers, .. } = self.history.run(&spec.id)?;
            let findings = self.history.findings(&spec.id)?;
            let report = summary::report(spec, findings, jobs, admitted.unwrap_or(now)..now);
            let report = Report { cancelled, ..report }.rejudged(&waivers);
            self.history.finish_run(&report)?;
            self.history.end_leases(&spec.id, now)?;
            Ok(report)
        })?;
        self.driven.remove(&spec.id);
        // The verdict is stored, and must not be withheld over housekeeping.
        if let Err(error) = self.keep_within_budget() {
            tracing::warn!("old builds could not be removed: {error}");
        }
        Ok(report)
    }

    pub fn waive(&self, id: &RunId, waivers: &[Waiver]) -> Result<()> {
        self.history.atomically(|| {
            self.history.run(id)?;
            self.history.set_waivers(id, waivers)?;
            let report = self.history.report(id)?;
            report.map_or(Ok(()), |report| self.history.finish_run(&report.rejudged(waivers)))
        })
    }

    pub fn check(&mut self) -> Vec<Check> {
        let work = &self.layout.0;
        let writable = std::fs::create_dir_all(work).and_then(|()| tempfile::tempfile_in(work));
        let folder = match writable {
            Ok(_) => Ok(format!("{} can be written", work.display())),
            Err(error) => Err(format!("{}: {error}; let this user write there", work.display())),
        };
        let quarantined = self.history.quarantined().into_iter().flatten().map(|entry| {
            let next = "it returns by itself once it passes its known-answer kernels";
            Check::new("quarantine", Err(format!("{}: {}; {next}", entry.runner, entry.reason)))
        });
        let folder = Check::new("work folder", folder);
        [folder].into_iter().chain(self.executor.check()).chain(quarantined).collect()
    }
}

impl Job {
    pub(super) fn end(&mut self, ending: JobEnd, state: JobState, now: DateTime<Utc>) {
        self.phase = Phase::Ended(ending);
        self.report.state = state;
        self.report.finished.get_or_insert(now);
    }

    pub(super) fn fault(&mut self, ending: JobEnd, reason: impl ToString, now: DateTime<Utc>) {
        self.end(ending, JobState::Faulted, now);
        self.report.fault = Some(reason.to_string());
    }
}
