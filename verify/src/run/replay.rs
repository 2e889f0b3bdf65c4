//! What a lane's procedure can ask for: jobs by name, and decisions that hold on every replay.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::engine::Engine;
use super::layout::{self, BUILDS, Layout};
use super::{GateError, Result, Revision, RunSpec};
use crate::digest;
use crate::fleet::{Demand, FleetConfig, Offer, Refusal};
use crate::history::{Ending, History, Job, LaneKey, Phase, RunRow, before};
use crate::job::{
    self, BuildResult, BuildSpec, BuildStatus, JobSpec, Outcome, Selection, TestResult, TestSpec,
    Work,
};
use crate::matrix::Lane;
use crate::verdict::{JobId, JobKind, JobReport, JobState, LogRef};

/// Why a lane's procedure stopped.
pub(super) enum Halt {
    /// It will be played again when a job ends.
    Waiting,
    /// The fleet will not give this answer, for this reason.
    Gap(String),
    Error(GateError),
}

impl From<GateError> for Halt {
    fn from(error: GateError) -> Self {
        Self::Error(error)
    }
}

pub(super) type Step<T> = std::result::Result<T, Halt>;

/// For a step that the procedure can do without.
pub(super) fn or_gap<T>(step: Step<T>) -> Step<std::result::Result<T, String>> {
    match step {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Gap(reason)) => Ok(Err(reason)),
        Err(halt) => Err(halt),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Side {
    Head,
    Tip,
}

pub(super) struct Build {
    pub side: Side,
    pub job: JobId,
    pub result: BuildResult,
}

impl Build {
    pub fn failure(&self) -> Option<&job::Failure> {
        match &self.result.status {
            BuildStatus::Complete => None,
            BuildStatus::Partial(failure) | BuildStatus::Failed(failure) => Some(failure),
        }
    }

    pub fn has_snapshot(&self) -> bool {
        !matches!(self.result.status, BuildStatus::Failed(_))
    }

    pub fn log(&self) -> LogRef {
        LogRef { job: self.job.clone(), name: self.result.log.clone() }
    }
}

/// One pass over a run's unfinished lanes.
pub(super) struct Replay<'a> {
    pub history: &'a History,
    pub config: &'a FleetConfig,
    pub spec: &'a RunSpec,
    pub row: &'a RunRow,
    pub now: DateTime<Utc>,
    program: &'a std::path::Path,
    layout: &'a Layout,
    /// Hundreds of lanes can share a build, whose list of tests is worth reading only once.
    builds: RefCell<HashMap<String, Rc<Build>>>,
}

/// One lane in such a pass.
pub(super) struct LaneRun<'a> {
    pub run: &'a Replay<'a>,
    pub lane: &'a Lane,
    pub key: LaneKey,
    /// What the fleet has for its tests, or why it can never serve the lane.
    pub offer: std::result::Result<Offer, String>,
}

impl Engine {
    /// Takes every lane that may be able to go on as far as it goes.
    pub(super) fn replay(
        &mut self,
        spec: &RunSpec,
        row: &RunRow,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let finished = self.history.finished_lanes(&spec.id)?;
        let lanes =
            row.lanes_with_news(&spec.plan.lanes).filter(|lane| !finished.contains(&lane.name));
        let lanes: Vec<_> = lanes.map(|lane| (lane, self.offer_for(lane))).collect();
        if lanes.iter().any(|(lane, _)| lane.gpu.is_some() || self.config.slurm.is_some())
            && let Ok(runners) = self.executor.runners()
        {
            self.history.set_runners(&runners)?;
        }
        let Self { history, config, program, layout, .. } = &*self;
        let builds = RefCell::default();
        let run = Replay { history, config, spec, row, now, program, layout, builds };
        history.atomically(|| {
            for (lane, offer) in lanes {
                let key = spec.key(lane, &config.host());
                LaneRun { run: &run, lane, key, offer }.play()?;
            }
            history.put_to_sleep(&spec.id)
        })
    }

    fn offer_for(&mut self, lane: &Lane) -> std::result::Result<Offer, String> {
        let mut offer = |kind| match self.executor.offer(&demand(lane, kind)) {
            Ok(offer) => Ok(offer),
            Err(Refusal::NotNow(_)) => Ok(Offer::default()),
            Err(Refusal::Never(reason)) => Err(reason),
        };
        offer(JobKind::Build).and_then(|_| offer(JobKind::Test))
    }
}

fn demand(lane: &Lane, kind: JobKind) -> Demand {
    let gpu = lane.gpu.clone().filter(|_| kind == JobKind::Test);
    Demand { gpu, features: lane.features.clone() }
}

impl Replay<'_> {
    /// Returns what `choose` gave the first time that the run came this way.
    fn decide<T: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        choose: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(decision) = self.history.decision(&self.spec.id, step)? {
            return Ok(decision);
        }
        let decision = choose()?;
        self.history.add_decision(&self.spec.id, step, &decision)?;
        Ok(decision)
    }

    fn job_id(&self, step: &str, attempt: u32) -> JobId {
        JobId(digest(&(&self.row.salt, step, attempt)))
    }

    /// The oldest result that may still be reused.
    pub fn reuse_since(&self) -> DateTime<Utc> {
        before(self.now, self.spec.plan.rules.reuse_expiry)
    }
}

impl LaneRun<'_> {
    pub fn decide<T: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        choose: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.run.decide(&format!("{} {step}", self.lane.name), choose)
    }

    /// The tip is landed code, so what it gives is everybody's, whoever asked.
    pub fn key_of(&self, side: Side) -> LaneKey {
        if side == Side::Head { self.key.clone() } else { self.key.shared() }
    }

    /// `round` tells a second try at the same build from the first.
    pub fn build(&self, side: Side, revision: &Revision, round: u32) -> Step<Rc<Build>> {
        let Replay { history, spec, config, .. } = self.run;
        let owner = self.key_of(side).owner;
        let recipe = digest(&(&spec.repository, &self.lane.build, config.host(), revision.tree));
        let step = format!("build {side:?} {round} {recipe}");
        if let Some(build) = self.run.builds.borrow().get(&step) {
            return Ok(build.clone());
        }
        let (job, outcome) = match self.earlier_build(&step, &recipe, &owner)? {
            Some(job) => (job.clone(), history.outcome(&job)?),
            None => {
                self.job(&step, side, JobKind::Build, |job| self.order_build(job, side, revision))?
            }
        };
        let build = match outcome {
            Some(Outcome::Built(result)) if result.tree == revision.tree => {
                Build { side, job, result }
            }
            _ => return Err(Halt::Gap("the build's result is not about this tree".into())),
        };
        // A failure is not kept: a compiler that ran out of memory must not speak for the tree.
        if build.failure().is_none()
            && history.job(&build.job)?.is_some_and(|job| job.run == spec.id)
        {
            let keep = || history.add_build(&recipe, &owner, &build.job, self.run.now);
            self.run.decide(&format!("{step} kept"), keep)?;
        }
        Ok(self.run.builds.borrow_mut().entry(step).or_insert(Rc::new(build)).clone())
    }

    /// Another run's build of the same tree. Backports that start together all want the tip, so one
    /// is taken for as long as our own has not been submitted.
    fn earlier_build(&self, step: &str, recipe: &str, owner: &str) -> Result<Option<JobId>> {
        let Replay { history, spec, layout, .. } = self.run;
        if let Some(taken) = history.decision(&spec.id, step)? {
            return Ok(Some(taken));
        }
        let own = self.run.job_id(step, 1);
        if spec.is_fresh() || history.job(&own)?.is_some_and(|job| job.phase != Phase::Waiting) {
            return Ok(None);
        }
        let earlier = history.build(recipe, owner, self.run.reuse_since())?;
        let earlier = earlier.filter(|job| layout.path(&layout::snapshot_name(job)).exists());
        if let Some(job) = &earlier {
            history.drop_job(&own)?;
            history.lease(&spec.id, &layout::snapshot_name(job))?;
            history.add_decision(&spec.id, step, job)?;
        }
        Ok(earlier)
    }

    fn order_build(&self, job: &mut Job, side: Side, revision: &Revision) -> Step<Work> {
        let Replay { history, spec, config, layout, .. } = self.run;
        let mut source = revision.source();
        if config.slurm.is_some() {
            let store = layout::sources_name(&spec.repository);
            history.lease(&spec.id, &store)?;
            source = source.staged_in(&layout.path(&store)).map_err(|error| {
                Halt::Gap(format!("the source could not be put in the shared folder: {error}"))
            })?;
        }
        let folder = digest(&(&spec.repository, &spec.branch, &self.lane.build, config.host()));
        let (folder, snapshot) = (format!("{BUILDS}/{folder}"), layout::snapshot_name(job.id()));
        history.lease(&spec.id, &folder)?;
        history.lease(&spec.id, &snapshot)?;
        Ok(Work::Build(BuildSpec {
            source,
            warm: layout::warm_in(&layout.path(job.warm.insert(folder))),
            throw_away: !self.key_of(side).owner.is_empty(),
            compiler_cache: layout.compiler_cache(&spec.repository),
            snapshot: layout.path(&snapshot),
        }))
    }

    pub fn test(&self, step: &str, build: &Build, tests: &Selection) -> Step<(JobId, TestResult)> {
        let step = format!("{} {step}", self.lane.name);
        let (job, outcome) = self.job(&step, build.side, JobKind::Test, |job| {
            Ok(Work::Test(TestSpec {
                snapshot: self.run.layout.path(&layout::snapshot_name(&build.job)),
                tree: build.result.tree,
                tests: tests.clone(),
                gpus: job.demand.gpus(),
                probe: self.run.program.to_owned(),
                sanitizer: self.lane.sanitizer.map(|sanitizer| sanitizer.tool().to_owned()),
            }))
        })?;
        match outcome {
            Some(Outcome::Tested(result)) if result.tree == build.result.tree => Ok((job, result)),
            _ => Err(Halt::Gap("the tests' result is not about this tree".into())),
        }
    }

    /// The outcome of the job called `step`, which is ordered if it is new, and ordered again if the
    /// fleet spoiled it.
    fn job(
        &self,
        step: &str,
        side: Side,
        kind: JobKind,
        order: impl FnOnce(&mut Job) -> Step<Work>,
    ) -> Step<(JobId, Option<Outcome>)> {
        let Replay { history, config, layout, .. } = self.run;
        let (mut avoid, mut fault) = (Vec::new(), String::new());
        for attempt in 1..=config.attempts.get() {
            let id = self.run.job_id(step, attempt);
            let Some(job) = history.job(&id)? else {
                let mut job = Job { avoid, ..self.new_job(id, side, kind, attempt) };
                let (suite, launcher) = (self.lane.suite.clone(), self.lane.launcher.clone());
                let spec = JobSpec { suite, launcher, host: config.host(), work: order(&mut job)? };
                layout.job(job.id()).write_spec(&spec).map_err(GateError::from)?;
                history.save_job(&job)?;
                return Err(Halt::Waiting);
            };
            fault = job.report.fault.unwrap_or_default();
            match job.phase {
                Phase::Waiting | Phase::Submitted(_) => return Err(Halt::Waiting),
                Phase::Ended(Ending::Done) => return Ok((id.clone(), history.outcome(&id)?)),
                Phase::Ended(Ending::Spoiled) => avoid.extend(job.runners),
                Phase::Ended(Ending::Hopeless) => return Err(Halt::Gap(fault)),
            }
        }
        Err(Halt::Gap(format!("{fault} (tried {} times)", config.attempts)))
    }

    fn new_job(&self, id: JobId, side: Side, kind: JobKind, attempt: u32) -> Job {
        let demand = demand(self.lane, kind);
        let report = JobReport {
            id,
            lane: self.lane.name.clone(),
            kind,
            baseline: side == Side::Tip,
            gpu: demand.gpu.clone(),
            attempt,
            state: JobState::Queued,
            fault: None,
            node: None,
            queued: self.run.now,
            started: None,
            finished: None,
            command_seconds: 0.0,
            gpu_seconds: 0.0,
            cache: None,
        };
        Job {
            run: self.run.spec.id.clone(),
            report,
            demand,
            warm: None,
            avoid: Vec::new(),
            offered: None,
            runners: Vec::new(),
            phase: Phase::Waiting,
        }
    }
}
