//! A three-way merge of trees that gives git's answer, or a conflict where that answer is unsure.
//!
//! libgit2's own merge will not do: it reads whole trees, scores renames differently, knows no
//! directory renames and cannot use the histogram diff.

mod attributes;
mod content;
mod directories;
pub mod edit;
mod pattern;
mod renames;
mod scan;
mod similarity;
mod unmerged;
pub mod xdiff;

use std::collections::BTreeMap;

use git2::Oid;

use super::Result;
use super::objects::Objects;
use super::tree::{Entry, Path, show};
use attributes::Attributes;
use edit::{Edits, edit_tree};
use renames::Renames;
pub use scan::Trees;
use scan::{Relevance, Scan, Side, Versions};
pub use unmerged::{ConflictKind, Unmerged};

pub struct MergedTree {
    /// With conflicts, this holds conflict markers and both sides' files.
    pub tree: Oid,
    pub conflicts: Vec<Unmerged>,
}

pub fn merge_trees(objects: &Objects, trees: Trees) -> Result<MergedTree> {
    let attributes = Attributes::new(objects, trees.ours);
    let mut scan = Scan::new(objects, trees)?;
    let mut renames = Vec::new();
    for side in [Side::Ours, Side::Theirs] {
        renames.push(renames::detect(&mut scan, &attributes, side)?);
    }
    let mut merger = Merger {
        objects,
        attributes: &attributes,
        files: undecided(&scan, &renames),
        origins: BTreeMap::new(),
        conflicts: BTreeMap::new(),
    };
    merger.follow(&renames[0], &renames[1])?;
    merger.follow(&renames[1], &renames[0])?;
    let mut results = merger.merge_files()?;
    for renames in &renames {
        for conflict in directories::relocate(&scan, renames.side, &renames.pairs, &mut results)? {
            merger.conflicts.entry(conflict.path.clone()).or_insert(conflict);
        }
    }
    results
        .retain(|path, result| *result != scan.files.get(path).and_then(|file| file.versions.ours));
    results.extend(scan.directories_from_theirs());
    let edited = edit_tree(objects, trees.ours, &results)?;
    for path in edited.displaced {
        let note = format!("one side has a directory where the other has the file {}", show(&path));
        merger.conflict(&path, ConflictKind::FileDirectory, Some(note));
    }
    Ok(MergedTree { tree: edited.tree, conflicts: merger.conflicts.into_values().collect() })
}

/// The files that may end up other than they are in `ours`.
fn undecided(scan: &Scan, renames: &[Renames]) -> BTreeMap<Path, Versions> {
    let touched = scan.files.iter().filter(|(_, file)| {
        file.versions.changed_by(Side::Theirs) || file.relevance != Relevance::None
    });
    let renamed = renames.iter().flat_map(|found| &found.pairs).flat_map(|(old, new)| [old, new]);
    let files = touched.chain(renamed.map(|path| (path, &scan.files[path])));
    files.map(|(path, file)| (path.clone(), file.versions)).collect()
}

struct Merger<'a> {
    objects: &'a Objects<'a>,
    attributes: &'a Attributes<'a>,
    files: BTreeMap<Path, Versions>,
    /// The old path of each renamed file.
    origins: BTreeMap<Path, Path>,
    conflicts: BTreeMap<Path, Unmerged>,
}

impl Merger<'_> {
    /// Records a conflict, unless the path has one already: the first names the cause.
    fn conflict(&mut self, path: &Path, kind: ConflictKind, note: Option<String>) {
        let origin = self.origins.get(path).unwrap_or(path).clone();
        let versions = self.files.get(path).copied().unwrap_or_default();
        let conflict = Unmerged { path: path.clone(), origin, kind, versions, note };
        self.conflicts.entry(path.clone()).or_insert(conflict);
    }

    /// Brings the three versions of each file that one side renamed together under its new name.
    fn follow(&mut self, renames: &Renames, others: &Renames) -> Result<()> {
        let (side, other) = (renames.side, others.side);
        for old in &renames.ambiguous {
            let note = format!("{} has several files that it could have become", side.name());
            self.conflict(old, ConflictKind::AmbiguousRename, Some(note));
        }
        for (old, new) in &renames.pairs {
            let (before, after) = (self.files[old], self.files[new]);
            if before.base == before.of(other) {
                continue;
            }
            self.origins.insert(new.clone(), old.clone());
            let renamed = format!("{} renamed {} to {}", side.name(), show(old), show(new));
            match (others.pairs.get(old), before.of(other), after.of(side)) {
                (Some(also), ..) if also == new => {
                    self.files.insert(new.clone(), Versions { base: before.base, ..after });
                }
                (Some(rival), ..) => {
                    let note = format!("{renamed}, and {} to {}", other.name(), show(rival));
                    self.conflict(new, ConflictKind::RenameRename, Some(note));
                }
                (None, Some(edited), Some(moved)) if edited.mode.same_type(moved.mode) => {
                    self.files.insert(old.clone(), Versions::default());
                    self.carry(new, before.with(side, Some(moved)), side)?;
                }
                (None, Some(_), _) if after.ours == after.theirs => {
                    self.copied_and_changed(new, side);
                }
                (None, Some(_), _) => {
                    let note = format!("{renamed}, and {} changed its type", other.name());
                    self.conflict(new, ConflictKind::Type, Some(note));
                }
                (None, None, _) => {
                    let note = format!("{renamed}, and {} deleted it", other.name());
                    self.conflict(new, ConflictKind::RenameDelete, Some(note));
                }
            }
        }
        Ok(())
    }

    /// Puts the versions of a file that `side` renamed at `new`, where the other side may have
    /// added a file of its own.
    fn carry(&mut self, new: &Path, versions: Versions, side: Side) -> Result<()> {
        let present = self.files.insert(new.clone(), versions).unwrap_or_default();
        if present.of(side.other()).is_none() {
            return Ok(());
        }
        let merged = self.merge_file(new)?;
        self.files.insert(new.clone(), present.with(side, merged));
        if present.ours == present.theirs && merged != present.ours {
            self.conflicts.remove(new);
            self.copied_and_changed(new, side);
        }
        Ok(())
    }

    /// git sees that both sides added the same file, and can drop the change to its original.
    fn copied_and_changed(&mut self, new: &Path, renamer: Side) {
        let (renamer, other) = (renamer.name(), renamer.other().name());
        let note = format!("{renamer} renamed a file that {other} both copied here and changed");
        self.conflict(new, ConflictKind::AmbiguousRename, Some(note));
    }

    fn merge_files(&mut self) -> Result<Edits> {
        let paths: Vec<Path> = self.files.keys().cloned().collect();
        paths.into_iter().map(|path| self.merge_file(&path).map(|entry| (path, entry))).collect()
    }

    fn merge_file(&mut self, path: &Path) -> Result<Option<Entry>> {
        let merged = content::merge(self.objects, self.attributes, path, self.files[path])?;
        if let Some((kind, note)) = merged.conflict {
            self.conflict(path, kind, note);
        }
        Ok(merged.entry)
    }
}
