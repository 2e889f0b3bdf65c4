//! Works out the key of each test of a snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::elf::{self, Linkage};
use super::view::{Resolved, View};
use super::{Covered, Inputs, LOADER_FOLDERS, Stamp, digest_of, is_library_name};
use crate::job::folder::open_plain;
use crate::job::sandbox::{ROOT, installed_libraries, interpreter, is_of_the_driver};
use crate::job::{ReuseKey, disk};
use crate::suite::Pattern;
use crate::suite::ctest::Test;

pub struct Keys {
    view: View,
    /// A digest of what all the build's tests depend on.
    setting: String,
    /// What every test inherits.
    environment: BTreeMap<String, String>,
    installed: BTreeMap<String, Vec<PathBuf>>,
    digests: HashMap<(PathBuf, bool), String>,
    linkages: HashMap<PathBuf, Option<Linkage>>,
    matches: HashMap<Vec<Pattern>, Vec<PathBuf>>,
}

/// How a test comes to depend on a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Named,
    Library,
    Declared,
}

/// One test's key in the making.
#[derive(Default)]
struct Draft {
    covered: Covered,
    facts: BTreeSet<(PathBuf, String)>,
    visited: BTreeSet<(PathBuf, Role)>,
    folder: PathBuf,
}

impl Keys {
    pub fn new(view: View, setting: String, environment: BTreeMap<String, String>) -> Self {
        let (installed, (digests, linkages, matches)) = (installed_libraries(), Default::default());
        Self { view, setting, environment, installed, digests, linkages, matches }
    }

    /// An error means that the test gets no key.
    pub fn of(&mut self, test: &Test, declared: Vec<Pattern>) -> io::Result<Inputs> {
        let mut draft = Draft { folder: test.folder(), ..Draft::default() };
        let own = test.texts("ENVIRONMENT").chain(test.texts("ENVIRONMENT_MODIFICATION"));
        let lists = own.filter_map(|setting| setting.strip_prefix("LD_LIBRARY_PATH="));
        let lists = lists.chain(self.environment.get("LD_LIBRARY_PATH").map(String::as_str));
        let search = lists.flat_map(|list| list.split(':')).map(|folder| draft.folder.join(folder));
        let search: Vec<_> = search.collect();
        for path in self.matching(&declared)? {
            self.add(&mut draft, &path, Role::Declared, &search)?;
        }
        for path in named_paths(test, &self.environment) {
            self.add(&mut draft, &path, Role::Named, &search)?;
        }
        let Draft { mut covered, facts, .. } = draft;
        covered.declared = declared;
        let version = env!("CARGO_PKG_VERSION");
        let setting = (version, &self.setting, &self.environment);
        let test = (&test.name, &test.command, &test.properties);
        let key = ReuseKey(digest_of(&(setting, test, facts, &covered))?);
        Ok(Inputs { key, covered })
    }

    fn add(
        &mut self,
        draft: &mut Draft,
        path: &Path,
        role: Role,
        search: &[PathBuf],
    ) -> io::Result<()> {
        let found = self.follow(draft, path);
        let path = &found.route.path;
        let (Some(metadata), Some(on_host)) = (&found.metadata, self.view.on_host(path)) else {
            return Ok(());
        };
        if metadata.is_dir() {
            draft.covered.folders.insert(path.clone());
        }
        if !metadata.is_file() || !draft.visited.insert((path.clone(), role)) {
            return Ok(());
        }
        let linkage = self.linkage(&on_host)?;
        let is_program = role == Role::Named && linkage.as_ref().is_some_and(|it| it.is_program);
        if path.starts_with(ROOT) {
            let digest = self.digest(&on_host, is_program || role == Role::Library)?;
            draft.facts.insert((path.clone(), format!("{:o} {digest}", metadata.mode())));
            draft.covered.files.insert(path.clone());
            draft.covered.programs.extend(is_program.then(|| path.clone()));
        } else {
            draft.covered.system.insert(path.clone(), Stamp::of(metadata));
        }
        match linkage {
            Some(linkage) => self.add_libraries(draft, path, &linkage, search),
            None => match interpreter(&on_host)? {
                Some(interpreter) => self.add(draft, &interpreter, Role::Named, search),
                None => Ok(()),
            },
        }
    }

    /// Takes every library of a needed name in any place where the loader looks, so that the order
    /// in which it looks does not matter.
    fn add_libraries(
        &mut self,
        draft: &mut Draft,
        file: &Path,
        linkage: &Linkage,
        inherited: &[PathBuf],
    ) -> io::Result<()> {
        let origin = file.parent().unwrap_or(file).to_string_lossy();
        let own = linkage.search.iter();
        let own =
            own.map(|folder| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin));
        let search: Vec<_> =
            own.map(|folder| draft.folder.join(folder)).chain(inherited.to_vec()).collect();
        for folder in &search {
            self.add_searched(draft, folder)?;
        }
        // The driver is not on machines that only build. Its version joins the key where tests run.
        for name in linkage.needed.iter().filter(|name| !is_of_the_driver(name)) {
            let installed = self.installed.get(name).cloned().unwrap_or_default();
            let by_path = name.contains('/').then(|| draft.folder.join(name));
            let searched = search.iter().map(|folder| folder.join(name));
            for path in searched.chain(installed).chain(by_path) {
                self.add(draft, &path, Role::Library, &search)?;
            }
        }
        Ok(())
    }

    fn add_searched(&self, draft: &mut Draft, folder: &Path) -> io::Result<()> {
        let found = self.follow(draft, folder);
        let path = &found.route.path;
        if !path.starts_with(ROOT) || !draft.covered.searched.insert(path.clone()) {
            return Ok(());
        }
        let on_host = self.view.on_host(path).filter(|_| found.is_folder());
        for entry in on_host.map(fs::read_dir).transpose()?.into_iter().flatten() {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if is_library_name(&name) || LOADER_FOLDERS.contains(&name.as_str()) {
                draft.facts.insert((path.clone(), name));
            }
        }
        Ok(())
    }

    /// Resolves `path`, and puts the links on the way into the key.
    fn follow(&self, draft: &mut Draft, path: &Path) -> Rc<Resolved> {
        let found = self.view.resolve(path);
        for (link, text) in found.route.links.iter().filter(|(link, _)| link.starts_with(ROOT)) {
            draft.facts.insert((link.clone(), format!("-> {text:?}")));
            draft.covered.files.insert(link.clone());
        }
        found
    }

    fn matching(&mut self, patterns: &[Pattern]) -> io::Result<Vec<PathBuf>> {
        if !patterns.is_empty() && !self.matches.contains_key(patterns) {
            let globs = Pattern::paths(patterns).map_err(io::Error::other)?;
            let mut paths = Vec::new();
            disk::walk(self.view.work(), &mut |path, _| {
                let seen = Path::new(ROOT).join(path);
                if self.view.declared_name(&seen).is_some_and(|name| globs.is_match(name)) {
                    paths.push(seen);
                }
                Ok(true)
            })?;
            paths.sort();
            self.matches.insert(patterns.to_vec(), paths);
        }
        Ok(self.matches.get(patterns).cloned().unwrap_or_default())
    }

    fn linkage(&mut self, file: &Path) -> io::Result<Option<Linkage>> {
        if !self.linkages.contains_key(file) {
            self.linkages.insert(file.to_owned(), elf::linkage(&open_plain(file)?));
        }
        Ok(self.linkages[file].clone())
    }

    fn digest(&mut self, file: &Path, loaded: bool) -> io::Result<String> {
        let key = (file.to_owned(), loaded);
        if !self.digests.contains_key(&key) {
            let digest = if loaded { elf::digest_as_loaded } else { elf::digest_of_bytes };
            self.digests.insert(key.clone(), digest(&open_plain(file)?)?);
        }
        Ok(self.digests[&key].clone())
    }
}

/// Every part of a test's command and environment that could be a path, such as the binary in a
/// wrapper's `-DTEST=…`. A wrong guess is harmless, and a missed one only costs reuse.
fn named_paths(test: &Test, environment: &BTreeMap<String, String>) -> BTreeSet<PathBuf> {
    let own =
        ["REQUIRED_FILES", "ENVIRONMENT", "ENVIRONMENT_MODIFICATION"].map(|it| test.texts(it));
    let words = test.command.iter().chain(environment.values()).map(String::as_str);
    let parts = words.chain(own.into_iter().flatten()).flat_map(|word| {
        let values = word.split(['=', ';', ':', ',']);
        let shell_words = word.split(|c: char| c.is_whitespace() || "=;:,'\"<>|&()".contains(c));
        let after_option = word.find(ROOT).map(|start| &word[start..]);
        values.chain(shell_words).chain(after_option).chain([word])
    });
    parts.chain([""]).map(|part| test.folder().join(part)).collect()
}
