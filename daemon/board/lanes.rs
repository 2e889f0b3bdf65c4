//! A run's lanes, laid out by what they build and what they run on.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stablehand_verify::matrix::{GpuNeed, Lane, LaneName, Sanitizer};
use stablehand_verify::verdict::{JobKind, JobReport, JobState, Report, TestCounts};

use super::phase::RunStatus;
use crate::records::RunState;

#[derive(Serialize)]
pub struct LaneGrid {
    columns: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    project: String,
    /// Such as `cxx=gcc`.
    axes: Vec<String>,
    /// One for each column. A cell has a lane for each sanitizer.
    cells: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
struct Cell {
    lane: LaneName,
    outcome: RunStatus,
    sanitizer: Option<Sanitizer>,
    advisory: bool,
    /// `None` until the run is done.
    tests: Option<TestCounts>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    BuildOnly,
    Host,
    Gpu(Option<String>, u32),
}

struct Placed<'a> {
    project: &'a str,
    axes: &'a BTreeMap<String, String>,
    column: Column,
    cell: Cell,
}

impl LaneGrid {
    pub fn of_report(report: &Report) -> Self {
        Self::new(report.lanes.iter().map(|lane| Placed {
            project: &lane.project,
            axes: &lane.axes,
            column: Column::new(lane.build_only, lane.gpu.as_ref()),
            cell: Cell {
                lane: lane.name.clone(),
                outcome: lane.verdict.into(),
                sanitizer: lane.sanitizer,
                advisory: lane.advisory,
                tests: Some(lane.tests),
            },
        }))
    }

    pub fn of_plan(lanes: &[Lane], jobs: &[JobReport], run: &RunState) -> Self {
        Self::new(lanes.iter().map(|lane| Placed {
            project: &lane.project,
            axes: &lane.axes,
            column: Column::new(lane.build_only, lane.gpu.as_ref()),
            cell: Cell {
                lane: lane.name.clone(),
                outcome: match run {
                    RunState::Running { .. } => so_far(lane, jobs),
                    _ => RunStatus::Cancelled,
                },
                sanitizer: lane.sanitizer,
                advisory: lane.advisory,
                tests: None,
            },
        }))
    }

    fn new<'a>(lanes: impl Iterator<Item = Placed<'a>>) -> Self {
        let lanes: Vec<_> = lanes.collect();
        let columns: BTreeSet<_> = lanes.iter().map(|lane| lane.column.clone()).collect();
        let mut rows = BTreeMap::new();
        for Placed { project, axes, column, cell } in lanes {
            let row = rows.entry((project, axes)).or_insert_with(|| Row {
                project: project.to_owned(),
                axes: axes.iter().map(|(axis, value)| format!("{axis}={value}")).collect(),
                cells: columns.iter().map(|_| Vec::new()).collect(),
            });
            row.cells[columns.range(..column).count()].push(cell);
        }
        Self {
            columns: columns.iter().map(Column::name).collect(),
            rows: rows.into_values().collect(),
        }
    }
}

/// How a lane's jobs have gone. Only the run's verdict says whose fault a failure is.
fn so_far(lane: &Lane, jobs: &[JobReport]) -> RunStatus {
    let own: Vec<_> = jobs.iter().filter(|job| job.lane == lane.name).collect();
    let any = |state| own.iter().any(|job| job.state == state);
    let last_step = if lane.build_only { JobKind::Build } else { JobKind::Test };
    if any(JobState::Running) {
        RunStatus::Running
    } else if any(JobState::Queued) {
        RunStatus::Queued
    } else if own.iter().any(|job| job.state == JobState::Failed && !job.baseline) {
        RunStatus::Failed
    } else {
        match own.iter().rfind(|job| !job.baseline) {
            Some(job) if job.state != JobState::Passed => RunStatus::Incomplete,
            Some(job) if job.kind == last_step => RunStatus::Passed,
            _ => RunStatus::Queued,
        }
    }
}

impl Column {
    fn new(build_only: bool, gpu: Option<&GpuNeed>) -> Self {
        match gpu {
            _ if build_only => Self::BuildOnly,
            None => Self::Host,
            Some(gpu) => Self::Gpu(gpu.model.clone(), gpu.count),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::BuildOnly => "build only".into(),
            Self::Host => "host".into(),
            Self::Gpu(model, count) => {
                let model = model.as_deref().unwrap_or("any GPU");
                if *count > 1 { format!("{count} × {model}") } else { model.into() }
            }
        }
    }
}
