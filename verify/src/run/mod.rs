//! A run: one plan, verified on one tree.

mod rules;

pub use rules::{Rules, Share};
