//! A git repository that sources come from, and where it keeps what its trees refer to.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use git2::{ObjectType, Oid, Repository};

use crate::digest::digest;
use crate::tool;

/// For one git command. The first fetch of a large repository is the longest.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Store(pub Repository);

/// A submodule that `git clone --recurse-submodules` would check out.
pub struct Submodule {
    pub name: String,
    pub path: String,
    /// As `.gitmodules` has it, so perhaps relative.
    pub url: String,
    pub commit: Oid,
}

/// A file whose content is in LFS.
pub struct LargeFile {
    pub path: String,
    pub sha256: String,
}

impl Store {
    pub fn open(path: &Path) -> io::Result<Self> {
        Repository::open(path).map(Self).map_err(io::Error::other)
    }

    pub fn create(path: &Path) -> io::Result<Self> {
        Self::open(path)
            .or_else(|_| Repository::init_bare(path).map(Self).map_err(io::Error::other))
    }

    /// The folder that all of the repository's work trees share.
    pub fn folder(&self) -> &Path {
        self.0.commondir()
    }

    pub fn git(&self) -> Command {
        let mut command = git(self.folder());
        command.arg("--git-dir=.");
        command
    }

    pub fn has(&self, object: Oid) -> bool {
        self.0.odb().is_ok_and(|objects| objects.exists(object))
    }

    /// The lines of a `packed-refs` file.
    pub fn tags(&self) -> io::Result<Vec<String>> {
        let tags = self.0.references_glob("refs/tags/*").map_err(io::Error::other)?.flatten();
        let mut tags: Vec<_> = tags
            .filter_map(|tag| Some(format!("{} {}\n", tag.target()?, tag.name().ok()?)))
            .collect();
        tags.sort();
        Ok(tags)
    }

    /// The submodules of `treeish`, without theirs.
    pub fn submodules(&self, treeish: Oid) -> io::Result<Vec<Submodule>> {
        let mut settings = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (key, value) in self.settings(treeish, ".gitmodules")? {
            let key = key.strip_prefix("submodule.").and_then(|key| key.rsplit_once('.'));
            if let Some((name, key)) = key {
                settings.entry(name.to_owned()).or_default().insert(key.to_owned(), value);
            }
        }
        let tree = self.tree(treeish)?;
        let submodules = settings.into_iter().filter_map(|(name, mut settings)| {
            let (path, url) = (settings.remove("path")?, settings.remove("url")?);
            let entry = tree.get_path(Path::new(&path)).ok()?;
            let is_wanted = settings.get("update").is_none_or(|update| update != "none");
            let is_linked = entry.kind() == Some(ObjectType::Commit);
            (is_wanted && is_linked).then(|| Submodule { name, path, url, commit: entry.id() })
        });
        Ok(submodules.collect())
    }

    pub fn folder_of(&self, submodule: &Submodule) -> PathBuf {
        self.folder().join("stablehand/modules").join(digest(&submodule.url))
    }

    pub fn large_files(&self, treeish: Oid) -> io::Result<Vec<LargeFile>> {
        if self.search(treeish, "filter=lfs", "*.gitattributes")?.is_empty() {
            return Ok(Vec::new());
        }
        let tree = self.tree(treeish)?;
        let pointers = self.search(treeish, "^oid sha256:[0-9a-f]{64}$", "*")?.into_iter();
        let files = pointers.filter_map(|(path, line)| {
            let blob = self.0.find_blob(tree.get_path(Path::new(&path)).ok()?.id()).ok()?;
            let is_pointer = blob.size() < 1024 && blob.content().starts_with(b"version https://");
            let sha256 = line.strip_prefix("oid sha256:")?.to_owned();
            is_pointer.then_some(LargeFile { path, sha256 })
        });
        Ok(files.collect())
    }

    /// Where git-lfs keeps the file's content.
    pub fn content_of(&self, file: &LargeFile) -> PathBuf {
        let id = &file.sha256;
        self.folder().join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id)
    }

    /// Holds why the last fetch for `treeish` failed, for the job that then lacks something.
    pub fn complaint_file(&self, treeish: Oid) -> PathBuf {
        self.folder().join("stablehand/unfetched").join(treeish.to_string())
    }

    /// The keys and values of a file at the top of `treeish`, in git's configuration format.
    pub fn settings(&self, treeish: Oid, file: &str) -> io::Result<Vec<(String, String)>> {
        let Some(blob) = self.tree(treeish)?.get_name(file).map(|entry| entry.id()) else {
            return Ok(Vec::new());
        };
        let list = run(self.git().args(["config", "-z", "--list", &format!("--blob={blob}")]))?;
        let pairs = list.split('\0').filter_map(|pair| pair.split_once('\n'));
        Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    fn tree(&self, treeish: Oid) -> io::Result<git2::Tree<'_>> {
        let object = self.0.find_object(treeish, None);
        object.and_then(|object| object.peel_to_tree()).map_err(io::Error::other)
    }

    /// The path and text of each line that matches.
    fn search(
        &self,
        treeish: Oid,
        pattern: &str,
        files: &str,
    ) -> io::Result<Vec<(String, String)>> {
        let (mut grep, treeish) = (self.git(), treeish.to_string());
        grep.args(["grep", "-zIE", "--no-color", "--no-line-number", "--no-column"]);
        let found = tool::output(grep.args([pattern, &treeish, "--", files]), TIME_LIMIT)?;
        if !matches!(found.status.code(), Some(0 | 1)) {
            return Err(io::Error::other(String::from_utf8_lossy(&found.stderr).into_owned()));
        }
        let lines = String::from_utf8_lossy(&found.stdout);
        let lines = lines.lines().filter_map(|line| line.split_once(':')?.1.split_once('\0'));
        Ok(lines.map(|(path, line)| (path.to_owned(), line.to_owned())).collect())
    }
}

/// git, started in `folder`, deaf to a repository that our own environment may name.
pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(variable);
    }
    command.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0");
    command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    command
}

pub fn run(git: &mut Command) -> io::Result<String> {
    tool::answer(git, TIME_LIMIT)
}
