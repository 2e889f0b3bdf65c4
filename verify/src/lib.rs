//! Builds a source tree and runs its tests on a fleet, and says whose fault a failure is.

pub mod fleet;
pub mod gpu;
pub mod job;
pub mod matrix;
pub mod run;
pub mod suite;
pub mod verdict;
