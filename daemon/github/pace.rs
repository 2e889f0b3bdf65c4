//! Keeps one installation inside GitHub's limits before GitHub has to say so.

use std::collections::VecDeque;
use std::time::Duration;

use crate::clock::Time;
use crate::ids::RepositoryId;

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Creation {
    /// Has room of its own: a check must not stay green behind a queue of comments.
    Check,
    Other,
}

pub struct Pace {
    write_interval: Duration,
    creations_per_hour: usize,
    limited_until: Time,
    next_write: Time,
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
        let tenths_kept = if kind == Creation::Check { 1 } else { 3 };
        let share = self.creations_per_hour - self.creations_per_hour * tenths_kept / 10;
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
        (self.next_write - now).to_std().unwrap_or_default()
    }

    /// Takes the next turn to write, and says how long it is until then.
    pub fn reserve_write(&mut self, now: Time) -> Duration {
        let wait = self.until_next_write(now);
        self.next_write = now + wait + self.write_interval;
        wait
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
