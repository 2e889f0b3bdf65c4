//! The primary and secondary rate limits of installations.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::http::Reply;
use crate::clock::Time;
use crate::refusal::{Outcome, Refusal};

/// The default is what GitHub documents for a small installation.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub requests_per_hour: u32,
    /// A read costs 1 point and a write 5.
    pub points_per_minute: u32,
    /// Every `POST` counts as creating content.
    pub creations_per_minute: u32,
    pub creations_per_hour: u32,
}

impl Limits {
    pub const NONE: Self = Self {
        requests_per_hour: 1_000_000_000,
        points_per_minute: u32::MAX,
        creations_per_minute: u32::MAX,
        creations_per_hour: u32::MAX,
    };
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            requests_per_hour: 5000,
            points_per_minute: 900,
            creations_per_minute: 80,
            creations_per_hour: 500,
        }
    }
}

#[derive(Default)]
pub struct Meter {
    pub limits: Limits,
    usage: HashMap<u64, Usage>,
}

#[derive(Default)]
struct Usage {
    used: u32,
    reset: i64,
    /// The second in which each point was spent, and in which each creation was made.
    points: VecDeque<i64>,
    creations: VecDeque<i64>,
}

/// What is left of the primary limit.
pub struct Quota {
    limit: u32,
    used: u32,
    reset: i64,
}

impl Quota {
    pub fn json(&self) -> Value {
        let remaining = self.limit.saturating_sub(self.used);
        json!({"limit": self.limit, "used": self.used, "remaining": remaining, "reset": self.reset})
    }

    pub fn report(&self, reply: Reply) -> Reply {
        reply
            .with_header("x-ratelimit-limit", self.limit)
            .with_header("x-ratelimit-used", self.used)
            .with_header("x-ratelimit-remaining", self.limit.saturating_sub(self.used))
            .with_header("x-ratelimit-reset", self.reset)
            .with_header("x-ratelimit-resource", "core")
    }
}

impl Meter {
    fn usage(&mut self, installation: u64, now: i64) -> &mut Usage {
        let usage = self.usage.entry(installation).or_default();
        if now >= usage.reset {
            (usage.used, usage.reset) = (0, now + 3600);
        }
        usage.points.drain(..usage.points.partition_point(|&at| at <= now - 60));
        usage.creations.drain(..usage.creations.partition_point(|&at| at <= now - 3600));
        usage
    }

    pub fn quota(&mut self, installation: u64, now: Time) -> Quota {
        let limit = self.limits.requests_per_hour;
        let usage = self.usage(installation, now.timestamp());
        Quota { limit, used: usage.used, reset: usage.reset }
    }

    pub fn charge(&mut self, installation: u64, method: &str, now: Time) -> Outcome {
        let (limits, now) = (self.limits, now.timestamp());
        let usage = self.usage(installation, now);
        if usage.used >= limits.requests_per_hour {
            return Err(primary());
        }
        let (cost, creates) = (if method == "GET" { 1 } else { 5 }, method == "POST");
        let wait = |spent: &VecDeque<i64>, room: u32, window: i64| {
            let blocking = spent.len().checked_sub(room as usize + 1)?;
            Some(spent[blocking] + window - now).filter(|&seconds| seconds > 0)
        };
        let creations = [(limits.creations_per_minute, 60), (limits.creations_per_hour, 3600)];
        let waits = (creations.into_iter().filter(|_| creates))
            .filter_map(|(limit, window)| wait(&usage.creations, limit.saturating_sub(1), window))
            .chain(wait(&usage.points, limits.points_per_minute.saturating_sub(cost), 60));
        if let Some(seconds) = waits.max() {
            return Err(secondary(403, seconds.unsigned_abs()));
        }
        usage.used += 1;
        usage.points.extend(std::iter::repeat_n(now, cost as usize));
        usage.creations.extend(creates.then_some(now));
        Ok(())
    }

    /// A 304 does not count against the primary limit.
    pub fn refund(&mut self, installation: u64, now: Time) {
        let usage = self.usage(installation, now.timestamp());
        usage.used = usage.used.saturating_sub(1);
    }
}

fn primary() -> Refusal {
    Refusal::new(403, "API rate limit exceeded for installation.")
}

pub fn exhausted(now: Time, seconds: u64) -> Reply {
    let limit = Limits::default().requests_per_hour;
    let reset = now.timestamp().saturating_add_unsigned(seconds);
    Quota { limit, used: limit, reset }.report(primary().into())
}

pub fn secondary(status: u16, seconds: u64) -> Refusal {
    let message = "You have exceeded a secondary rate limit. \
                   Please wait a few minutes before you try again.";
    Refusal::new(status, message).with_header("retry-after", seconds)
}
