//! The folder in which one build follows another.
//!
//! | Inside it | What it is |
//! |---|---|
//! | `work` | The source and the build, which commands change in place |
//! | `frozen` | A copy of `work` whose files are only ever replaced; snapshots link to them |
//! | `*.json` | What is known about those two. Each is absent while it would be untrue |

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::job::disk::{self, At};
use crate::job::folder::{read_json, write_json};
use crate::job::reuse::Digests;
use crate::job::{Fault, warm_lock};

pub struct Warm(pub PathBuf);

impl Warm {
    /// Waits for any other build to leave the folder.
    pub fn lock(&self) -> Result<File, Fault> {
        let path = warm_lock(&self.0);
        fs::create_dir_all(path.parent().unwrap_or(&path)).at(&path)?;
        let lock = File::create(&path).at(&path)?;
        lock.lock().at(&path)?;
        Ok(lock)
    }

    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    pub fn checkout_stamp(&self) -> PathBuf {
        self.0.join("checkout.json")
    }

    /// Gives `other` what a build would start from here.
    pub fn copy_to(&self, other: &Self) -> Result<(), Fault> {
        if self.work().is_dir() {
            disk::copy_tree(&self.work(), &other.work()).at(&other.0)?;
            for record in ["recipe.json", "settled.json"] {
                if self.0.join(record).exists() {
                    fs::copy(self.0.join(record), other.0.join(record)).at(&other.0)?;
                }
            }
        }
        Ok(())
    }

    /// Empties the build folder unless it was made by `recipe`. Ninja would not notice a new
    /// compiler, nor CMake an option that is no longer given.
    pub fn prepare(&self, recipe: &str) -> Result<(), Fault> {
        let record = self.0.join("recipe.json");
        fs::create_dir_all(self.work().join("src")).at(&self.0)?;
        if !read_json(&record).is_ok_and(|earlier: String| earlier == recipe) {
            self.take_settled()?;
            disk::remove(&record).at(&record)?;
            disk::empty_folder(&self.work().join("build")).at(&self.0)?;
            write_json(&record, &recipe).at(&record)?;
        }
        Ok(())
    }

    /// Whether the last build ran to its end. From here on, the last build is this one.
    pub fn take_settled(&self) -> Result<bool, Fault> {
        let record = self.0.join("settled.json");
        let was_there = record.exists();
        disk::remove(&record).at(&record).map(|()| was_there)
    }

    pub fn mark_settled(&self) -> Result<(), Fault> {
        write_json(&self.0.join("settled.json"), &true).at(&self.0)
    }

    /// Brings the frozen copy up to date. Returns it, and the digests of its earlier files.
    pub fn freeze(&self) -> Result<(PathBuf, Digests), Fault> {
        let (frozen, stamp) = (self.0.join("frozen"), self.0.join("frozen.json"));
        let record = self.0.join("digests.json");
        let digests = read_json(&record).unwrap_or_default();
        disk::remove(&record).at(&record)?;
        let since = fs::metadata(&stamp).ok().map(|metadata| disk::changed_at(&metadata));
        mirror(&self.work(), &frozen, since).at(&frozen)?;
        write_json(&stamp, &true).at(&stamp)?;
        Ok((frozen, digests))
    }

    pub fn keep(&self, digests: &Digests) -> Result<(), Fault> {
        write_json(&self.0.join("digests.json"), digests).at(&self.0)
    }
}

/// Makes `to` like `from`, which it already was at the time `since`.
fn mirror(from: &Path, to: &Path, since: Option<(i64, i64)>) -> io::Result<()> {
    let looks =
        |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec(), file.mode() & 0o777);
    let staged = to.with_extension("new");
    fs::create_dir_all(to)?;
    disk::remove(&staged)?;
    disk::walk(to, &mut |path, copy| {
        let original = fs::symlink_metadata(from.join(path)).ok();
        let original = original.filter(|original| original.file_type() == copy.file_type());
        let Some(original) = original else { return disk::remove(&to.join(path)).map(|()| false) };
        let untouched = since.is_some_and(|since| disk::changed_at(&original) < since);
        if !(copy.is_dir() || untouched && looks(&original) == looks(copy)) {
            // Made beside the old copy, the new one cannot get its inode, by which digests are kept.
            disk::copy_entry(&from.join(path), &original, &staged)?;
            fs::rename(&staged, to.join(path))?;
        }
        Ok(true)
    })?;
    disk::fill(from, to, disk::copy_entry)
}
