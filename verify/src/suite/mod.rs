//! What a repository builds and tests, and how to read what its tools print. Nothing here runs a
//! command or touches a file.

pub(crate) mod ctest;
mod ending;
pub(crate) mod errors;
pub mod junit;
pub(crate) mod ninja;
pub(crate) mod schedule;
mod settings;

pub(crate) use ending::Ending;
pub use settings::{CMake, Commands, Pattern, Suite, System, TimeLimits, Words};
