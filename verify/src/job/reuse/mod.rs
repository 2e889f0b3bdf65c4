//! What a test depends on. A build works that out from the test's command and makes a key of it;
//! a test job then checks it against what the test really touched.

mod elf;
mod footprint;
mod keys;
mod proof;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use elf::digest_of_bytes;
pub use footprint::Footprint;
pub use keys::Keys;
pub use view::View;

use super::ReuseKey;
use crate::suite::Pattern;

/// A key and what it covers. Paths are as the test sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    pub key: ReuseKey,
    #[serde(flatten)]
    covered: Covered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Covered {
    /// Files and links of the snapshot whose content is in the key.
    files: BTreeSet<PathBuf>,
    /// Those of them that are programs, and so are in it without their symbols.
    programs: BTreeSet<PathBuf>,
    /// Folders whose existence is in the key.
    folders: BTreeSet<PathBuf>,
    /// Folders where the loader looks. The names of the libraries in them are in the key.
    searched: BTreeSet<PathBuf>,
    /// Whatever these match, now or later, is in the key.
    declared: Vec<Pattern>,
    /// The machine's own programs and libraries.
    system: BTreeMap<PathBuf, Stamp>,
}

/// Stands for the content of an installed file. Packages carry their files' times, so machines
/// with the same packages agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, i64);

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.mtime())
    }
}

/// Folders that the loader tries below each folder that it searches.
const LOADER_FOLDERS: [&str; 8] =
    ["glibc-hwcaps", "tls", "x86_64", "haswell", "avx512_1", "xeon_phi", "aarch64", "atomics"];

fn is_library_name(name: &str) -> bool {
    name.ends_with(".so") || name.contains(".so.")
}

fn digest_of(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_vec(value).map(|bytes| hex::encode(Sha256::digest(bytes)))
}
