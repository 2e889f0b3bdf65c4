//! Time is passed in, so that tests and simulations drive the same loop as production.

use std::time::Duration;

use chrono::{DateTime, Utc};

pub type Time = DateTime<Utc>;

pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
    fn sleep(&self, duration: Duration);
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Utc::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
