//! Keeps one installation inside GitHub's limits before GitHub has to say so.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use http::HeaderMap;

use crate::clock::Time;
use crate::ids::RepositoryId;

const HOUR: Duration = Duration::from_secs(3600);
const SECOND: Duration = Duration::from_secs(1);
/// GitHub allows 900 points a minute. A minute at this rate, with the points saved up, is under it.
const POINTS_A_SECOND: u32 = 12;
const POINTS_SAVED_UP: u32 = 120;
const POINTS_OF_A_WRITE: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Creation {
    /// Has room of its own: a check must not stay green behind a queue of comments.
    Check,
    /// A comment or a reaction that a person is waiting for, which has the last of the room.
    Answer,
    Other,
}

/// The hour's allowance of calls, as an answer reports it.
#[derive(Clone, Copy, Default)]
pub struct Quota {
    limit: u32,
    remaining: u32,
    reset: Time,
}

impl Quota {
    /// An Enterprise Server may have no limit, and then reports none.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let number = |name| headers.get(name)?.to_str().ok()?.parse::<u32>().ok();
        Some(Self {
            limit: number("x-ratelimit-limit")?,
            remaining: number("x-ratelimit-remaining")?,
            reset: Time::from_timestamp_secs(number("x-ratelimit-reset")?.into())?,
        })
    }
}

pub struct Pace {
    write_interval: Duration,
    creations_per_hour: usize,
    limited_until: Time,
    next_write: Time,
    /// When the points spent so far will have been earned.
    points_earned: Time,
    quota: Quota,
    /// Each repository's calls out of `quota`.
    spent: HashMap<Option<RepositoryId>, u32>,
    /// The last hour's creations, oldest first.
    creations: VecDeque<(Time, Option<RepositoryId>)>,
}

impl Pace {
    pub fn new(write_interval: Duration, creations_per_hour: usize) -> Self {
        Self {
            write_interval,
            creations_per_hour,
            limited_until: Time::UNIX_EPOCH,
            next_write: Time::UNIX_EPOCH,
            points_earned: Time::UNIX_EPOCH,
            quota: Quota::default(),
            spent: HashMap::new(),
            creations: VecDeque::new(),
        }
    }

    pub fn limit(&mut self, until: Time) {
        self.limited_until = self.limited_until.max(until);
    }

    /// Like the methods below, fails with the time at which to come back.
    pub fn admit(&self, now: Time) -> Result<(), Time> {
        if now < self.limited_until { Err(self.limited_until) } else { Ok(()) }
    }

    /// Admits any call. The last tenth of the quota is for the repositories that have used little.
    pub fn admit_call(&self, by: Option<RepositoryId>, now: Time) -> Result<(), Time> {
        self.admit(now)?;
        let Quota { limit, remaining, reset } = self.quota;
        let (tenth, in_flight) = (limit / 10, limit / 500);
        let kept = if self.spent.get(&by) > Some(&tenth) { tenth } else { in_flight };
        let renewed = reset + SECOND;
        if remaining <= kept && now < renewed { Err(renewed) } else { Ok(()) }
    }

    pub fn count_call(&mut self, by: Option<RepositoryId>, quota: Quota) {
        if quota.reset != self.quota.reset {
            self.spent.clear();
        }
        self.quota = quota;
        *self.spent.entry(by).or_default() += 1;
    }

    /// Admits a new comment, pull request or the like. No repository gets all of the hour's
    /// allowance, so that one's release day does not silence the others.
    pub fn admit_creation(
        &mut self,
        kind: Creation,
        by: Option<RepositoryId>,
        now: Time,
    ) -> Result<(), Time> {
        while self.creations.pop_front_if(|(time, _)| *time + HOUR < now).is_some() {}
        let mut own = self.creations.iter().filter(|(_, repository)| *repository == by);
        let percent_kept = match kind {
            Creation::Answer => 5,
            Creation::Check => 10,
            Creation::Other => 30,
        };
        let share = self.creations_per_hour - self.creations_per_hour * percent_kept / 100;
        let in_the_way = if own.clone().count() >= share {
            own.next()
        } else {
            self.creations.front().filter(|_| self.creations.len() >= self.creations_per_hour)
        };
        // The extra minute frees room for a batch, where one slot would go to a single call.
        in_the_way.map_or(Ok(()), |&(time, _)| Err(time + HOUR + Duration::from_secs(60)))
    }

    pub fn count_creation(&mut self, by: Option<RepositoryId>, now: Time) {
        self.creations.push_back((now, by));
    }

    pub fn until_next_write(&self, now: Time) -> Duration {
        (self.next_write - now).to_std().unwrap_or_default().max(self.until_next_point(now))
    }

    /// Takes the next turn to write, and says how long it is until then.
    pub fn reserve_write(&mut self, now: Time) -> Duration {
        let wait = self.until_next_write(now);
        self.next_write = now + wait + self.write_interval;
        self.spend(POINTS_OF_A_WRITE, now);
        wait
    }

    /// The same for a read, which waits only in a long run of calls.
    pub fn reserve_read(&mut self, now: Time) -> Duration {
        let wait = self.until_next_point(now);
        self.spend(1, now);
        wait
    }

    fn until_next_point(&self, now: Time) -> Duration {
        (self.points_earned - self.time_to_earn(POINTS_SAVED_UP) - now).to_std().unwrap_or_default()
    }

    fn spend(&mut self, points: u32, now: Time) {
        self.points_earned = self.points_earned.max(now) + self.time_to_earn(points);
    }

    /// A server that takes writes faster than github.com takes reads faster too.
    fn time_to_earn(&self, points: u32) -> Duration {
        self.write_interval.min(SECOND) * points / POINTS_A_SECOND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::UNIX_EPOCH;

    #[test]
    fn writes_take_turns() {
        let mut pace = Pace::new(Duration::from_secs(1), 500);
        let waits = [(); 3].map(|()| pace.reserve_write(START).as_secs());
        assert_eq!(waits, [0, 1, 2]);
        assert_eq!(pace.reserve_write(START + HOUR), Duration::ZERO);
    }

    #[test]
    fn no_minute_holds_more_than_900_points() {
        let (mut pace, mut now, mut points) = (Pace::new(SECOND, 500), START + HOUR, Vec::new());
        for call in 0..3000 {
            let is_write = call % 20 == 0;
            now += if is_write { pace.reserve_write(now) } else { pace.reserve_read(now) };
            points.extend(std::iter::repeat_n(now, if is_write { 5 } else { 1 }));
        }
        assert!(points.windows(901).all(|spent| spent[900] > spent[0] + SECOND * 60));
        assert_eq!(points[20], points[0], "one backport's reads do not wait");
    }

    #[test]
    fn a_busy_repository_leaves_calls_for_another() {
        let (mut pace, reset, mut remaining) = (Pace::new(SECOND, 500), START + HOUR, 5000);
        let mut admitted = |repository| {
            let (by, before) = (Some(RepositoryId(repository)), remaining);
            while pace.admit_call(by, START + SECOND).is_ok() {
                remaining -= 1;
                pace.count_call(by, Quota { limit: 5000, remaining, reset });
            }
            before - remaining
        };
        assert_eq!([1, 2, 3].map(&mut admitted), [4500, 490, 0]);
        assert_eq!(pace.admit_call(Some(RepositoryId(1)), reset + SECOND), Ok(()));
    }

    #[test]
    fn a_busy_repository_leaves_room_for_another() {
        let mut pace = Pace::new(Duration::ZERO, 10);
        let mut admitted = |kind, repository, now| {
            let (by, mut count) = (Some(RepositoryId(repository)), 0);
            while pace.admit_creation(kind, by, now).is_ok() {
                pace.count_creation(by, now);
                count += 1;
            }
            count
        };
        assert_eq!(admitted(Creation::Other, 1, START), 7);
        assert_eq!(admitted(Creation::Check, 1, START), 2);
        assert_eq!(admitted(Creation::Other, 2, START), 1);
        assert_eq!(admitted(Creation::Other, 1, START + HOUR * 2), 7);
    }
}
