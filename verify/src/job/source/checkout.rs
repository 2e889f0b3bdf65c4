//! Makes a fresh work tree, as `git clone --recurse-submodules` would.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use git2::{Oid, Repository, Signature, Time};

use super::Source;
use super::store::{self, Store};
use crate::job::Fault;
use crate::job::disk::{self, At};

/// Fills the empty `folder`. `commits` are the tree's own commit or, failing that, its parents.
/// Returns the object folders that the work tree borrows from.
pub fn check_out(source: &Source, commits: &[Oid], folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let store = Store::open(&source.repository).at(&source.repository)?;
    let complaint = fs::read_to_string(store.complaint_file(source.tree.0)).ok();
    let complaint = complaint.unwrap_or_else(|| "it was never fetched".into());
    let mut checkout = Checkout { top: folder, complaint, borrowed: Vec::new() };
    checkout.fill(&store, source.tree.0, commits, folder)?;
    Ok(checkout.borrowed)
}

struct Checkout<'a> {
    top: &'a Path,
    complaint: String,
    borrowed: Vec<PathBuf>,
}

impl Checkout<'_> {
    fn fill(&mut self, store: &Store, tree: Oid, commits: &[Oid], at: &Path) -> Result<(), Fault> {
        self.borrow(store, at).at(at)?;
        detach(at, tree, commits).map_err(io::Error::other).at(at)?;
        let read_tree = ["-c", "checkout.workers=0", "read-tree", "-u", "--reset", "HEAD"];
        store::run(git(at).args(read_tree)).map_err(|error| match error.kind() {
            _ if disk::is_nearly_full(at) => Fault::DiskFull(at.display().to_string()),
            io::ErrorKind::Other => Fault::Refused(format!("tree {tree} has no checkout: {error}")),
            _ => Fault::Machine(error.to_string()),
        })?;

        let large_files = store.large_files(tree).at(at)?;
        for file in &large_files {
            let mut content = File::open(store.content_of(file))
                .map_err(|_| self.lacking("LFS file", &at.join(&file.path)))?;
            let path = disk::beneath(at, Path::new(&file.path)).at(at)?;
            File::create(&path).and_then(|mut to| io::copy(&mut content, &mut to)).at(&path)?;
        }
        // Without git-lfs as a filter, git would take these for edits.
        for files in large_files.chunks(500) {
            let paths = files.iter().map(|file| &file.path);
            store::run(git(at).args(["update-index", "--assume-unchanged", "--"]).args(paths))
                .at(at)?;
        }

        for submodule in store.submodules(tree).at(at)? {
            let folder = disk::beneath(at, Path::new(&submodule.path)).at(at)?;
            let lacking = || self.lacking("submodule", &folder);
            let inner = Store::open(&store.folder_of(&submodule)).map_err(|_| lacking())?;
            let tree = inner.0.find_commit(submodule.commit).map_err(|_| lacking())?.tree_id();
            self.fill(&inner, tree, &[submodule.commit], &folder)?;
            let key = format!("submodule.{}.url", submodule.name);
            store::run(git(at).args(["config", "--", &key, &submodule.url])).at(at)?;
        }
        Ok(())
    }

    /// Makes a repository that has the store's objects and tags, and none of its configuration.
    fn borrow(&mut self, store: &Store, at: &Path) -> io::Result<()> {
        store::run(git(at).args(["init", "--quiet", "--template="]))?;
        let (own, objects) = (at.join(".git"), store.folder().join("objects").canonicalize()?);
        fs::write(own.join("objects/info/alternates"), format!("{}\n", objects.display()))?;
        // Tests may get a copy, whose files git would take for edited.
        let mut config = File::options().append(true).open(own.join("config"))?;
        config.write_all(b"[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n")?;
        fs::write(own.join("packed-refs"), store.tags()?.concat())?;
        if store.0.is_shallow() {
            fs::copy(store.folder().join("shallow"), own.join("shallow"))?;
        }
        let counts =
            store::run(git(at).args(["-c", "core.quotePath=false", "count-objects", "-v"]))?;
        let folders = counts.lines().filter_map(|line| line.strip_prefix("alternate: "));
        self.borrowed.extend(folders.map(PathBuf::from));
        Ok(())
    }

    fn lacking(&self, kind: &str, path: &Path) -> Fault {
        let path = path.strip_prefix(self.top).unwrap_or(path).display();
        Fault::Refused(format!("the {kind} {path} could not be fetched: {}", self.complaint))
    }
}

/// Points `HEAD` at a commit of `tree`, which is made if there is none.
fn detach(at: &Path, tree: Oid, commits: &[Oid]) -> Result<(), git2::Error> {
    let repository = Repository::open(at)?;
    let commits: Vec<_> =
        commits.iter().filter_map(|id| repository.find_commit(*id).ok()).collect();
    let head = match commits.iter().find(|commit| commit.tree_id() == tree) {
        Some(commit) => commit.id(),
        None => {
            let newest = commits.iter().map(|commit| commit.time().seconds()).max();
            let time = Time::new(newest.unwrap_or_default(), 0);
            let author = Signature::new("Stablehand", "stablehand@localhost", &time)?;
            let (tree, parents) = (repository.find_tree(tree)?, Vec::from_iter(&commits));
            repository.commit(None, &author, &author, "The tree under test", &tree, &parents)?
        }
    };
    repository.set_head_detached(head)
}

/// The operator's own settings, such as `core.autocrlf`, must not shape a checkout.
fn git(at: &Path) -> Command {
    let mut command = store::git(at);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command
}
