//! Finds commits that make the same change, without diffing every file of every commit: only a
//! commit that touches exactly the same paths is compared by content.

use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::Evidence;
use crate::git::Result;
use crate::git::objects::Objects;
use crate::git::patch::{self, WITH_CONTEXT, WITHOUT_CONTEXT};
use crate::git::tree::{self, Change, Path, Span};

/// Changes to look for, each under a commit's id.
pub struct Twins<'a> {
    objects: &'a Objects<'a>,
    /// Every file that they change, and the folders around it.
    touched: HashSet<Path>,
    by_paths: HashMap<Vec<Path>, Vec<Wanted>>,
}

struct Wanted {
    commit: Oid,
    changes: Vec<Change>,
    lines_id: Option<Oid>,
}

fn paths(changes: &[Change]) -> Vec<Path> {
    changes.iter().map(|change| change.path.clone()).collect()
}

impl<'a> Twins<'a> {
    pub fn new(objects: &'a Objects<'a>) -> Self {
        Self { objects, touched: HashSet::new(), by_paths: HashMap::new() }
    }

    pub fn want(&mut self, commit: Oid, span: Span) -> Result<()> {
        let changes = tree::changes(self.objects, span)?;
        for change in &changes {
            self.touched.insert(change.path.clone());
            self.touched.extend(tree::ancestors(&change.path).map(Vec::from));
        }
        // All empty commits are alike, which says nothing.
        if !changes.is_empty() {
            let alike = self.by_paths.entry(paths(&changes)).or_default();
            alike.push(Wanted { commit, changes, lines_id: None });
        }
        Ok(())
    }

    /// The wanted commits whose change is `span`'s.
    pub fn of(&mut self, span: Span) -> Result<Vec<(Oid, Evidence)>> {
        let objects = self.objects;
        let changes = tree::changes_within(objects, span, &|path| self.touched.contains(path))?;
        let changes = changes.unwrap_or_default();
        let Some(alike) = self.by_paths.get_mut(&paths(&changes)) else { return Ok(Vec::new()) };
        let lines_id = Some(patch::id(objects, &changes, WITHOUT_CONTEXT)?);
        let mut twins = Vec::new();
        for wanted in alike {
            if wanted.lines_id.is_none() {
                wanted.lines_id = Some(patch::id(objects, &wanted.changes, WITHOUT_CONTEXT)?);
            }
            if wanted.lines_id == lines_id {
                let full_id = |changes| patch::id(objects, changes, WITH_CONTEXT);
                let same = full_id(&wanted.changes)? == full_id(&changes)?;
                twins.push((
                    wanted.commit,
                    if same { Evidence::PatchId } else { Evidence::SameLines },
                ));
            }
        }
        Ok(twins)
    }
}
