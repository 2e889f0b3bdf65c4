//! Tree objects and the paths in them.
//!
//! A directory's name always ends in `/` here. That makes byte order git's order, and keeps a file
//! apart from a directory of the same name until the two are written into one tree.

use std::ops::Range;

use git2::Oid;

/// A path from the root, which need not be UTF-8. The root itself is empty.
pub type Path = Vec<u8>;

const ID_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Directory,
}

impl Mode {
    /// Old repositories hold other spellings, such as `100664` and `040000`.
    fn parse(octal: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?;
        Some(match bits & 0o170000 {
            0o100000 if bits & 0o100 == 0 => Self::File,
            0o100000 => Self::Executable,
            0o120000 => Self::Symlink,
            0o040000 => Self::Directory,
            _ => Self::Submodule,
        })
    }

    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Directory => "40000",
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
    pub fn directory(id: Oid) -> Self {
        Self { mode: Mode::Directory, id }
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
            slots.push((space + 1..nul + usize::from(mode == Mode::Directory), Entry { mode, id }));
        }
        let tree = Self { data, slots };
        let ordered = tree.entries().is_sorted_by(|one, next| one.0 < next.0);
        ordered.then_some(tree)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&[u8], Entry)> {
        self.slots.iter().map(|(name, entry)| (&self.data[name.clone()], *entry))
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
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

pub fn is_directory(path: &[u8]) -> bool {
    path.ends_with(b"/")
}

/// Splits a path into its directory and its last name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let inner = path.strip_suffix(b"/").unwrap_or(path);
    path.split_at(inner.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

/// The directories around `path`, from the nearest to the root.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0)).skip(1)
}

pub fn show(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

pub fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split_inclusive(|&byte| byte == b'/')
}
