//! Looks paths up as a command in the sandbox would, from outside it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::path::{Component, Path, PathBuf};

use crate::job::Host;
use crate::job::sandbox::{self, ROOT};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Of files that no longer change.
pub struct View {
    work: PathBuf,
    /// The build folder, as commands see it.
    build: PathBuf,
    visible: Vec<PathBuf>,
    /// Most of what a test touches, every other does too, and their device is held meanwhile.
    resolved: RefCell<HashMap<PathBuf, Resolved>>,
}

#[derive(Clone)]
pub struct Resolved {
    /// Each link on the way, with its text.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Free of links and `..`.
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub metadata: Option<Metadata>,
}

impl View {
    /// `build` is relative to `work`. Nothing of an image needs looking at: its digest is in every key.
    pub fn new(work: &Path, build: &Path, host: &Host, has_image: bool) -> Self {
        let visible = if has_image { host.read_only.clone() } else { sandbox::visible(host) };
        let (work, build) = (work.to_owned(), Path::new(ROOT).join(build));
        Self { work, build, visible, resolved: RefCell::default() }
    }

    /// Sees the source and the build alone.
    pub fn of_work(work: &Path) -> Self {
        Self::new(work, Path::new("build"), &Host::default(), true)
    }

    /// A path of the snapshot as the suite's `inputs` would name it.
    pub fn declared_name(&self, seen: &Path) -> Option<PathBuf> {
        let source = Path::new(ROOT).join("src");
        let name = match seen.strip_prefix(&self.build) {
            Ok(inner) if self.build != source => Path::new("$BUILD").join(inner),
            _ => seen.strip_prefix(source).ok()?.to_owned(),
        };
        Some(name.components().collect())
    }

    pub fn work(&self) -> &Path {
        &self.work
    }

    /// Where a path without links is on this machine. `None` for what the sandbox hides, so a
    /// link in a build never leads us to a file that its own tests could not read.
    pub fn on_host(&self, seen: &Path) -> Option<PathBuf> {
        match seen.strip_prefix(ROOT) {
            Ok(inner) => Some(self.work.join(inner)),
            Err(_) => {
                self.visible.iter().any(|folder| seen.starts_with(folder)).then(|| seen.into())
            }
        }
    }

    pub fn resolve(&self, seen: &Path) -> Resolved {
        self.resolved.borrow_mut().entry(seen.into()).or_insert_with(|| self.follow(seen)).clone()
    }

    fn follow(&self, seen: &Path) -> Resolved {
        let (mut links, mut path, mut rest) = (Vec::new(), PathBuf::from("/"), seen.to_owned());
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { break };
            let mut next = components.as_path().to_owned();
            match component {
                Component::RootDir => path = "/".into(),
                Component::ParentDir => drop(path.pop()),
                Component::Normal(name) => {
                    path.push(name);
                    if let Some(text) = self.on_host(&path).and_then(|at| fs::read_link(at).ok()) {
                        next = text.join(next);
                        links.push((path.clone(), text));
                        if links.len() > MOST_LINKS {
                            return Resolved { links, path, metadata: None };
                        }
                        path.pop();
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
            rest = next;
        }
        let metadata = self.on_host(&path).and_then(|at| fs::symlink_metadata(at).ok());
        Resolved { links, path, metadata }
    }
}

impl Resolved {
    pub fn is_file(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_file)
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_dir)
    }
}
