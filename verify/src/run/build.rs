//! Gets a lane its build of a tree: a new one, or another run's.

use std::path::PathBuf;
use std::rc::Rc;

use super::engine::Engine;
use super::layout;
use super::replay::{Flow, Halt, LaneRun, Replay, Side};
use super::{GateError, Result, Revision};
use crate::digest::digest;
use crate::history::{Job, Owner, Phase};
use crate::job::{self, BuildResult, BuildSpec, BuildStatus, Outcome, Work};
use crate::verdict::{JobId, JobKind, LogRef};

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

impl Engine {
    /// Offers a finished build to later runs, and to those that were waiting to make the same. A
    /// failure is not kept: a compiler that ran out of memory must not speak for the tree.
    pub(super) fn share_build(&self, job: &Job, result: &BuildResult) -> Result<()> {
        let Some(recipe) = job.recipe.as_ref().filter(|_| result.status == BuildStatus::Complete)
        else {
            return Ok(());
        };
        let finished = job.report.finished.unwrap_or(job.report.queued);
        self.history.add_build(
            &digest(&(recipe, &result.toolchain)),
            &job.owner,
            job.id(),
            finished,
        )?;
        for other in self.history.live_jobs()? {
            if other.phase == Phase::Waiting && other.recipe == job.recipe {
                self.history.drop_job(other.id())?;
                self.history.wake(&other.run, &other.report.lane)?;
            }
        }
        Ok(())
    }
}

impl LaneRun<'_> {
    pub fn build_head(&self) -> Flow<Rc<Build>> {
        self.build(Side::Head, &self.run.spec.head, || self.toolchain_here())
    }

    pub fn build_tip(&self, tip: &Revision, head: &Build) -> Flow<Rc<Build>> {
        self.build(Side::Tip, tip, || Some(head.result.toolchain.clone()))
    }

    /// The toolchain that a build would have now, unless only a job can tell.
    pub fn toolchain_here(&self) -> Option<String> {
        let Replay { config, layout, toolchains, .. } = self.run;
        let image = self.image().ok()?;
        let warm = layout::warm_in(&layout.path(&self.toolchain_folder(image)));
        let mut known = toolchains.borrow_mut();
        known.entry(warm.clone()).or_insert_with(|| config.toolchain(image, &warm)).clone()
    }

    /// A digest of what, besides the tree and the lane, can change the outcome of a build.
    pub fn setting(&self, toolchain: &str) -> String {
        digest(&(toolchain, &self.run.pins.tags))
    }

    pub fn work_folder(&self, build: &Build) -> PathBuf {
        job::work_in(&self.run.layout.path(&layout::snapshot_name(&build.job)))
    }

    fn toolchain_folder(&self, image: Option<&str>) -> String {
        format!("{}/{}", layout::BUILDS, digest(&(&self.run.spec.repository, image)))
    }

    /// An earlier build serves only if it was made with `toolchain`.
    fn build(
        &self,
        side: Side,
        revision: &Revision,
        toolchain: impl FnOnce() -> Option<String>,
    ) -> Flow<Rc<Build>> {
        let Replay { history, spec, config, .. } = self.run;
        let owner = self.key_of(side).owner;
        let setting = (config.host(), self.image()?, &self.run.pins.tags);
        let recipe = digest(&(&spec.repository, &self.lane.build, setting, revision.tree));
        let step = format!("build {} {recipe}", side.name());
        if let Some(build) = self.run.builds.borrow().get(&step) {
            return Ok(build.clone());
        }
        let folder = self.toolchain_folder(self.image()?);
        history.lease(&spec.id, &folder)?;
        let (job, outcome) =
            match self.earlier_build(&step, &owner, || Some(digest(&(&recipe, toolchain()?))))? {
                Some(job) => (job.clone(), history.outcome(&job)?),
                None => self.job(&step, side, JobKind::Build, |job| {
                    job.recipe = Some(recipe.clone());
                    self.order_build(job, side, revision, &folder)
                })?,
            };
        let build = match outcome {
            Some(Outcome::Built(result)) if result.tree == revision.tree => {
                Build { side, job, result }
            }
            _ => return Err(Halt::Gap("the build's result is not about this tree".into())),
        };
        Ok(self.run.builds.borrow_mut().entry(step).or_insert(Rc::new(build)).clone())
    }

    /// Another run's build of the same tree. Backports that start together all want the tip, so one
    /// is taken for as long as our own has not been submitted.
    fn earlier_build(
        &self,
        step: &str,
        owner: &Owner,
        filed: impl FnOnce() -> Option<String>,
    ) -> Result<Option<JobId>> {
        let Replay { history, spec, layout, .. } = self.run;
        if let Some(taken) = history.decision(&spec.id, step)? {
            return Ok(Some(taken));
        }
        let own = self.run.job_id(step, 1);
        if spec.is_fresh() || history.job(&own)?.is_some_and(|job| job.phase != Phase::Waiting) {
            return Ok(None);
        }
        let Some(filed) = filed() else { return Ok(None) };
        let earlier = history.build(&filed, owner, self.run.reuse_since())?;
        let earlier = earlier.filter(|job| layout.path(&layout::snapshot_name(job)).exists());
        if let Some(job) = &earlier {
            history.drop_job(&own)?;
            history.lease(&spec.id, &layout::snapshot_name(job))?;
            history.add_decision(&spec.id, step, job)?;
        }
        Ok(earlier)
    }

    fn order_build(&self, job: &Job, side: Side, revision: &Revision, folder: &str) -> Flow<Work> {
        let Replay { history, spec, config, layout, .. } = self.run;
        // The head's tree may be a merge that has no commit yet.
        let commits = spec.base.iter().chain((side == Side::Head).then_some(revision));
        let commits: Vec<_> = commits.filter_map(|it| it.commit.parse().ok()).collect();
        layout.job(job.id()).write_commits(&commits).map_err(GateError::from)?;
        let mut source = revision.source();
        if !config.shares_our_files() {
            let store = layout::sources_name(&spec.repository);
            history.lease(&spec.id, &store)?;
            source = source.staged_with(&commits, &layout.path(&store)).map_err(|error| {
                Halt::Gap(format!("the source could not be put in the shared folder: {error}"))
            })?;
        }
        let snapshot = layout::snapshot_name(job.id());
        history.lease(&spec.id, &snapshot)?;
        Ok(Work::Build(BuildSpec {
            source,
            warm: layout::warm_in(&layout.path(folder)),
            throw_away: self.key_of(side).owner != Owner::Everybody,
            compiler_cache: layout.compiler_cache(&spec.repository),
            snapshot: layout.path(&snapshot),
        }))
    }
}
