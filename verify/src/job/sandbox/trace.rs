//! Sorts the calls of a test runner's descendants by the test that they belong to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use libc::seccomp_notif;

use super::caller::Caller;
use super::calls::{Access, Call, Use};
use super::process::Stat;

/// Far above what an ordinary test touches; it keeps our memory flat.
const LIMIT: usize = 50_000;

/// What one test's processes used.
#[derive(Default)]
pub struct Trace {
    /// In order, each once.
    pub accesses: Vec<Access>,
    /// What it left different. A file that it made and removed again is not among these.
    pub changed: BTreeSet<PathBuf>,
    /// A signal came while a call was paused, so the call may have failed with `EINTR`, which it
    /// never would have otherwise. Shell scripts with background jobs meet this.
    pub was_disturbed: bool,
    seen: HashSet<Access>,
    made: HashSet<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// The sandbox, a launcher or the runner.
    Harness,
    /// A child of the runner that has not yet said what it will be.
    Forked,
    Test(usize),
    /// Its parent was gone before we met it.
    Stray,
}

#[derive(Default)]
pub struct Traces {
    /// Why no trace can be believed.
    pub blind: Option<&'static str>,
    runner_words: Vec<String>,
    /// Tests with the same command cannot be told apart, and share a trace.
    places: HashMap<Vec<String>, usize>,
    traces: HashMap<usize, Trace>,
    /// By thread, with its start time, since ids are used again.
    owners: HashMap<u32, (u64, Owner)>,
    /// The sandbox's first process, which adopts orphans.
    reaper: Option<u32>,
    runner: Option<u32>,
    /// The first process of each test that may still be running.
    running: Vec<(u32, usize)>,
    /// What tests are removing of their own files: by which thread, of which test, and where.
    removals: Vec<(u32, usize, PathBuf)>,
    last_id: u64,
}

impl Traces {
    pub(super) fn new(runner_words: &[String], tests: &[&[String]]) -> Self {
        let tests = tests.iter().filter(|command| !command.is_empty());
        let places = tests.map(|command| command.to_vec()).zip(0..).collect();
        Self { runner_words: runner_words.to_vec(), places, ..Self::default() }
    }

    pub fn blind(reason: &'static str) -> Self {
        Self { blind: Some(reason), ..Self::default() }
    }

    /// `None` for a command that was not seen to start.
    pub fn of(&self, command: &[String]) -> Option<&Trace> {
        self.traces.get(self.places.get(command)?)
    }

    pub(super) fn are_side_by_side(&self) -> bool {
        self.running.len() > 1
    }

    pub(super) fn note(&mut self, paused: &seccomp_notif) {
        // The kernel numbers paused calls in order, and withdraws one that a signal interrupts.
        if std::mem::replace(&mut self.last_id, paused.id).wrapping_add(1) != paused.id {
            for (_, place) in &self.running {
                self.traces.entry(*place).or_default().was_disturbed = true;
            }
        }
        let (call, caller) = (Call::of(paused), Caller(paused));
        if self.reaper.is_none() {
            self.reaper = matches!(call, Call::Pivot).then_some(paused.pid);
            return;
        }
        self.settle_removals(&caller);
        let mut owner = self.owner(paused.pid);
        if let (Owner::Harness | Owner::Forked, Call::Exec(_, words)) = (owner, call) {
            owner = self.start(paused.pid, owner, &caller.words(words).unwrap_or_default());
        }
        match owner {
            Owner::Test(place) => {
                let unread = |_| vec![Access::Unseen("one of its calls could not be read")];
                let trace = self.traces.entry(place).or_default();
                for access in caller.accesses(call).unwrap_or_else(unread) {
                    if let Access::Path(Use::Remove, path) = &access
                        && trace.made.contains(path)
                    {
                        self.removals.push((paused.pid, place, path.clone()));
                    }
                    trace.add(access);
                }
            }
            Owner::Stray => self.blind = Some("a test left a process running in the background"),
            Owner::Harness | Owner::Forked => {}
        }
    }

    /// We see a call only before it is made, and it may fail. It is over once its thread makes
    /// another or is gone.
    fn settle_removals(&mut self, caller: &Caller) {
        let is_over = |thread: u32| thread == caller.0.pid || Stat::of(thread).is_none();
        for (_, place, path) in self.removals.extract_if(.., |it| is_over(it.0)) {
            if !caller.finds(&path) {
                self.traces.entry(place).or_default().changed.remove(&path);
            }
        }
    }

    fn start(&mut self, id: u32, was: Owner, words: &[String]) -> Owner {
        // A sanitizer's words come before the test's.
        let place =
            (0..words.len()).find_map(|skipped| self.places.get(&words[skipped..]).copied());
        let owner = match place.filter(|_| was == Owner::Forked) {
            Some(place) => {
                self.running.retain(|(id, _)| Path::new("/proc").join(id.to_string()).exists());
                self.running.push((id, place));
                Owner::Test(place)
            }
            None if self.traces.is_empty() => {
                // A launcher or a wrapper may come first, so the last to get these words counts.
                if words.get(1..) == self.runner_words.get(1..) {
                    self.runner = Some(id);
                }
                Owner::Harness
            }
            None if was == Owner::Forked => {
                self.blind = Some("a test's command is not the one that was listed");
                Owner::Harness
            }
            None => was,
        };
        self.owners.entry(id).and_modify(|known| known.1 = owner);
        owner
    }

    fn owner(&mut self, thread: u32) -> Owner {
        let unknown = if self.traces.is_empty() { Owner::Harness } else { Owner::Stray };
        let Some(stat) = Stat::of(thread) else { return unknown };
        if let Some(&(_, owner)) = self.owners.get(&thread).filter(|it| it.0 == stat.started) {
            return owner;
        }
        let owner = match Stat::process_of(thread) {
            _ if thread == std::process::id() => Owner::Harness,
            Some(process) if process != thread => self.owner(process),
            _ if Some(stat.parent) == self.runner => Owner::Forked,
            _ if self.traces.is_empty() || Some(stat.parent) == self.reaper => unknown,
            _ => self.owner(stat.parent),
        };
        self.owners.insert(thread, (stat.started, owner));
        owner
    }
}

impl Trace {
    fn add(&mut self, access: Access) {
        let is_full = self.accesses.len() >= LIMIT;
        let access = if is_full { Access::Unseen("it uses too many paths") } else { access };
        match &access {
            // One that it first removed is still another's file that it replaced.
            Access::Path(Use::Create, path) if !self.changed.contains(path) => {
                self.changed.insert(path.clone());
                self.made.insert(path.clone());
            }
            Access::Path(Use::Change | Use::Remove, path) => {
                self.changed.insert(path.clone());
            }
            _ => {}
        }
        if self.seen.insert(access.clone()) {
            self.accesses.push(access);
        }
    }
}
