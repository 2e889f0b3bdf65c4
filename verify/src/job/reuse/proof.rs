//! Checks what a test touched against what its key covers.
//!
//! Hiding the other files would not do: a test that runs every case in a folder passes on an empty
//! one, and a failure caused by the hiding could not be told from a race.

use std::path::{Path, PathBuf};

use globset::GlobSet;

use super::view::{Resolved, View};
use super::{Covered, Inputs, LOADER_FOLDERS, Stamp, is_library_name};
use crate::job::sandbox::{self, Access, ROOT, Route, Trace, Use};
use crate::suite::Pattern;

impl Inputs {
    /// The first reason why a pass with this trace says nothing about another build with the
    /// same key.
    pub fn first_gap(&self, view: &View, trace: &Trace) -> Option<String> {
        if trace.was_disturbed {
            return Some("its signals keep it from being watched".into());
        }
        let differs = |&(path, stamp): &(&PathBuf, &Stamp)| {
            !std::fs::metadata(path).is_ok_and(|here| Stamp::of(&here) == *stamp)
        };
        if let Some((path, _)) = self.covered.system.iter().find(differs) {
            return Some(format!("{} is not the same as on the build's machine", path.display()));
        }
        let declared = Pattern::paths(&self.covered.declared).unwrap_or_else(|_| GlobSet::empty());
        let mut proof = Proof { view, covered: &self.covered, declared, made: Vec::new() };
        trace.accesses.iter().find_map(|access| match access {
            Access::Unseen(reason) => Some((*reason).to_owned()),
            Access::Socket { .. } => None,
            Access::Path(kind, path) => proof.gap(*kind, &view.resolve(path)),
        })
    }
}

struct Proof<'a> {
    view: &'a View,
    covered: &'a Covered,
    declared: GlobSet,
    /// What the test has made itself so far.
    made: Vec<PathBuf>,
}

impl Proof<'_> {
    fn gap(&mut self, kind: Use, found: &Resolved) -> Option<String> {
        let Route { links, path, .. } = &found.route;
        let is_foreign =
            |link: &&PathBuf| link.starts_with(ROOT) && !self.covered.files.contains(*link);
        if let Some(link) = links.iter().map(|(link, _)| link).find(is_foreign) {
            return Some(self.shown(link));
        }
        if !path.starts_with(ROOT) {
            return self.outside_gap(kind, found);
        }
        if kind == Use::Create && found.metadata.is_none() {
            self.made.push(path.clone());
            return None;
        }
        (!self.covers(kind, found)).then(|| self.shown(path))
    }

    /// The system's files are taken on the word of its list of packages. That cannot speak for a
    /// compiler's headers, nor for the folders that the operator adds.
    fn outside_gap(&self, kind: Use, found: &Resolved) -> Option<String> {
        let path = &found.route.path;
        if kind != Use::Open || !found.is_file() || self.covered.system.contains_key(path) {
            None
        } else if path.iter().any(|part| part == "include") {
            Some(format!("it compiles as it runs, reading {}", path.display()))
        } else {
            (!sandbox::is_of_the_system(path)).then(|| path.display().to_string())
        }
    }

    fn shown(&self, path: &Path) -> String {
        let name = self.view.declared_name(path).filter(|name| !name.as_os_str().is_empty());
        name.as_deref().unwrap_or(path).display().to_string()
    }

    fn covers(&self, kind: Use, found: &Resolved) -> bool {
        let Covered { files, programs, folders, searched, .. } = self.covered;
        let path = &found.route.path;
        if self.view.declared_name(path).is_some_and(|name| self.declared.is_match(name)) {
            return true;
        }
        if found.is_folder() {
            let mut known = files.iter().chain(folders).chain(searched);
            // The footprint holds on to a folder that was only on the way.
            return kind == Use::Leave || !kind.lists() && known.any(|it| it.starts_with(path));
        }
        if found.is_file() {
            return files.contains(path)
                && (matches!(kind, Use::Look | Use::Remove) || !programs.contains(path));
        }
        self.made.iter().any(|made| path.starts_with(made))
            || searched.iter().filter_map(|folder| path.strip_prefix(folder).ok()).any(is_loaders)
    }
}

/// Whether the loader would look for this below a folder that it searches.
fn is_loaders(inner: &Path) -> bool {
    inner.iter().next().is_none_or(|first| {
        let first = first.to_string_lossy();
        is_library_name(&first) && inner.iter().count() == 1 || LOADER_FOLDERS.contains(&&*first)
    })
}
