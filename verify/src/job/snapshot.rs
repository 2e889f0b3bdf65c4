//! A finished build, which nothing changes again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{self, At};
use super::folder::{read_json, write_json};
use super::reuse::Inputs;
use super::sandbox::Surroundings;
use super::{Fault, TreeId};
use crate::suite::ctest;

/// A folder that holds `work`, with the source and the build, and a manifest that is written last.
pub struct Snapshot(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub tree: TreeId,
    pub surroundings: Surroundings,
    pub tests: Listing,
}

#[derive(Serialize, Deserialize)]
pub enum Listing {
    CTest(CTest, Vec<Entry>),
    /// What the suite's `list` command printed, if it has one.
    Names(Option<Vec<String>>),
}

/// How to run a build's tests. Its folders are relative to `work`.
#[derive(Serialize, Deserialize)]
pub struct CTest {
    /// `ctest`, with the preset or configuration.
    pub words: Vec<String>,
    /// The suite's filters, and whatever else bears on a run but not on repeating one test.
    pub options: Vec<String>,
    pub start_folder: PathBuf,
    pub build_folder: PathBuf,
    /// The project's own limit for a test without one, in seconds.
    pub timeout: Option<f64>,
    /// Whether the project itself asks for tests to run side by side.
    pub is_parallel: bool,
}

impl CTest {
    /// The name of a script that the build's top test file includes last, if a job gives it.
    pub const EPILOGUE: &str = "epilogue.cmake";
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub test: ctest::Test,
    pub built: bool,
    pub group: Option<usize>,
    pub inputs: Option<Inputs>,
}

pub fn work_in(snapshot: &Path) -> PathBuf {
    snapshot.join("work")
}

impl Snapshot {
    pub fn work(&self) -> PathBuf {
        work_in(&self.0)
    }

    fn manifest(&self) -> PathBuf {
        self.0.join("manifest.json")
    }

    pub fn seal(&self, manifest: &Manifest) -> Result<(), Fault> {
        write_json(&self.manifest(), manifest).at(&self.0)
    }

    pub fn open(&self, tree: TreeId) -> Result<Manifest, Fault> {
        let manifest: Manifest = read_json(&self.manifest()).at(&self.manifest())?;
        if manifest.tree != tree {
            let (path, found) = (self.0.display(), manifest.tree);
            return Err(Fault::Refused(format!("{path} is a build of tree {found}, not {tree}")));
        }
        Ok(manifest)
    }

    /// Without a sandbox, tests must run in the snapshot itself. So they take turns, holding the
    /// returned lock, and each finds it as it was built.
    pub fn take_turn(&self) -> std::io::Result<File> {
        let (lock, pristine) = (File::create(self.0.join("turn"))?, self.0.join("pristine"));
        lock.lock()?;
        if !pristine.exists() {
            fs::rename(self.work(), &pristine)?;
        }
        disk::remove(&self.work())?;
        disk::copy_tree(&pristine, &self.work()).map(|()| lock)
    }
}
