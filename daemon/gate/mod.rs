//! The gate, as pull requests and branches meet it.

pub mod report;
