//! What the App asks of GitHub. `setup` requests it, and `doctor` checks that it was granted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Lets the App push changes to `.github/workflows`, and so run code with the repository's
/// secrets. It is asked for only on request.
pub const WORKFLOWS: &str = "workflows";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    description: String,
    public: bool,
    pub default_permissions: BTreeMap<String, String>,
    pub default_events: Vec<String>,
}

impl Manifest {
    pub fn least() -> Self {
        serde_json::from_str(include_str!("../../ops/app-manifest.json")).expect("a valid manifest")
    }
}
