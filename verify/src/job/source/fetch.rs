//! Fetches the submodules and LFS content that a tree refers to.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use git2::Oid;
use url::Url;

use super::Source;
use super::store::{self, Store, Submodule};

/// Deeper than any real project, so a submodule that contains itself comes to an end.
const MOST_LEVELS: usize = 10;

/// Where a repository comes from, and where else its trees may send us.
#[derive(Clone, Default)]
pub struct Origin {
    /// The repository's address or path.
    pub url: String,
    /// An HTTP header with the credential. Only the repository's own host is sent it.
    pub header: Option<String>,
    /// Further hosts to fetch from.
    pub hosts: Vec<String>,
}

impl Source {
    /// Whether the tree has submodules or LFS content.
    pub fn refers_elsewhere(&self) -> bool {
        Store::open(&self.repository).is_ok_and(|store| {
            !store.submodules(self.tree.0).is_ok_and(|found| found.is_empty())
                || !store.large_files(self.tree.0).is_ok_and(|found| found.is_empty())
        })
    }

    /// Fetches what a clone would have beside the tree. What cannot be had is noted, and a build
    /// of the tree then ends with its name and the reason.
    pub fn fetch_from(&self, origin: &Origin) -> io::Result<()> {
        let store = Store::open(&self.repository)?;
        let own = address(&origin.url, store.0.workdir().unwrap_or(store.folder()))?;
        let fetcher = Fetcher { origin, own: &own };
        let file = store.complaint_file(self.tree.0);
        let Err(error) = fetcher.complete(&store, self.tree.0, &own, store.0.path(), 0) else {
            return crate::job::disk::remove(&file);
        };
        fs::create_dir_all(file.parent().unwrap_or(&file))?;
        fs::write(file, error.to_string())
    }
}

struct Fetcher<'a> {
    origin: &'a Origin,
    own: &'a Url,
}

impl Fetcher<'_> {
    /// `clone` is the git folder of a person's own copy of this repository, if they have one.
    /// The order is a checkout's, so the first thing that a job lacks is what failed here.
    fn complete(
        &self,
        store: &Store,
        treeish: Oid,
        url: &Url,
        clone: &Path,
        level: usize,
    ) -> io::Result<()> {
        if level > MOST_LEVELS {
            return Err(io::Error::other(format!("submodules go more than {MOST_LEVELS} deep")));
        }
        self.large_files(store, treeish, url)?;
        for submodule in store.submodules(treeish)? {
            let url = self.resolve(&submodule.url, url)?;
            let clone = clone.join("modules").join(&submodule.name);
            let inner = self.submodule(&store.folder_of(&submodule), &submodule, &url, &clone)?;
            self.complete(&inner, submodule.commit, &url, &clone, level + 1)?;
        }
        Ok(())
    }

    fn submodule(
        &self,
        folder: &Path,
        Submodule { commit, name, .. }: &Submodule,
        url: &Url,
        clone: &Path,
    ) -> io::Result<Store> {
        let store = Store::create(folder)?;
        let lock = fs::File::create(folder.join("fetching"))?;
        lock.lock()?;
        let fetch = |mut git: Command, from: &str, references: &[&str]| {
            git.args(["fetch", "--quiet", "--force", "--update-shallow", "--", from]);
            store::run(git.args(references))
        };
        let tags = "refs/tags/*:refs/tags/*";
        if !store.has(*commit) && !name.contains("..") && clone.join("objects").is_dir() {
            // Only what has been pushed, since a fresh clone could get no more.
            let pushed = "refs/remotes/*:refs/remotes/*";
            let _ = fetch(store.git(), &clone.to_string_lossy(), &[pushed, tags]);
        }
        if !store.has(*commit) {
            fetch(self.git(&store, url)?, &shown(url), &["refs/heads/*:refs/heads/*", tags])?;
        }
        if !store.has(*commit) {
            let pinned = format!("{commit}:refs/pinned/{commit}");
            fetch(self.git(&store, url)?, &shown(url), &[&pinned])?;
        }
        Ok(store)
    }

    fn large_files(&self, store: &Store, treeish: Oid, url: &Url) -> io::Result<()> {
        if store.large_files(treeish)?.iter().all(|file| store.content_of(file).is_file()) {
            return Ok(());
        }
        let named = store.settings(treeish, ".lfsconfig")?.into_iter().find(|it| it.0 == "lfs.url");
        let server = match (named, url.as_str().trim_end_matches('/')) {
            (Some((_, named)), _) => self.resolve(&named, url)?.to_string(),
            (None, url) if !url.starts_with("http") => url.to_owned(),
            (None, url) => format!("{}.git/info/lfs", url.trim_end_matches(".git")),
        };
        let mut git = self.git(store, &Url::parse(&server).map_err(io::Error::other)?)?;
        git.args(["-c", &format!("lfs.url={server}"), "lfs", "fetch", "--include=", "--exclude="]);
        store::run(git.args([&server, &treeish.to_string()])).map(drop)
    }

    /// An address from the tree, which may be relative to that of its repository.
    fn resolve(&self, written: &str, base: &Url) -> io::Result<Url> {
        if written.starts_with("./") || written.starts_with("../") {
            let base = Url::parse(&format!("{}/", base.as_str().trim_end_matches('/')));
            return base.and_then(|base| base.join(written)).map_err(io::Error::other);
        }
        let url = address(written, Path::new("/"))?;
        // The credential is for the way that we reach the repository itself.
        if url.host().is_some()
            && url.host() == self.own.host()
            && !url.scheme().starts_with("http")
        {
            return self.own.join(url.path()).map_err(io::Error::other);
        }
        Ok(url)
    }

    /// git, set to reach `url` if that is allowed.
    fn git(&self, store: &Store, url: &Url) -> io::Result<Command> {
        let is_own = match url.scheme() {
            "file" => self.own.scheme() == "file",
            _ => url.host() == self.own.host() && (url.port() == self.own.port()),
        };
        let host = url.host_str().unwrap_or_default();
        if !is_own && !self.origin.hosts.iter().any(|it| it.eq_ignore_ascii_case(host)) {
            return Err(io::Error::other(match host {
                "" => format!("{} is a path; give it an address in .gitmodules", shown(url)),
                _ => format!("{url} is on another host; add {host:?} to `fleet.source_hosts`"),
            }));
        }
        let mut git = store.git();
        git.env(
            "GIT_ALLOW_PROTOCOL",
            if is_own { "file:http:https:ssh" } else { "http:https:ssh:git" },
        );
        if let Some(header) =
            self.origin.header.as_ref().filter(|_| url.origin() == self.own.origin())
        {
            let key = format!("http.{}/.extraHeader", self.own.origin().ascii_serialization());
            git.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", key);
            git.env("GIT_CONFIG_VALUE_0", header);
        }
        Ok(git)
    }
}

/// Reads a URL, git's `user@host:path`, or a path from `folder`.
fn address(written: &str, folder: &Path) -> io::Result<Url> {
    let url = match written.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => Url::parse(written).ok(),
        Some((host, path)) if !host.contains('/') => {
            Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()
        }
        _ => Url::from_file_path(folder.join(written).components().collect::<PathBuf>()).ok(),
    };
    url.ok_or_else(|| io::Error::other(format!("{written:?} is not the address of a repository")))
}

fn shown(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ => url.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_credential_goes_to_the_repositorys_own_host_alone() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(folder.path()).unwrap();
        let own = Url::parse("https://hub.test/acme/app.git").unwrap();
        let (header, hosts) = (Some("secret".into()), vec!["Listed.test".into()]);
        let fetcher =
            Fetcher { origin: &Origin { url: own.to_string(), header, hosts }, own: &own };
        for (written, expected) in [
            ("../lib.git", Some(("https://hub.test/acme/lib.git", true))),
            ("git@hub.test:other/lib", Some(("https://hub.test/other/lib", true))),
            ("http://hub.test/lib", Some(("http://hub.test/lib", false))),
            ("https://listed.test/lib", Some(("https://listed.test/lib", false))),
            ("https://hub.test:8443/lib", None),
            ("https://hub.test@other.test/lib", None),
            ("/srv/private.git", None),
        ] {
            let url = fetcher.resolve(written, &own).unwrap();
            let has_secret =
                |git: Command| git.get_envs().any(|it| it.1 == Some("secret".as_ref()));
            let found = fetcher.git(&store, &url).ok().map(|git| (url.as_str(), has_secret(git)));
            assert_eq!(found, expected, "{written}");
        }
    }
}
