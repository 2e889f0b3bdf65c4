//! The two configuration files: the operator's, and each repository's policy.

mod file;

pub use file::{ConfigError, load, parse};
