//! What could move while a run goes on, fixed when it starts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::RunSpec;
use crate::job::image;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pins {
    /// Each image with its digest, or why the registry gave none.
    pub images: BTreeMap<String, Result<String, String>>,
    /// A digest of the repository's tags.
    pub tags: String,
}

impl Pins {
    /// The name under which a run stores them.
    pub const STEP: &str = "pins";

    pub fn take(spec: &RunSpec) -> Self {
        let names: BTreeSet<_> =
            spec.plan.lanes.iter().flat_map(|lane| &lane.suite.image).collect();
        let images = names.into_iter().map(|name| {
            let unfound = |error| format!("the image {name} could not be found: {error}");
            (name.clone(), image::pin(name).map_err(unfound))
        });
        Self { images: images.collect(), tags: spec.head.source().tags() }
    }
}
