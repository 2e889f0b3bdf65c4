//! Stories told through the real binary, against the fake GitHub.

pub mod harness;
mod spine;
