//! Merging by the daemon, where the policy asks for it: one backport of a branch at a time.

mod merge;
mod plan;

pub use merge::{Turn, land, queue_led_by, sources, turn};
