//! A finished build, which nothing changes again.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{self, At};
use super::folder::{read_json, write_json};
use super::reuse::Inputs;
use super::{Fault, TreeId};
use crate::suite::ctest;

/// A folder that holds `work`, with the source and the build, and a manifest that is written last.
pub struct Snapshot(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub tree: TreeId,
    pub tests: Listing,
}

#[derive(Serialize, Deserialize)]
pub enum Listing {
    CTest(Vec<Entry>),
    /// What the suite's `list` command printed, if it has one.
    Names(Option<Vec<String>>),
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub test: ctest::Test,
    pub built: bool,
    pub inputs: Option<Inputs>,
}

impl Snapshot {
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    fn manifest(&self) -> PathBuf {
        self.0.join("manifest.json")
    }

    pub fn seal(&self, manifest: &Manifest) -> Result<(), Fault> {
        write_json(&self.manifest(), manifest).at(&self.0)
    }

    pub fn open(&self, tree: TreeId) -> Result<Listing, Fault> {
        let manifest: Manifest = read_json(&self.manifest()).at(&self.manifest())?;
        if manifest.tree != tree {
            let (path, found) = (self.0.display(), manifest.tree);
            return Err(Fault::Refused(format!("{path} is a build of tree {found}, not {tree}")));
        }
        Ok(manifest.tests)
    }

    /// Fills the snapshot with links to files that are only ever replaced, never changed.
    pub fn link_from(&self, frozen: &Path) -> Result<(), Fault> {
        let work = self.work();
        let linked = disk::fill(frozen, &work, |from, metadata, to| {
            if metadata.is_file() && fs::hard_link(from, to).is_ok() {
                return Ok(());
            }
            disk::copy_entry(from, metadata, to)
        });
        linked.at(&work)
    }
}
