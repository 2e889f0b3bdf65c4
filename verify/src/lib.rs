//! Builds a source tree and runs its tests on a fleet, and says whose fault a failure is.

pub mod fleet;
pub mod gpu;
mod history;
pub mod job;
pub mod matrix;
pub mod run;
pub mod suite;
mod triage;
pub mod verdict;

use serde::Serialize;
use sha2::{Digest, Sha256};

/// A short name for `parts` that can stand in a path.
fn digest(parts: &impl Serialize) -> String {
    let json = serde_json::to_vec(parts).expect("keys are text, and paths were read from text");
    hex::encode(&Sha256::digest(json)[..16])
}
