//! Looks paths up as a command in the sandbox would, from outside it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::job::Host;
use crate::job::sandbox::{self, Access, ROOT, Route, Trace, Use};

/// Of files that no longer change.
pub struct View {
    work: PathBuf,
    /// The build folder, as commands see it.
    build: PathBuf,
    visible: Vec<PathBuf>,
    /// Most of what a test touches, every other does too, and their device is held meanwhile.
    resolved: RefCell<HashMap<PathBuf, Rc<Resolved>>>,
}

pub struct Resolved {
    pub route: Route,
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

    pub fn resolve(&self, seen: &Path) -> Rc<Resolved> {
        let follow = || {
            let route = Route::of(seen, |path| fs::read_link(self.on_host(path)?).ok());
            let metadata = self.on_host(&route.path).and_then(|at| fs::symlink_metadata(at).ok());
            Rc::new(Resolved { route, metadata })
        };
        self.resolved.borrow_mut().entry(seen.into()).or_insert_with(follow).clone()
    }

    /// What a test did that goes differently on an overlay than on a disk, if anything.
    pub fn overlay_hazard(&self, trace: &Trace) -> Option<&'static str> {
        trace.accesses.iter().find_map(|access| {
            let Access::Path(kind @ (Use::Move | Use::Change), path) = access else { return None };
            let found = self.resolve(path);
            let is_built = path.starts_with(ROOT) && found.route.links.is_empty();
            let built = found.metadata.as_ref().filter(|_| is_built)?;
            match (kind, built.is_dir()) {
                (Use::Move, true) => Some("a test renames a folder of the source or the build"),
                (_, false) if built.nlink() > 1 => Some("a test changes a file with several names"),
                _ => None,
            }
        })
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
