//! Sums up samples.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

/// Sorted, and never empty.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn of(samples: impl IntoIterator<Item = Duration>) -> Self {
        let mut samples = Vec::from_iter(samples);
        assert!(!samples.is_empty(), "nothing was measured");
        samples.sort();
        Self(samples)
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl fmt::Display for Times {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, p95, p99, most] = [50, 95, 99, 100].map(|percent| self.percentile(percent));
        write!(formatter, "median {median:.1?}, p95 {p95:.1?}, p99 {p99:.1?}, most {most:.1?}")
    }
}

/// A time means little without what else the machine was doing.
pub fn print_load() -> Result<()> {
    let load = std::fs::read_to_string("/proc/loadavg")?;
    let minute = load.split(' ').next().unwrap_or_default();
    println!("load average: {minute} on {} cores", std::thread::available_parallelism()?);
    Ok(())
}
