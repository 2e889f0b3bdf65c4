//! Compares two trees, visiting only the directories that differ.

use git2::Oid;

use super::Result;
use super::objects::Objects;
use super::tree::{Entry, Path, differences, is_directory};

/// The trees before and after a change. A root commit has none before it.
#[derive(Clone, Copy)]
pub struct TreePair {
    pub old: Option<Oid>,
    pub new: Oid,
}

pub struct FileChange {
    pub path: Path,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// The files that differ, in path order.
pub fn changes(objects: &Objects, trees: TreePair) -> Result<Vec<FileChange>> {
    Ok(changes_within(objects, trees, &|_| true)?.unwrap_or_default())
}

/// Like [`changes`], but gives up at the first changed file or directory that is not `expected`.
pub fn changes_within(
    objects: &Objects,
    trees: TreePair,
    expected: &dyn Fn(&[u8]) -> bool,
) -> Result<Option<Vec<FileChange>>> {
    let mut changes = Vec::new();
    let mut directories = vec![(Path::new(), trees.old, Some(trees.new))];
    while let Some((directory, old, new)) = directories.pop() {
        let (old, new) = (objects.tree(old)?, objects.tree(new)?);
        for (name, [old, new]) in differences([&old, &new]) {
            let path = [&directory, name].concat();
            if !expected(&path) {
                return Ok(None);
            } else if is_directory(name) {
                directories.push((path, old.map(|old| old.id), new.map(|new| new.id)));
            } else {
                changes.push(FileChange { path, old, new });
            }
        }
    }
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(Some(changes))
}
