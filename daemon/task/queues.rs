//! Which worker has which queue.

use std::collections::{HashMap, HashSet};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::daemon::locked;
use crate::ids::RepositoryId;
use crate::records::Queue;

type Slot = (RepositoryId, Queue);

/// Gives each repository's queues their turn, so that a busy one starves no other.
#[derive(Default)]
pub(crate) struct Queues {
    state: Mutex<Turns>,
    changed: Condvar,
}

#[derive(Default)]
struct Turns {
    busy: HashSet<Slot>,
    last_served: HashMap<Slot, u64>,
    served: u64,
}

impl Queues {
    pub fn notify(&self) {
        self.changed.notify_one();
    }

    pub fn take(&self, due: Vec<Slot>) -> Option<Slot> {
        let state = &mut *locked(&self.state);
        let free = due.into_iter().filter(|slot| !state.busy.contains(slot));
        let slot = free.min_by_key(|slot| state.last_served.get(slot))?;
        state.busy.insert(slot);
        state.served += 1;
        state.last_served.insert(slot, state.served);
        Some(slot)
    }

    pub fn release(&self, slot: Slot) {
        locked(&self.state).busy.remove(&slot);
        self.notify();
    }

    /// Until `notify` is called, or `longest` has passed.
    pub fn wait(&self, longest: Duration) {
        drop(self.changed.wait_timeout(locked(&self.state), longest));
    }
}
