//! File work on folders that untrusted code has written to. No link in them is ever followed.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, mknodat, utimensat};
use tempfile::TempDir;

use super::Fault;

/// Turns an error about a file into the fault that it amounts to.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, Fault>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Fault> {
        self.map_err(|error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                Fault::DiskFull(path.display().to_string())
            }
            _ => Fault::Machine(format!("{}: {error}", path.display())),
        })
    }
}

/// Calls `visit` with the relative path of everything below `root`, a folder before its contents.
/// It enters a folder only when `visit` says so.
pub fn walk(
    root: &Path,
    visit: &mut impl FnMut(&Path, &Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            if visit(&path, &metadata)? && metadata.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}

/// The path of `inner` below `root`, if no link or `..` is on the way to it. It need not exist.
pub fn beneath(root: &Path, inner: &Path) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for part in inner.components() {
        path.push(part);
        if !matches!(part, Component::Normal(_) | Component::CurDir) || path.is_symlink() {
            return Err(io::Error::other(format!("{} leads through a link", inner.display())));
        }
    }
    Ok(path)
}

pub fn write_program(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text).and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755)))
}

/// Removes whatever is at `path`, if anything is, the read-only folders that builds leave included.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            let open = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700));
            open(path)?;
            walk(path, &mut |inner, metadata| {
                Ok(metadata.is_dir() && open(&path.join(inner)).map(|()| true)?)
            })?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
}

pub fn empty_folder(path: &Path) -> io::Result<()> {
    remove(path).and_then(|()| fs::create_dir_all(path))
}

/// Copies anything but a folder.
fn copy_leaf(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    if metadata.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    } else if metadata.is_file() {
        io::copy(&mut File::open(from)?, &mut File::create_new(to)?)?;
    } else {
        mknodat(CWD, to, FileType::from_raw_mode(metadata.mode()), Mode::RUSR, 0)?;
    }
    copy_mode_and_time(metadata, to)
}

/// Build tools go by times, and tests of packages by modes.
fn copy_mode_and_time(metadata: &Metadata, to: &Path) -> io::Result<()> {
    let time = Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    utimensat(CWD, to, &times, AtFlags::empty())?;
    fs::set_permissions(to, metadata.permissions())
}

/// Creating thousands of small files is slow, so every core takes part.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let (mut folders, mut leaves, mut hard_links) = (Vec::new(), Vec::new(), Vec::new());
    let mut first_names = HashMap::new();
    walk(from, &mut |path, metadata| {
        let first_name = (metadata.is_file() && metadata.nlink() > 1)
            .then(|| first_names.entry(metadata.ino()).or_insert_with(|| path.to_owned()));
        match first_name {
            Some(first) if first != path => hard_links.push((to.join(first), to.join(path))),
            _ if metadata.is_dir() => folders.push((to.join(path), metadata.clone())),
            _ => leaves.push((path.to_owned(), metadata.clone())),
        }
        Ok(true)
    })?;
    folders.iter().try_for_each(|(folder, _)| fs::create_dir(folder))?;
    leaves.par_iter().try_for_each(|(path, it)| copy_leaf(&from.join(path), it, &to.join(path)))?;
    hard_links.into_iter().try_for_each(|(first, other)| fs::hard_link(first, other))?;
    folders.iter().rev().try_for_each(|(folder, metadata)| copy_mode_and_time(metadata, folder))
}

/// Tools remove what they half wrote, so a disk that stopped them is seldom quite full afterwards.
pub fn is_nearly_full(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 30
            || disk.f_files > 0 && disk.f_favail < 1000
    })
}

/// A job's temporary folder, on the machine's own disk.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    const PREFIX: &str = "stablehand-job-";

    pub fn new() -> Result<Self, Fault> {
        let parent = std::env::temp_dir();
        // A job that is cancelled cannot tidy up, so the next one does.
        for entry in fs::read_dir(&parent).at(&parent)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(Self::PREFIX) {
                let _ = Self::remove_if_abandoned(&entry.path());
            }
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(Self::PREFIX).permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(&parent).at(&parent)?;
        let lock = File::open(folder.path()).at(&parent)?;
        lock.lock().at(&parent)?;
        Ok(Self { folder, _lock: lock })
    }

    fn remove_if_abandoned(path: &Path) -> io::Result<()> {
        let metadata = fs::symlink_metadata(path)?;
        let is_ours = metadata.is_dir() && metadata.uid() == rustix::process::getuid().as_raw();
        // A new folder may not have its lock yet.
        let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age > Duration::from_secs(600));
        if is_ours && is_old && File::open(path)?.try_lock().is_ok() {
            remove(path)?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    /// `TempDir` alone gives up on the unreadable folder that an overlay leaves.
    fn drop(&mut self) {
        let _ = remove(self.path());
    }
}
