//! The object database, with new objects held in memory so that a trial leaves nothing behind.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Once;

use git2::{ObjectType, Odb, Oid, Repository};

use super::tree::{Entry, Tree, components};
use super::{Error, Result};

/// Enough for the directories that neighbouring commits share, which is what a walk reads again.
const CACHED_TREES: usize = 4096;

pub struct Objects<'r> {
    pub repo: &'r Repository,
    odb: Odb<'r>,
    unsaved: RefCell<HashMap<Oid, (ObjectType, Vec<u8>)>>,
    trees: RefCell<HashMap<Oid, Rc<Tree>>>,
}

impl<'r> Objects<'r> {
    pub fn new(repo: &'r Repository) -> Result<Self> {
        // Like git, trust what was checked when it was fetched. Hashing again doubles a read.
        static TRUST: Once = Once::new();
        TRUST.call_once(|| git2::opts::strict_hash_verification(false));
        Ok(Self { repo, odb: repo.odb()?, unsaved: RefCell::default(), trees: RefCell::default() })
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        match self.unsaved.borrow().get(&id) {
            Some((_, data)) => Ok(data.clone()),
            None => Ok(self.odb.read(id).map_err(Error::reading(id))?.data().to_vec()),
        }
    }

    pub fn size(&self, id: Oid) -> Result<usize> {
        match self.unsaved.borrow().get(&id) {
            Some((_, data)) => Ok(data.len()),
            None => Ok(self.odb.read_header(id).map_err(Error::reading(id))?.0),
        }
    }

    /// The tree `id`. A directory that does not exist reads as an empty one.
    pub fn tree(&self, id: Option<Oid>) -> Result<Rc<Tree>> {
        let Some(id) = id else { return Ok(Rc::default()) };
        let mut trees = self.trees.borrow_mut();
        if let Some(tree) = trees.get(&id) {
            return Ok(Rc::clone(tree));
        }
        if trees.len() >= CACHED_TREES {
            trees.clear();
        }
        let tree = Rc::new(Tree::parse(self.read(id)?).ok_or(Error::MalformedTree(id))?);
        trees.insert(id, Rc::clone(&tree));
        Ok(tree)
    }

    pub fn find(&self, root: Oid, path: &[u8]) -> Result<Option<Entry>> {
        let mut entry = Entry::directory(root);
        for name in components(path) {
            let Some(inner) = self.tree(Some(entry.id))?.get(name) else { return Ok(None) };
            entry = inner;
        }
        Ok(Some(entry))
    }

    pub fn add(&self, kind: ObjectType, data: Vec<u8>) -> Result<Oid> {
        let id = Oid::hash_object(kind, &data)?;
        self.unsaved.borrow_mut().insert(id, (kind, data));
        Ok(id)
    }

    /// Writes `id` and the new objects under it to the repository. Children go first, so that a
    /// crash leaves no tree with holes.
    pub fn save(&self, id: Oid) -> Result<()> {
        let Some((kind, data)) = self.unsaved.borrow_mut().remove(&id) else { return Ok(()) };
        if kind == ObjectType::Tree {
            let tree = Tree::parse(data.clone()).ok_or(Error::MalformedTree(id))?;
            tree.entries().try_for_each(|(_, entry)| self.save(entry.id))?;
        }
        self.odb.write(kind, &data)?;
        Ok(())
    }
}
