//! A run in one line.

use std::fmt;

use serde::Serialize;
use stablehand_verify::job::CacheHits;
use stablehand_verify::verdict::{JobReport, Report, TestCounts, Verdict};

#[derive(Clone, Debug, Serialize)]
pub struct Headline {
    pub verdict: Verdict,
    pub nothing_to_verify: bool,
    pub wall_time: String,
    /// Of the lanes that can block.
    pub lanes_passed: usize,
    pub lanes: usize,
    pub advisory_lanes: usize,
    pub tests: TestCounts,
    pub summed_time: String,
    pub longest_job: String,
    pub gpu_time: Option<String>,
    /// Such as "99% of 1200".
    pub cache_hits: Option<String>,
}

impl Headline {
    pub fn of(report: &Report) -> Self {
        let required = || report.lanes.iter().filter(|lane| !lane.advisory);
        let job_seconds = || report.jobs.iter().filter_map(JobReport::seconds);
        Self {
            verdict: report.verdict,
            nothing_to_verify: report.scope.nothing_to_verify && report.verdict == Verdict::Pass,
            wall_time: duration((report.finished - report.started).as_seconds_f64()),
            lanes_passed: required().filter(|lane| lane.verdict == Verdict::Pass).count(),
            lanes: required().count(),
            advisory_lanes: report.lanes.len() - required().count(),
            tests: report.tests,
            summed_time: duration(job_seconds().sum()),
            longest_job: duration(job_seconds().fold(0.0, f64::max)),
            gpu_time: (report.gpu_seconds > 0.0).then(|| duration(report.gpu_seconds)),
            cache_hits: report.cache.and_then(|CacheHits { hits, misses }| {
                let requests = hits + misses;
                Some(format!("{}% of {requests}", (100 * hits).checked_div(requests)?))
            }),
        }
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nothing_to_verify {
            return write!(out, "Nothing to verify: every changed path is ignored");
        }
        let verdict = match self.verdict {
            Verdict::Pass => "Passed in",
            Verdict::Fail => "Failed in",
            Verdict::Incomplete => "Incomplete after",
        };
        write!(out, "{verdict} {}: {}/{} lanes", self.wall_time, self.lanes_passed, self.lanes)?;
        if self.advisory_lanes > 0 {
            write!(out, " (and {} advisory)", self.advisory_lanes)?;
        }
        let TestCounts { run, reused, skipped, .. } = self.tests;
        write!(out, ", {}/{} tests", self.tests.passed(), self.tests.total())?;
        write!(out, " ({run} run, {reused} reused")?;
        if skipped > 0 {
            write!(out, ", {skipped} skipped")?;
        }
        write!(out, ") | total {} | longest job {}", self.summed_time, self.longest_job)?;
        if let Some(time) = &self.gpu_time {
            write!(out, " | GPU {time}")?;
        }
        self.cache_hits.as_ref().map_or(Ok(()), |hits| write!(out, " | cache hits {hits}"))
    }
}

/// Its two largest units, such as `1h 30m`.
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        // Not -0.0, which an empty sum is, nor a negative time from a node's skewed clock.
        0..10 => format!("{:.1}s", if seconds > 0.0 { seconds } else { 0.0 }),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole @ 3600..86_400 => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
        whole => format!("{}d {:02}h", whole / 86_400, whole / 3600 % 24),
    }
}
