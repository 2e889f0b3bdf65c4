//! What a test did to the places that tests share, so that no test is run apart from another that
//! it could have met.
//!
//! Until one test first meets another's work, it behaves as it does alone. So if footprints taken
//! apart show no meeting, the whole suite in one run would have gone the same way.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::View;
use crate::job::sandbox::{Access, GIVEN, ROOT, Route, TEMPORARY, Trace, Use};
use crate::suite::ctest::Test;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// Digests of the paths, folder listings and sockets that it depends on. A clash between two
    /// only keeps tests together needlessly.
    reads: BTreeSet<u64>,
    /// Those that it altered.
    writes: BTreeSet<u64>,
    /// What it made in the snapshot's own folders.
    made: BTreeSet<PathBuf>,
    /// The snapshot's folders that it went into and out of again by `..`.
    #[serde(default)]
    left: BTreeSet<PathBuf>,
}

impl Footprint {
    /// `None` if the trace does not show all that the test did.
    pub(in crate::job) fn of(
        test: &Test,
        trace: &Trace,
        view: &View,
        is_parallel: bool,
    ) -> Option<Self> {
        let mut footprint = Self::default();
        // CTest looks at these on the test's behalf.
        for file in test.texts("REQUIRED_FILES").chain([""]) {
            footprint.read(view, &test.folder().join(file));
        }
        for access in &trace.accesses {
            match access {
                Access::Unseen(_) => return None,
                // A CTest within a test would leave out what this job does.
                Access::Path(_, path) if path.starts_with(GIVEN) => return None,
                Access::Path(kind, path) => footprint.note(view, *kind, path),
                Access::Socket { address, binds } => {
                    let set = if *binds { &mut footprint.writes } else { &mut footprint.reads };
                    set.insert(token("socket", Path::new(address)));
                }
            }
        }
        // Side by side, even a lock or a file that is removed again can be in another's way.
        let held = trace.accesses.iter().filter_map(|access| match access {
            Access::Path(Use::Create | Use::Lock, path) if is_parallel => Some(path),
            _ => None,
        });
        for path in trace.changed.iter().chain(held) {
            // The call may have been about a link, or about what that leads to.
            let (folder, found) = (view.resolve(path.parent()?), view.resolve(path));
            let entry = folder.route.path.join(path.file_name().unwrap_or_default());
            for path in [&entry, &found.route.path].into_iter().filter(|path| is_shared(path)) {
                footprint.writes.extend([token("path", path), token("listing", path.parent()?)]);
            }
        }
        Some(footprint)
    }

    fn note(&mut self, view: &View, kind: Use, path: &Path) {
        if kind == Use::Leave {
            self.read(view, &path.join(".."));
            return;
        }
        let path = self.read(view, path);
        if kind.lists() && is_shared(&path) {
            self.reads.insert(token("listing", &path));
        }
        let is_in_own = || path.ancestors().any(|folder| self.made.contains(folder));
        if kind == Use::Create && path.starts_with(ROOT) && !is_in_own() {
            self.made.insert(path);
        }
    }

    fn read(&mut self, view: &View, path: &Path) -> PathBuf {
        let Route { links, left, path } = &view.resolve(path).route;
        let paths = links.iter().map(|(link, _)| link).chain(left).chain([path]);
        let paths = paths.flat_map(|path| path.ancestors()).filter(|path| is_shared(path));
        self.reads.extend(paths.map(|path| token("path", path)));
        let is_built = |it: &&PathBuf| it.starts_with(ROOT) && view.resolve(it).is_folder();
        self.left.extend(left.iter().filter(is_built).cloned());
        path.clone()
    }

    /// Whether the test could take the same ways and make the same files in the snapshot whose
    /// `work` folder this is.
    pub(crate) fn fits(&self, work: &Path) -> bool {
        let view = View::of_work(work);
        let plain = |path: &Path| Some(view.resolve(path)).filter(|it| it.route.links.is_empty());
        let is_folder = |path: &Path| plain(path).is_some_and(|it| it.is_folder());
        let is_free = |path: &Path| plain(path).is_some_and(|it| it.metadata.is_none());
        self.left.iter().all(|path| is_folder(path))
            && self.made.iter().all(|path| is_free(path) && path.parent().is_some_and(is_folder))
    }

    /// For each test that could have met another, the first test of its group. A test without a
    /// footprint could have met any.
    pub(crate) fn groups(tests: &[Option<&Self>]) -> Vec<Option<usize>> {
        let Some(tests) = tests.iter().copied().collect::<Option<Vec<_>>>() else {
            return crate::suite::groups(tests.iter().map(|_| [()]));
        };
        let read: HashSet<_> = tests.iter().flat_map(|test| &test.reads).collect();
        let written = tests.iter().flat_map(|test| &test.writes);
        let met: HashSet<_> = written.filter(|token| read.contains(token)).collect();
        let ties =
            tests.iter().map(|test| test.reads.union(&test.writes).filter(|it| met.contains(it)));
        crate::suite::groups(ties)
    }
}

fn is_shared(path: &Path) -> bool {
    let mut places = TEMPORARY.iter().map(|(seen, _)| *seen).chain([ROOT, "/dev/shm"]);
    places.any(|place| path.starts_with(place))
}

/// 48 bits, which any reader of JSON keeps exact.
fn token(kind: &str, path: &Path) -> u64 {
    let digest = Sha256::new().chain_update(kind).chain_update(path.as_os_str().as_encoded_bytes());
    digest.finalize()[..6].iter().fold(0, |token, &byte| token << 8 | u64::from(byte))
}
