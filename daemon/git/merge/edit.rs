//! Builds a tree from another, writing only the directories that change.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid};

use crate::git::Result;
use crate::git::objects::Objects;
use crate::git::tree::{Entry, Path, components};

/// What to put at each path; `None` removes it.
pub type Edits = BTreeMap<Path, Option<Entry>>;

pub struct Edited {
    pub tree: Oid,
    /// Files that had a directory's name, and now stand beside it with [`DISPLACED`] appended.
    pub displaced: Vec<Path>,
}

const DISPLACED: &str = "~conflict";

pub fn edit_tree(objects: &Objects, root: Oid, edits: &Edits) -> Result<Edited> {
    let edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_slice(), *entry)).collect();
    let mut displaced = Vec::new();
    let data = edit_directory(objects, b"", Some(root), &edits, &mut displaced)?;
    Ok(Edited { tree: objects.add(ObjectType::Tree, data)?, displaced })
}

fn edit_directory(
    objects: &Objects,
    directory: &[u8],
    id: Option<Oid>,
    edits: &[(&[u8], Option<Entry>)],
    displaced: &mut Vec<Path>,
) -> Result<Vec<u8>> {
    let tree = objects.tree(id)?;
    let mut entries: BTreeMap<Path, Entry> =
        tree.entries().map(|(name, entry)| (name.to_vec(), entry)).collect();
    let name_in =
        |path: &[u8]| components(&path[directory.len()..]).next().unwrap_or_default().to_vec();
    for mut group in edits.chunk_by(|one, next| name_in(one.0) == name_in(next.0)) {
        let name = name_in(group[0].0);
        let path = [directory, &name].concat();
        let mut entry = entries.remove(&name);
        if group[0].0 == path {
            (entry, group) = (group[0].1, &group[1..]);
        }
        if !group.is_empty() {
            let data = edit_directory(objects, &path, entry.map(|old| old.id), group, displaced)?;
            let id = (!data.is_empty()).then(|| objects.add(ObjectType::Tree, data)).transpose()?;
            entry = id.map(Entry::directory);
        }
        entries.extend(entry.map(|entry| (name, entry)));
    }
    let files = entries.keys().filter_map(|name| name.strip_suffix(b"/"));
    let in_the_way: Vec<Path> =
        files.filter(|file| entries.contains_key(*file)).map(Vec::from).collect();
    for name in in_the_way {
        let file = entries.remove(&name);
        entries.extend(file.map(|file| ([&name, DISPLACED.as_bytes()].concat(), file)));
        displaced.push([directory, &name].concat());
    }
    Ok(serialize(&entries))
}

fn serialize(entries: &BTreeMap<Path, Entry>) -> Vec<u8> {
    let mut data = Vec::new();
    for (name, entry) in entries {
        let name = name.strip_suffix(b"/").unwrap_or(name);
        for part in [entry.mode.octal().as_bytes(), b" ", name, b"\0", entry.id.as_bytes()] {
            data.extend_from_slice(part);
        }
    }
    data
}
