//! Making commits.

use git2::build::TreeUpdateBuilder;
use git2::{Error, FileMode, Index, Oid};

use super::{Git, Identity, oid};

type File = (Vec<u8>, FileMode);

/// A commit that a person is about to make.
#[derive(Clone, Debug)]
pub struct Commit {
    message: String,
    changes: Vec<(String, Option<File>)>,
    author: Option<String>,
    signed: bool,
}

impl Commit {
    pub fn new(message: &str) -> Self {
        let message = format!("{}\n", message.trim_end());
        Self { message, changes: Vec::new(), author: None, signed: false }
    }

    pub fn write(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.change(path, Some((content.as_ref().to_vec(), FileMode::Blob)))
    }

    pub fn write_all(self, files: &[(&str, &str)]) -> Self {
        files.iter().fold(self, |commit, (path, content)| commit.write(path, content))
    }

    pub fn write_executable(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.change(path, Some((content.as_ref().to_vec(), FileMode::BlobExecutable)))
    }

    pub fn remove(self, path: &str) -> Self {
        self.change(path, None)
    }

    /// Names someone else as the author, which git lets anybody do.
    pub fn authored_by(self, login: &str) -> Self {
        Self { author: Some(login.to_owned()), ..self }
    }

    /// Adds a signature header, which holds no real signature.
    pub fn signed(self) -> Self {
        Self { signed: true, ..self }
    }

    fn change(mut self, path: &str, to: Option<File>) -> Self {
        self.changes.push((path.to_owned(), to));
        self
    }
}

const SIGNATURE: &str = "-----BEGIN PGP SIGNATURE-----\n\nZmFrZQ==\n-----END PGP SIGNATURE-----";

impl Git {
    /// Stores `commit`'s changes to `tree`, or to nothing.
    pub fn write(
        &self,
        commit: &Commit,
        tree: Option<&str>,
        parents: &[&str],
        committer: &Identity,
    ) -> Result<String, Error> {
        let author = commit.author.as_ref().map(|login| Identity::of(login, committer.at));
        let author = author.as_ref().unwrap_or(committer);
        self.write_as(author, commit, tree, parents, committer)
    }

    pub fn write_as(
        &self,
        author: &Identity,
        commit: &Commit,
        tree: Option<&str>,
        parents: &[&str],
        committer: &Identity,
    ) -> Result<String, Error> {
        let tree = self.0.find_tree(self.changed_tree(tree, commit)?)?;
        let parents: Vec<_> = parents.iter().map(|id| self.commit(id)).collect();
        let parents: Vec<_> = parents.iter().collect();
        let (author, committer) = (author.signature()?, committer.signature()?);
        let message = &commit.message;
        let id = if commit.signed {
            let raw = self.0.commit_create_buffer(&author, &committer, message, &tree, &parents)?;
            self.0.commit_signed(raw.as_str()?, SIGNATURE, None)?
        } else {
            self.0.commit(None, &author, &committer, message, &tree, &parents)?
        };
        Ok(id.to_string())
    }

    fn changed_tree(&self, tree: Option<&str>, commit: &Commit) -> Result<Oid, Error> {
        let tree = match tree {
            Some(tree) => oid(tree),
            None => self.0.treebuilder(None)?.write()?,
        };
        if commit.changes.is_empty() {
            return Ok(tree);
        }
        let mut update = TreeUpdateBuilder::new();
        for (path, change) in &commit.changes {
            match change {
                Some((content, mode)) => update.upsert(path, self.0.blob(content)?, *mode),
                None => update.remove(path),
            };
        }
        update.create_updated(&self.0, &self.0.find_tree(tree)?)
    }

    /// The tree of the merge of two commits, unless they conflict.
    pub fn merged_tree(&self, ours: &str, theirs: &str) -> Result<Option<String>, Error> {
        self.clean_tree(self.0.merge_commits(&self.commit(ours), &self.commit(theirs), None)?)
    }

    /// The tree of `commit` picked onto another, unless they conflict.
    pub fn picked_tree(&self, commit: &str, onto: &str) -> Result<Option<String>, Error> {
        let commit = self.commit(commit);
        let mainline = u32::from(commit.parent_count() > 1);
        self.clean_tree(self.0.cherrypick_commit(&commit, &self.commit(onto), mainline, None)?)
    }

    /// The tree of `onto` with `commit` undone, unless they conflict.
    pub fn reverted_tree(&self, commit: &str, onto: &str) -> Result<Option<String>, Error> {
        let commit = self.commit(commit);
        let mainline = u32::from(commit.parent_count() > 1);
        self.clean_tree(self.0.revert_commit(&commit, &self.commit(onto), mainline, None)?)
    }

    fn clean_tree(&self, mut index: Index) -> Result<Option<String>, Error> {
        if index.has_conflicts() {
            return Ok(None);
        }
        Ok(Some(index.write_tree_to(&self.0)?.to_string()))
    }

    pub fn write_tag(&self, name: &str, commit: &str, tagger: &Identity) -> Result<String, Error> {
        let commit = self.commit(commit).into_object();
        let message = format!("{name}\n");
        Ok(self.0.tag_annotation_create(name, &commit, &tagger.signature()?, &message)?.to_string())
    }
}
