//! Another worker, which takes in webhooks and polls runs while the first waits for GitHub. The
//! two never run at once, so that a seed still replays.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::Scope;

use fake_github::Delivery;
use stablehand::engine::Daemon;
use stablehand::records::Queue;
use stablehand::store::DAEMON;

use super::driver::{Driver, Host};
use super::trace::Trace;

/// It stops when this is dropped.
pub struct SecondWorker {
    turns: SyncSender<Vec<Delivery>>,
    done: Receiver<()>,
}

impl SecondWorker {
    pub fn start<'a>(
        scope: &'a Scope<'a, '_>,
        host: &'a Host,
        daemon: &'a Daemon,
        trace: Trace,
    ) -> Self {
        let ((turns, given), (finished, done)) = (sync_channel::<Vec<_>>(0), sync_channel(0));
        scope.spawn(move || {
            let (_log, mut driver) = (trace.capture_log(), Driver::new(host, daemon));
            finished.send(()).unwrap();
            for deliveries in given {
                driver.receive(&deliveries).unwrap();
                let due = driver.store().due_queues(host.now()).unwrap();
                // The first has the repository's other queue, and GitHub is busy with its call.
                let is_free = due.iter().all(|(repository, _)| *repository != DAEMON);
                if is_free && due.iter().any(|(_, queue)| *queue == Queue::Fleet) {
                    let step = driver.step().unwrap().unwrap();
                    trace.note("second worker", format_args!("{:?}", step.subject));
                }
                finished.send(()).unwrap();
            }
        });
        done.recv().unwrap();
        Self { turns, done }
    }

    pub fn take_turn(&self, deliveries: Vec<Delivery>) {
        self.turns.send(deliveries).unwrap();
        self.done.recv().unwrap();
    }
}
