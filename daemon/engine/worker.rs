//! Takes one due task at a time and sees it through.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use super::{
    Again, Context, Daemon, Fault, Lane, Result, Subject, discover, locked, sweep, thread,
};
use crate::ids::RepositoryId;
use crate::store::{self, Store, Task};
use crate::{backport, gate, release};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(900);
/// About a minute of back-off.
const FAILURES_BEFORE_ALERT: u32 = 6;
/// Bounds the wait for a task that another process stored.
const LONGEST_IDLE: Duration = Duration::from_millis(500);

type Slot = (RepositoryId, Lane);

/// Gives each repository's lanes their turn, so that a busy one starves no other.
#[derive(Default)]
pub(super) struct Turns {
    state: Mutex<TurnState>,
    changed: Condvar,
}

#[derive(Default)]
struct TurnState {
    busy: HashSet<Slot>,
    last_served: HashMap<Slot, u64>,
    served: u64,
}

impl Turns {
    pub(super) fn notify(&self) {
        self.changed.notify_one();
    }

    fn take(&self, due: Vec<Slot>) -> Option<Slot> {
        let state = &mut *locked(&self.state);
        let free = due.into_iter().filter(|slot| !state.busy.contains(slot));
        let slot = free.min_by_key(|slot| state.last_served.get(slot))?;
        state.busy.insert(slot);
        state.served += 1;
        state.last_served.insert(slot, state.served);
        Some(slot)
    }

    fn give_back(&self, slot: Slot) {
        locked(&self.state).busy.remove(&slot);
        self.notify();
    }
}

pub struct Worker<'a> {
    daemon: &'a Daemon,
    store: Store,
}

impl<'a> Worker<'a> {
    pub fn new(daemon: &'a Daemon) -> anyhow::Result<Self> {
        Ok(Self { daemon, store: Store::open(&daemon.config.database())? })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Steps until `stop` is set.
    pub fn run(&self, stop: &AtomicBool) {
        while !stop.load(Ordering::Relaxed) {
            match self.step() {
                Ok(Some(_)) => {}
                Ok(None) => self.idle(),
                Err(error) => {
                    tracing::error!("cannot use the database: {error}");
                    self.daemon.clock.sleep(Duration::from_secs(1));
                }
            }
        }
    }

    /// Performs one task, if any is due. Only a failure of the store itself is an error.
    pub fn step(&self) -> store::Result<Option<Subject>> {
        let now = self.daemon.now();
        let Some(slot @ (repository, lane)) = self.daemon.turns.take(self.store.due_lanes(now)?)
        else {
            return Ok(None);
        };
        let task = self.store.ledger(repository).next_task(lane, now);
        let done =
            task.and_then(|task| task.map(|task| self.see_through(repository, task)).transpose());
        self.daemon.turns.give_back(slot);
        done
    }

    fn idle(&self) {
        // A task that is overdue belongs to a busy lane, whose worker will notify.
        let until_due = |due: crate::clock::Time| (due - self.daemon.now()).to_std().ok();
        let next = self.store.next_due().ok().flatten().and_then(until_due);
        let wait = next.unwrap_or(self.daemon.config.timing.poll).min(LONGEST_IDLE);
        let turns = &self.daemon.turns;
        drop(turns.changed.wait_timeout(locked(&turns.state), wait));
    }

    fn see_through(&self, repository: RepositoryId, task: Task) -> store::Result<Subject> {
        let _span = tracing::info_span!("task", %repository, subject = ?task.subject).entered();
        let started = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.perform(repository, &task.subject)))
            .unwrap_or_else(|_| Err(anyhow::anyhow!("the task panicked").into()));
        let (ledger, now) = (self.store.ledger(repository), self.daemon.now());
        let alert = format!("task {:?}", task.subject);
        let failures = task.failures.saturating_add(1);
        let label = ledger.atomically(|| match outcome {
            Ok(again) => {
                ledger.clear(&alert)?;
                ledger.finish(&task, again).map(|()| "done")
            }
            Err(Fault::Limited(until)) => {
                tracing::info!(%until, "waiting for GitHub's rate limits");
                ledger.wait_for_room(&task, until).map(|()| "limited")
            }
            Err(Fault::Operator(message)) => {
                ledger.raise(&alert, &message, now)?;
                ledger.put_off(&task, now + LONGEST_BACK_OFF, failures).map(|()| "failed")
            }
            Err(Fault::Passing(error)) => {
                tracing::warn!(failures, "{error:#}");
                if failures >= FAILURES_BEFORE_ALERT {
                    ledger.raise(&alert, &format!("{error:#}"), now)?;
                }
                let back_off =
                    Duration::from_secs(1 << task.failures.min(20)).min(LONGEST_BACK_OFF);
                ledger.put_off(&task, now + back_off, failures).map(|()| "failed")
            }
        })?;
        self.daemon.metrics.count_task(&task.subject.kind(), label, started.elapsed());
        Ok(task.subject)
    }

    fn perform(&self, repository: RepositoryId, subject: &Subject) -> Result<Again> {
        let (daemon, store) = (self.daemon, &self.store);
        let context = || Context::open(daemon, store, repository);
        match subject {
            Subject::Installations => discover::installations(daemon, store),
            Subject::Housekeeping => sweep::keep_house(daemon, store),
            Subject::Run(run) => gate::advance(daemon, store.ledger(repository), *run),
            Subject::Sweep => sweep::sweep(&context()?),
            Subject::Fetch => {
                let cx = context()?;
                cx.fetch(&[]).and_then(|()| release::notice_tags(&cx)).map(|()| None)
            }
            Subject::Compact => Ok(context()?.mirror.compact().map(|()| None)?),
            Subject::Branch(branch) => gate::follow_branch(&context()?, branch),
            Subject::Pull(number) => thread::pull(&context()?, *number),
            Subject::Issue(number) => thread::issue(&context()?, *number),
            Subject::Rerun(head) => gate::rerun(&context()?, *head).map(|()| None),
            Subject::Request(request) => backport::reconcile(&context()?, *request),
            Subject::Reaction(comment, reaction) => context()?.send_reaction(*comment, *reaction),
            Subject::Comment(key) => context()?.send_comment(key),
            Subject::Releases => release::reconcile(&context()?),
            Subject::Announcement(key) => release::send_announcement(&context()?, key),
        }
    }
}
