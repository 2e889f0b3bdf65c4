//! Finds commits that make the same change, without diffing every file of every commit: only a
//! commit that touches exactly the same paths is compared by content.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::evidence::Evidence;
use crate::git::Result;
use crate::git::diff::{self, FileChange, TreePair};
use crate::git::objects::Objects;
use crate::git::patch::{self, WITH_CONTEXT, WITHOUT_CONTEXT};
use crate::git::tree::{self, Path};

/// Changes to look for, each under a commit's id.
pub struct PatchIndex<'a> {
    objects: &'a Objects<'a>,
    /// Every file that they change, and the directories around it.
    touched: HashSet<Path>,
    by_paths: HashMap<Vec<Path>, Vec<Indexed>>,
}

struct Indexed {
    commit: Oid,
    changes: Vec<FileChange>,
    lines_id: Option<Oid>,
}

fn paths(changes: &[FileChange]) -> Vec<Path> {
    changes.iter().map(|change| change.path.clone()).collect()
}

impl<'a> PatchIndex<'a> {
    pub fn new(objects: &'a Objects<'a>) -> Self {
        Self { objects, touched: HashSet::new(), by_paths: HashMap::new() }
    }

    pub fn insert(&mut self, commit: Oid, trees: TreePair) -> Result<()> {
        let changes = diff::changes(self.objects, trees)?;
        for change in &changes {
            self.touched.insert(change.path.clone());
            self.touched.extend(tree::ancestors(&change.path).map(Vec::from));
        }
        // All empty commits are alike, which says nothing.
        if !changes.is_empty() {
            let alike = self.by_paths.entry(paths(&changes)).or_default();
            alike.push(Indexed { commit, changes, lines_id: None });
        }
        Ok(())
    }

    /// The indexed commits that make the same change as `trees`.
    pub fn of(&mut self, trees: TreePair) -> Result<Vec<(Oid, Evidence)>> {
        let objects = self.objects;
        let changes = diff::changes_within(objects, trees, &|path| self.touched.contains(path))?;
        let changes = changes.unwrap_or_default();
        let Some(alike) = self.by_paths.get_mut(&paths(&changes)) else { return Ok(Vec::new()) };
        let lines_id = Some(patch::id(objects, &changes, WITHOUT_CONTEXT)?);
        let mut same_patch = Vec::new();
        for wanted in alike {
            if wanted.lines_id.is_none() {
                wanted.lines_id = Some(patch::id(objects, &wanted.changes, WITHOUT_CONTEXT)?);
            }
            if wanted.lines_id == lines_id {
                let full_id = |changes| patch::id(objects, changes, WITH_CONTEXT);
                let same = full_id(&wanted.changes)? == full_id(&changes)?;
                same_patch.push((
                    wanted.commit,
                    if same { Evidence::PatchId } else { Evidence::SameLines },
                ));
            }
        }
        Ok(same_patch)
    }
}
