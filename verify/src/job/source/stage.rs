//! Copies a source to where other machines can read it.

use std::fs;
use std::io;
use std::path::Path;

use git2::{ObjectType, Odb, Oid, Repository};

use super::Source;
use super::store::{self, Store};

impl Source {
    /// Copies the tree into the bare repository `store`, for machines that cannot see this one.
    /// Only what the store lacks is written.
    pub fn staged_in(&self, store: &Path) -> Result<Self, git2::Error> {
        self.staged_with(&[], store).map_err(|error| git2::Error::from_str(&error.to_string()))
    }

    /// Also copies the history of `commits`.
    pub(crate) fn staged_with(&self, commits: &[Oid], store: &Path) -> io::Result<Self> {
        let (from, to) = (Store::open(&self.repository)?, Store::create(store)?);
        let lock = fs::File::create(store.join("staging"))?;
        lock.lock()?;
        stage(&from, self.tree.0, commits, &to)?;
        let [complaint, copy] = [&from, &to].map(|store| store.complaint_file(self.tree.0));
        copy_if_there(&complaint, &copy)?;
        Ok(Self { repository: store.to_owned(), tree: self.tree })
    }
}

/// What `from` lacks is passed over. The job then names it.
fn stage(from: &Store, tree: Oid, commits: &[Oid], to: &Store) -> io::Result<()> {
    let commits = commits.iter().filter(|commit| from.has(**commit));
    let commits: Vec<_> = commits.map(|id| format!("{id}:refs/pinned/{id}")).collect();
    if !commits.is_empty() {
        let mut git = to.git();
        git.args(["fetch", "--quiet", "--force", "--prune", "--update-shallow"]);
        store::run(git.arg(from.folder()).arg("refs/tags/*:refs/tags/*").args(commits))?;
    }
    to.0.odb().and_then(|objects| copy_tree(&from.0, tree, &objects)).map_err(io::Error::other)?;
    for file in from.large_files(tree)?.iter().filter(|file| !to.content_of(file).exists()) {
        copy_if_there(&from.content_of(file), &to.content_of(file))?;
    }
    for submodule in from.submodules(tree)? {
        if let Ok(inner) = Store::open(&from.folder_of(&submodule))
            && let Ok(commit) = inner.0.find_commit(submodule.commit)
        {
            let copy = Store::create(&to.folder_of(&submodule))?;
            stage(&inner, commit.tree_id(), &[commit.id()], &copy)?;
        }
    }
    Ok(())
}

fn copy_if_there(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        let partial = to.with_added_extension("partial");
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, &partial).and_then(|_| fs::rename(partial, to))?;
    }
    Ok(())
}

/// A tree is written after its entries, so one that is present is whole, even after a crash.
fn copy_tree(from: &Repository, tree: Oid, to: &Odb) -> Result<(), git2::Error> {
    if to.exists(tree) {
        return Ok(());
    }
    let objects = from.odb()?;
    let copy = |id| objects.read(id).and_then(|object| to.write(object.kind(), object.data()));
    for entry in &from.find_tree(tree)? {
        match entry.kind() {
            Some(ObjectType::Tree) => copy_tree(from, entry.id(), to)?,
            Some(ObjectType::Blob) if !to.exists(entry.id()) => drop(copy(entry.id())?),
            _ => {}
        }
    }
    copy(tree).map(drop)
}
