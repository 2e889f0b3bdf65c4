//! What a repository builds and tests, and how to read what its tools print.

mod settings;

pub use settings::{CMake, Commands, Pattern, Suite, System, TimeLimits, Words};
