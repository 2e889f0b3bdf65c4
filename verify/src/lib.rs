//! Builds a source tree and runs its tests on a fleet, and says whose fault a failure is.

pub mod fleet;
pub mod gpu;
mod history;
pub mod job;
pub mod matrix;
pub mod run;
pub mod suite;
mod triage;
pub mod verdict;
