//! The daemon's listeners.

pub mod board;
pub mod webhooks;
