//! A change as lines, and the ids by which the same change is known in another place.

use std::ops::Range;

use git2::{DiffOptions, ObjectType, Oid, Patch, Repository};
use serde::{Deserialize, Serialize};

use super::Result;
use super::diff::{self, FileChange};
use super::merge::xdiff::is_binary;
use super::objects::Objects;
use super::repository::trees_since;
use super::tree::{Entry, Mode};

/// Equal lines with equal surroundings are the same change.
pub const WITH_CONTEXT: u32 = 3;
/// Equal lines alone may have been put in another place.
pub const WITHOUT_CONTEXT: u32 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

pub struct Line {
    /// `+`, `-` or a space. `!` marks a fact that is no line, such as a new mode.
    pub sign: char,
    pub text: Vec<u8>,
    /// Its number in the new file, from 1.
    pub number: Option<u32>,
}

/// Lines of the old text, and those of the new text that replace them, counted from 0.
pub struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// An id of what `head` changes since it parted from `base`, which survives a clean rebase unless
/// the lines around the change differ. Unlike in `git patch-id`, white space counts.
pub fn change_id(repo: &Repository, base: Oid, head: Oid) -> Result<Oid> {
    let objects = Objects::new(repo)?;
    id(&objects, &diff::changes(&objects, trees_since(repo, base, head)?)?, WITH_CONTEXT)
}

pub fn id(objects: &Objects, changes: &[FileChange], context: u32) -> Result<Oid> {
    let mut data = Vec::new();
    for change in changes {
        data.extend([b"\0", &change.path[..], b"\0"].concat());
        for line in lines(objects, change, context)? {
            data.extend(format!("{}{}:", line.sign, line.text.len()).bytes().chain(line.text));
        }
    }
    Ok(Oid::hash_object(ObjectType::Blob, &data)?)
}

pub fn size(objects: &Objects, changes: &[FileChange]) -> Result<Size> {
    let mut size = Size { files: changes.len(), ..Size::default() };
    for change in changes {
        for line in lines(objects, change, WITHOUT_CONTEXT)? {
            size.added += usize::from(line.sign == '+');
            size.removed += usize::from(line.sign == '-');
        }
    }
    Ok(size)
}

/// The content of a file or link, and nothing for anything else.
pub fn text(objects: &Objects, entry: Option<Entry>) -> Result<Vec<u8>> {
    match entry {
        Some(Entry { mode: Mode::File | Mode::Executable | Mode::Symlink, id }) => objects.read(id),
        _ => Ok(Vec::new()),
    }
}

fn diff<'t>(old: &'t [u8], new: &'t [u8], context: u32) -> Result<Patch<'t>> {
    let mut options = DiffOptions::new();
    options.context_lines(context).force_text(true);
    Ok(Patch::from_buffers(old, None, new, None, Some(&mut options))?)
}

pub fn lines(objects: &Objects, change: &FileChange, context: u32) -> Result<Vec<Line>> {
    let fact = |text: String| Line { sign: '!', text: text.into_bytes(), number: None };
    let sides = [change.old, change.new];
    let mut lines = Vec::new();
    let [old_mode, new_mode] = sides.map(|side| side.map_or("none", |entry| entry.mode.octal()));
    if old_mode != new_mode {
        lines.push(fact(format!("mode {old_mode} becomes {new_mode}")));
    }
    let (old, new) = (text(objects, change.old)?, text(objects, change.new)?);
    let has_submodule = sides.iter().flatten().any(|entry| entry.mode == Mode::Submodule);
    if has_submodule || is_binary(&old) || is_binary(&new) {
        let [old, new] =
            sides.map(|side| side.map_or("none".to_owned(), |entry| entry.id.to_string()));
        lines.push(fact(format!("content {old} becomes {new}")));
        return Ok(lines);
    }
    let patch = diff(&old, &new, context)?;
    for hunk in 0..patch.num_hunks() {
        for line in 0..patch.num_lines_in_hunk(hunk)? {
            let line = patch.line_in_hunk(hunk, line)?;
            if let sign @ ('+' | '-' | ' ') = line.origin() {
                lines.push(Line { sign, text: line.content().to_vec(), number: line.new_lineno() });
            }
        }
    }
    Ok(lines)
}

pub fn replacements(old: &[u8], new: &[u8]) -> Result<Vec<Replacement>> {
    // A hunk header counts from 1, except that an empty range names the line before it.
    let range = |start: u32, count: u32| {
        let start = (start - u32::from(count > 0)) as usize;
        start..start + count as usize
    };
    let patch = diff(old, new, WITHOUT_CONTEXT)?;
    let replacement = |at| {
        let (hunk, _) = patch.hunk(at)?;
        let old = range(hunk.old_start(), hunk.old_lines());
        Ok(Replacement { old, new: range(hunk.new_start(), hunk.new_lines()) })
    };
    (0..patch.num_hunks()).map(replacement).collect()
}
