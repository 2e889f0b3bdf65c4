//! Finds out what became of the submitted jobs.

use chrono::{DateTime, Utc};

use super::Result;
use super::engine::Engine;
use crate::fleet::{JobHandle, QueueState};
use crate::history::{Job, JobEnd, Phase, Submission, before};
use crate::job::{BuildStatus, Fault, JobResult, Outcome, TestResult, TestStatus};
use crate::verdict::JobState;

impl Engine {
    pub(super) fn observe(&mut self, now: DateTime<Utc>) -> Result<()> {
        let mut jobs = self.history.live_jobs()?;
        jobs.retain(|job| job.phase != Phase::Waiting);
        let handles: Vec<_> = jobs.iter().map(|job| self.layout.handle(job.id())).collect();
        // Results are read afterwards: a job that was seen to be over has written all that it will.
        let states = self.executor.poll(&handles);
        for ((known, handle), state) in jobs.iter().zip(handles).zip(states) {
            let mut job = known.clone();
            // Before the node, which a job notes first: a sick device's result is no use without it.
            let result = handle.folder.result();
            if job.report.node.is_none()
                && let Some(node) = self.executor.node(&handle)
            {
                job.report.node = Some(node.clone());
                job.runners = vec![node];
            }
            let mut outcome = None;
            match result {
                Ok(Some(result)) => outcome = self.accept(&mut job, result, now)?,
                Ok(None) => self.follow(&mut job, handle, state, now),
                Err(error) => job.fault(JobEnd::Retryable, error, now),
            }
            if job != *known {
                self.update(&job, outcome.as_ref())?;
            }
        }
        Ok(())
    }

    pub(super) fn update(&self, job: &Job, outcome: Option<&Outcome>) -> Result<()> {
        if let Some(fault) = &job.report.fault {
            tracing::warn!(run = %job.run, job = %job.id(), lane = %job.report.lane, "{fault}");
        }
        self.history.atomically(|| {
            self.history.save_job(job)?;
            outcome.map_or(Ok(()), |outcome| self.history.set_outcome(job.id(), outcome))?;
            if let Some(Outcome::Built(result)) = outcome {
                self.share_build(job, result)?;
            }
            if job.is_live() { Ok(()) } else { self.history.wake(&job.run, &job.report.lane) }
        })
    }

    /// For a job that has no result yet.
    fn follow(&mut self, job: &mut Job, handle: JobHandle, state: QueueState, now: DateTime<Utc>) {
        let confirmed = Phase::Submitted(Submission::Confirmed);
        if job.report.started.is_some_and(|at| at < before(now, self.config.job_deadline)) {
            lose(job, &handle, "the job ran past `fleet.job_deadline`", now);
            return self.executor.cancel(&[handle]);
        }
        let waiting_for = match state {
            QueueState::Running => {
                job.phase = confirmed;
                job.report.state = JobState::Running;
                job.report.started.get_or_insert(now);
                return;
            }
            QueueState::Queued { reason } => {
                job.phase = confirmed;
                reason
            }
            QueueState::Absent if job.phase != confirmed && job.report.node.is_none() => {
                job.phase = Phase::Waiting;
                return;
            }
            QueueState::Absent => return lose(job, &handle, "the job vanished", now),
            QueueState::Ended { how } => {
                return lose(job, &handle, &format!("the job was lost: {how}"), now);
            }
            QueueState::Unknown if job.report.node.is_some() => {
                job.report.state = JobState::Running;
                job.report.started.get_or_insert(now);
                return;
            }
            QueueState::Unknown => "no word from the scheduler".into(),
        };
        if self.is_overdue(job, now) {
            self.executor.cancel(&[handle]);
            let reason = format!("no node took the job before its queue deadline ({waiting_for})");
            job.fault(JobEnd::Fatal, reason, now);
        }
    }

    pub(super) fn is_overdue(&self, job: &Job, now: DateTime<Utc>) -> bool {
        let deadline = self.config.queue_deadline();
        deadline.zip(job.offered).is_some_and(|(deadline, since)| since < before(now, deadline))
    }

    /// Ends a job by its result, and returns its outcome if that says anything about the code.
    fn accept(
        &mut self,
        job: &mut Job,
        result: JobResult,
        now: DateTime<Utc>,
    ) -> Result<Option<Outcome>> {
        let report = &mut job.report;
        report.node.get_or_insert(result.node);
        (report.started, report.finished) = (Some(result.started), Some(result.finished));
        let passed = match &result.outcome {
            Outcome::Fault(fault) => return self.record_fault(job, fault, now).map(|()| None),
            Outcome::Built(build) => {
                (report.command_seconds, report.cache) = (build.command_seconds, build.cache);
                build.status == BuildStatus::Complete
            }
            Outcome::Tested(tests) => {
                report.command_seconds = tests.command_seconds;
                report.gpu_seconds = tests.gpu_seconds;
                if let Some(reason) = wrong_devices(job, tests) {
                    job.fault(JobEnd::Retryable, reason, now);
                    return Ok(None);
                }
                let fine =
                    |status: &_| matches!(status, TestStatus::Passed | TestStatus::Skipped(_));
                tests.incomplete.is_none() && tests.tests.iter().all(|test| fine(&test.status))
            }
        };
        job.end(JobEnd::Done, if passed { JobState::Passed } else { JobState::Failed }, now);
        Ok(Some(result.outcome))
    }

    fn record_fault(&mut self, job: &mut Job, fault: &Fault, now: DateTime<Utc>) -> Result<()> {
        let is_fatal = matches!(fault, Fault::Refused(_));
        job.fault(if is_fatal { JobEnd::Fatal } else { JobEnd::Retryable }, fault, now);
        match fault {
            Fault::SickDevice { uuid, .. } => {
                // Of several local devices only that one is out. Of a cluster, the whole node is.
                let runner = job.runners.iter().find(|runner| *runner == uuid);
                match runner.or(job.runners.first()) {
                    Some(runner) => self.quarantine(runner, fault.to_string(), now),
                    None => Ok(()),
                }
            }
            Fault::DiskFull(_) => self.make_room(),
            Fault::Machine(_) | Fault::Refused(_) => Ok(()),
        }
    }
}

/// What failed on a dying machine is not held against the code, but a reader should know of it.
fn lose(job: &mut Job, handle: &JobHandle, reason: &str, now: DateTime<Utc>) {
    let mut failed = handle.folder.progress();
    failed.retain(|test| matches!(test.status, TestStatus::Failed(_)));
    let void = match &failed[..] {
        [] => String::new(),
        [test] => format!("; {} had failed in it", test.name),
        [test, rest @ ..] => format!("; {} and {} more had failed in it", test.name, rest.len()),
    };
    job.fault(JobEnd::Retryable, format!("{reason}{void}"), now);
}

/// A node can be labelled wrongly, and a pass on other hardware is not what the lane promises.
fn wrong_devices(job: &Job, tests: &TestResult) -> Option<String> {
    let need = job.demand.gpu.as_ref()?;
    let names: Vec<_> = tests.devices.iter().map(|device| device.name.as_str()).collect();
    let right = names.len() >= need.count as usize
        && tests.devices.iter().all(|device| need.accepts(device));
    (!right).then(|| format!("the job asked for {need} and was given {names:?}"))
}
