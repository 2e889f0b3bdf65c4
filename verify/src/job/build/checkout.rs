//! Makes a folder hold exactly one git tree, writing only the files that differ.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::{Oid, Repository};
use rayon::prelude::*;

use crate::job::disk::{self, At};
use crate::job::folder::{read_json, write_json};
use crate::job::{Fault, Source, TreeId};

/// Enough to repay opening the repository.
const FILES_PER_HANDLE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Entry {
    /// A submodule is one too, and stays empty.
    Folder,
    File {
        blob: Oid,
        executable: bool,
    },
    Link(Oid),
}

type Entries = BTreeMap<PathBuf, Entry>;

#[derive(Debug)]
pub struct Changes {
    pub written: Vec<PathBuf>,
    /// Whether anything went that did not come back.
    pub removed: bool,
}

/// `stamp` records the tree that `folder` last held, and by its own time, since when.
pub fn sync(source: &Source, folder: &Path, stamp: &Path) -> Result<Changes, Fault> {
    let repository = Repository::open(&source.repository).map_err(unreadable)?;
    let mut missing = entries(&repository, source.tree.0)?;
    let earlier = read_json::<TreeId>(stamp).ok();
    let earlier = match earlier {
        Some(tree) if tree == source.tree => missing.clone(),
        _ => earlier.and_then(|tree| entries(&repository, tree.0).ok()).unwrap_or_default(),
    };
    let since = fs::metadata(stamp).ok().map(|metadata| disk::changed_at(&metadata));

    let mut removed = false;
    let swept = disk::walk(folder, &mut |path, metadata| {
        let untouched = since.is_some_and(|since| disk::changed_at(metadata) < since);
        let known = earlier.get(path).copied().filter(|_| untouched);
        let wanted = missing.get(path).copied();
        let keep = wanted.is_some() && identify(&folder.join(path), metadata, known) == wanted;
        if keep {
            missing.remove(path);
        } else {
            removed |= wanted.is_none() || metadata.is_dir();
            outwait(metadata);
            disk::remove(&folder.join(path))?;
        }
        Ok(keep)
    });
    swept.at(folder)?;
    write_all(&source.repository, &missing, folder)?;
    write_json(stamp, &source.tree).at(stamp)?;
    Ok(Changes { written: missing.into_keys().collect(), removed })
}

fn unreadable(error: git2::Error) -> Fault {
    Fault::Machine(format!("the source cannot be read: {}", error.message()))
}

fn entries(repository: &Repository, tree: Oid) -> Result<Entries, Fault> {
    let (mut entries, mut folders) = (Entries::new(), vec![(PathBuf::new(), tree)]);
    while let Some((folder, tree)) = folders.pop() {
        for item in &repository.find_tree(tree).map_err(unreadable)? {
            let name = item.name_bytes();
            let path = folder.join(OsStr::from_bytes(name));
            let entry = match item.filemode() {
                0o040000 => {
                    folders.push((path.clone(), item.id()));
                    Entry::Folder
                }
                0o160000 => Entry::Folder,
                0o120000 => Entry::Link(item.id()),
                mode => Entry::File { blob: item.id(), executable: mode & 0o100 != 0 },
            };
            let escapes = matches!(name, b"" | b"." | b"..") || name.contains(&b'/');
            if escapes || entries.insert(path.clone(), entry).is_some() {
                return Err(Fault::Refused(format!("the tree has a malformed entry: {path:?}")));
            }
        }
    }
    Ok(entries)
}

/// What is at `path`. `known` spares reading a file that nothing has touched since we wrote it.
fn identify(path: &Path, metadata: &Metadata, known: Option<Entry>) -> Option<Entry> {
    let hash = |bytes: &[u8]| Oid::hash_object(git2::ObjectType::Blob, bytes).ok();
    if metadata.is_dir() {
        Some(Entry::Folder)
    } else if metadata.is_symlink() {
        hash(fs::read_link(path).ok()?.as_os_str().as_bytes()).map(Entry::Link)
    } else if metadata.is_file() {
        let blob = || Oid::hash_file(git2::ObjectType::Blob, path).ok();
        known.or_else(|| {
            Some(Entry::File { blob: blob()?, executable: metadata.mode() & 0o100 != 0 })
        })
    } else {
        None
    }
}

/// CMake's `file(COPY)` takes times less than a second apart for the same file.
fn outwait(replaced: &Metadata) {
    if let Some(age) = replaced.modified().ok().and_then(|time| time.elapsed().ok()) {
        std::thread::sleep(Duration::from_millis(1020).saturating_sub(age));
    }
}

fn write_all(repository: &Path, entries: &Entries, folder: &Path) -> Result<(), Fault> {
    let write_each = |entries: &[(&PathBuf, &Entry)]| {
        // A handle cannot be shared between threads.
        let repository = Repository::open(repository).map_err(unreadable)?;
        entries.iter().try_for_each(|(path, entry)| write(&repository, **entry, &folder.join(path)))
    };
    // Every folder comes before its contents and before any link, so no path leads through one.
    let (folders, leaves): (Vec<_>, Vec<_>) =
        entries.iter().partition(|(_, entry)| **entry == Entry::Folder);
    write_each(&folders)?;
    leaves.par_chunks(FILES_PER_HANDLE).try_for_each(write_each)
}

fn write(repository: &Repository, entry: Entry, path: &Path) -> Result<(), Fault> {
    let content = |blob| repository.find_blob(blob).map_err(unreadable);
    let written: io::Result<()> = match entry {
        Entry::Folder => fs::create_dir(path),
        Entry::Link(blob) => {
            std::os::unix::fs::symlink(OsStr::from_bytes(content(blob)?.content()), path)
        }
        Entry::File { blob, executable } => {
            let (blob, mode) = (content(blob)?, if executable { 0o755 } else { 0o644 });
            let file = File::options().write(true).create_new(true).mode(mode).open(path);
            file.and_then(|mut file| file.write_all(blob.content()))
        }
    };
    written.at(path)
}
