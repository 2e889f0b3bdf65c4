//! Keeps this machine's list of devices young, if it can without making anybody wait for it.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::gpu::{Inventory, Probe};

/// A pass is reused only on the driver that gave it, so the list must not grow old.
const LIFE: Duration = Duration::from_secs(60);

pub(super) struct RecentInventory {
    probe: Probe,
    latest: Option<Listing>,
    renewal: Option<JoinHandle<Listing>>,
}

struct Listing {
    asked: Instant,
    inventory: Inventory,
}

impl Listing {
    fn ask(probe: &Probe) -> Self {
        Self { asked: Instant::now(), inventory: probe.list() }
    }
}

impl RecentInventory {
    pub fn new(probe: Probe) -> Self {
        Self { probe, latest: None, renewal: None }
    }

    pub fn get(&mut self, now: Instant) -> &Inventory {
        self.take_renewal();
        self.latest.take_if(|listing| now - listing.asked > LIFE);
        &self.latest.get_or_insert_with(|| Listing::ask(&self.probe)).inventory
    }

    /// Starting the driver is slow, so a list that will soon be needed again is renewed on the side.
    pub fn renew(&mut self, now: Instant) {
        self.take_renewal();
        let is_due = self.latest.as_ref().is_some_and(|listing| now - listing.asked > LIFE / 2);
        if is_due && self.renewal.is_none() {
            let probe = self.probe.clone();
            self.renewal = Some(thread::spawn(move || Listing::ask(&probe)));
        }
    }

    fn take_renewal(&mut self) {
        if let Some(renewal) = self.renewal.take_if(|renewal| renewal.is_finished()) {
            self.latest = renewal.join().ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds an empty list with no reason. Its probe fails, and so gives a list with one.
    fn listed_at(asked: Instant) -> RecentInventory {
        let latest = Some(Listing { asked, inventory: Inventory::default() });
        RecentInventory { latest, ..RecentInventory::new(Probe::new("false")) }
    }

    fn finish_renewal(devices: &RecentInventory) {
        while devices.renewal.as_ref().is_some_and(|renewal| !renewal.is_finished()) {
            thread::yield_now();
        }
    }

    #[test]
    fn a_list_is_renewed_in_the_second_half_of_its_life() {
        let start = Instant::now();
        let mut devices = listed_at(start);
        for (age, is_new) in [(LIFE / 4, false), (LIFE * 3 / 4, true)] {
            devices.renew(start + age);
            finish_renewal(&devices);
            assert_eq!(devices.get(start + age).reason.is_some(), is_new, "after {age:?}");
        }
    }

    #[test]
    fn an_old_list_is_never_given_out() {
        let start = Instant::now();
        assert!(listed_at(start).get(start + LIFE * 2).reason.is_some());
    }

    #[test]
    fn the_driver_is_left_alone_until_a_lane_needs_a_device() {
        let mut devices = RecentInventory::new(Probe::new("false"));
        devices.renew(Instant::now() + LIFE * 2);
        assert!(devices.renewal.is_none());
    }
}
