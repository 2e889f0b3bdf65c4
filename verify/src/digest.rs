//! Short names for long things.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// A short name for `parts` that can stand in a path.
pub fn digest(parts: &impl Serialize) -> String {
    let json = serde_json::to_vec(parts).expect("keys are text, and paths were read from text");
    hex::encode(&Sha256::digest(json)[..16])
}
