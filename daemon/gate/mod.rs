//! The gate, as pull requests and branches meet it.

mod backport;
mod branch;
mod check;
mod commands;
mod landing;
mod link;
mod plan;
pub mod report;
mod review;
mod run;
mod tip;
mod trust;

pub use backport::{Backport, Clearance, Link, Standing};
pub use branch::follow_branch;
pub use check::doubt;
pub use commands::{approve, rerun, retest, retry, waive};
pub use landing::resume;
pub use review::{note, review};
pub use run::{Order, Owner, Run, RunState, advance, plan_for};
pub use tip::{Health, Tip};

/// The check that branch protection requires.
pub const CHECK: &str = "stablehand/gate";
