//! The daemon's listeners.

pub mod webhooks;
