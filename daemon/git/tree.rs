//! Reads, compares and edits trees, visiting only the folders that differ.
//!
//! A folder's name always ends in `/` here. That makes byte order git's order, and keeps a file
//! apart from a folder of the same name until the two are written into one tree.

use std::collections::BTreeMap;
use std::ops::Range;

use git2::{ObjectType, Oid};

use super::Result;
use super::objects::Objects;

/// A path from the root, which need not be UTF-8. The root itself is empty.
pub type Path = Vec<u8>;

const ID_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Folder,
}

impl Mode {
    /// Old repositories hold other spellings, such as `100664` and `040000`.
    fn parse(octal: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?;
        Some(match bits & 0o170000 {
            0o100000 if bits & 0o100 == 0 => Self::File,
            0o100000 => Self::Executable,
            0o120000 => Self::Symlink,
            0o040000 => Self::Folder,
            _ => Self::Submodule,
        })
    }

    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Folder => "40000",
        }
    }

    pub fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    pub fn same_type(self, other: Self) -> bool {
        self == other || (self.is_regular() && other.is_regular())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

impl Entry {
    pub fn folder(id: Oid) -> Self {
        Self { mode: Mode::Folder, id }
    }
}

#[derive(Default)]
pub struct Tree {
    data: Vec<u8>,
    slots: Vec<(Range<usize>, Entry)>,
}

impl Tree {
    pub fn parse(mut data: Vec<u8>) -> Option<Self> {
        let mut slots = Vec::with_capacity(data.len() / 32);
        let mut at = 0;
        while at < data.len() {
            let space = at + data[at..].iter().position(|&byte| byte == b' ')?;
            let nul = space + data[space..].iter().position(|&byte| byte == 0)?;
            let mode = Mode::parse(&data[at..space])?;
            at = nul + 1 + ID_BYTES;
            let id = Oid::from_bytes(data.get(nul + 1..at)?).ok()?;
            data[nul] = b'/';
            slots.push((space + 1..nul + usize::from(mode == Mode::Folder), Entry { mode, id }));
        }
        let tree = Self { data, slots };
        let ordered = tree.entries().is_sorted_by(|one, next| one.0 < next.0);
        ordered.then_some(tree)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&[u8], Entry)> {
        self.slots.iter().map(|(name, entry)| (&self.data[name.clone()], *entry))
    }

    fn get(&self, name: &[u8]) -> Option<Entry> {
        let slot = self.slots.binary_search_by(|(other, _)| self.data[other.clone()].cmp(name));
        slot.ok().map(|slot| self.slots[slot].1)
    }
}

/// The names for which the trees do not all hold the same, with what each one holds.
pub fn differences<const N: usize>(
    trees: [&Tree; N],
) -> impl Iterator<Item = (&[u8], [Option<Entry>; N])> {
    let mut cursors = trees.map(|tree| tree.entries().peekable());
    let rows = std::iter::from_fn(move || {
        let name = cursors.iter_mut().filter_map(|cursor| Some(cursor.peek()?.0)).min()?;
        let row = cursors.each_mut().map(|cursor| cursor.next_if(|next| next.0 == name));
        Some((name, row.map(|found| found.map(|(_, entry)| entry))))
    });
    rows.filter(|(_, row)| row.iter().any(|entry| *entry != row[0]))
}

pub fn is_folder(path: &[u8]) -> bool {
    path.ends_with(b"/")
}

/// Splits a path into its folder and its last name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let inner = path.strip_suffix(b"/").unwrap_or(path);
    path.split_at(inner.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

/// The folders around `path`, from the nearest to the root.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0)).skip(1)
}

pub fn show(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split_inclusive(|&byte| byte == b'/')
}

pub fn find(objects: &Objects, root: Oid, path: &[u8]) -> Result<Option<Entry>> {
    let mut entry = Entry::folder(root);
    for name in names(path) {
        let Some(inner) = objects.tree(Some(entry.id))?.get(name) else { return Ok(None) };
        entry = inner;
    }
    Ok(Some(entry))
}

/// The trees before and after a change. A root commit has none before it.
#[derive(Clone, Copy)]
pub struct Span {
    pub old: Option<Oid>,
    pub new: Oid,
}

pub struct Change {
    pub path: Path,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// The files that differ, in path order.
pub fn changes(objects: &Objects, span: Span) -> Result<Vec<Change>> {
    Ok(changes_within(objects, span, &|_| true)?.unwrap_or_default())
}

/// Like [`changes`], but gives up at the first changed file or folder that is not `expected`.
pub fn changes_within(
    objects: &Objects,
    span: Span,
    expected: &dyn Fn(&[u8]) -> bool,
) -> Result<Option<Vec<Change>>> {
    let mut changes = Vec::new();
    let mut folders = vec![(Path::new(), span.old, Some(span.new))];
    while let Some((folder, old, new)) = folders.pop() {
        let (old, new) = (objects.tree(old)?, objects.tree(new)?);
        for (name, [old, new]) in differences([&old, &new]) {
            let path = [&folder, name].concat();
            if !expected(&path) {
                return Ok(None);
            } else if is_folder(name) {
                folders.push((path, old.map(|old| old.id), new.map(|new| new.id)));
            } else {
                changes.push(Change { path, old, new });
            }
        }
    }
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(Some(changes))
}

/// What to put at each path; `None` removes it.
pub type Edits = BTreeMap<Path, Option<Entry>>;

pub struct Edited {
    pub tree: Oid,
    /// Files that had a folder's name, and now stand beside it with [`DISPLACED`] appended.
    pub displaced: Vec<Path>,
}

pub const DISPLACED: &str = "~conflict";

pub fn edit(objects: &Objects, root: Oid, edits: &Edits) -> Result<Edited> {
    let edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_slice(), *entry)).collect();
    let mut displaced = Vec::new();
    let data = edit_folder(objects, b"", Some(root), &edits, &mut displaced)?;
    Ok(Edited { tree: objects.add(ObjectType::Tree, data)?, displaced })
}

fn edit_folder(
    objects: &Objects,
    folder: &[u8],
    id: Option<Oid>,
    edits: &[(&[u8], Option<Entry>)],
    displaced: &mut Vec<Path>,
) -> Result<Vec<u8>> {
    let tree = objects.tree(id)?;
    let mut entries: BTreeMap<Path, Entry> =
        tree.entries().map(|(name, entry)| (name.to_vec(), entry)).collect();
    let name_in = |path: &[u8]| names(&path[folder.len()..]).next().unwrap_or_default().to_vec();
    for mut group in edits.chunk_by(|one, next| name_in(one.0) == name_in(next.0)) {
        let name = name_in(group[0].0);
        let path = [folder, &name].concat();
        let mut entry = entries.remove(&name);
        if group[0].0 == path {
            (entry, group) = (group[0].1, &group[1..]);
        }
        if !group.is_empty() {
            let data = edit_folder(objects, &path, entry.map(|old| old.id), group, displaced)?;
            let id = (!data.is_empty()).then(|| objects.add(ObjectType::Tree, data)).transpose()?;
            entry = id.map(Entry::folder);
        }
        entries.extend(entry.map(|entry| (name, entry)));
    }
    let files = entries.keys().filter_map(|name| name.strip_suffix(b"/"));
    let clashes: Vec<Path> =
        files.filter(|file| entries.contains_key(*file)).map(Vec::from).collect();
    for name in clashes {
        let file = entries.remove(&name);
        entries.extend(file.map(|file| ([&name, DISPLACED.as_bytes()].concat(), file)));
        displaced.push([folder, &name].concat());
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
