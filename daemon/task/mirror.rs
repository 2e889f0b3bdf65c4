//! The mirror is only a copy, so one that is damaged is thrown away. `engine` makes the next.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use git2::{ObjectType, TreeEntry, TreeWalkMode, TreeWalkResult};

use super::{Context, Result, Superseded, WakeAt};
use crate::git::mirror::Mirror;
use crate::ids::Sha;

/// An inspection reads every object, so failures with another cause must not bring one each.
const BETWEEN_INSPECTIONS: Duration = Duration::from_mins(5);

pub(super) fn open(folder: &Path, url: String) -> Result<Mirror> {
    Mirror::open(folder, url.clone()).or_else(|error| {
        discard(folder, &error.to_string())?;
        Ok(Mirror::open(folder, url)?)
    })
}

impl Context<'_> {
    /// For a conclusion that rests on something's absence from the mirror, and cannot be undone.
    pub(crate) fn expect_sound_mirror(&self) -> Result<()> {
        let now = self.now();
        self.cache(|cache| (cache.inspected_at, cache.is_suspect) = (Some(now), false));
        let Some(damage) = self.mirror.damage()? else { return Ok(()) };
        discard(&self.daemon.config.mirror(self.repository.id), &damage)?;
        self.cache(|cache| cache.inspected_at = None);
        Err(Superseded("the mirror").into())
    }

    /// For a result that damage would explain as well as its usual cause.
    pub(crate) fn suspect_mirror(&self) -> Result<()> {
        self.daemon.suspect_mirror(self.store, self.repository.id).map_err(Into::into)
    }

    /// Whether a job could check out all of `tree`.
    pub(crate) fn can_read(&self, tree: Sha) -> bool {
        let read = |_: &str, entry: &TreeEntry<'_>| match entry.kind() {
            Some(ObjectType::Blob) if self.git().find_blob(entry.id()).is_err() => {
                TreeWalkResult::Abort
            }
            _ => TreeWalkResult::Ok,
        };
        self.git()
            .find_tree(tree.0)
            .and_then(|tree| tree.walk(TreeWalkMode::PreOrder, read))
            .is_ok()
    }

    pub(crate) fn inspect_mirror_if_suspect(&self) -> Result<WakeAt> {
        match self.cache(|cache| (cache.is_suspect, cache.inspected_at)) {
            (false, _) => Ok(None),
            (true, Some(at)) if self.now() < at + BETWEEN_INSPECTIONS => {
                Ok(Some(at + BETWEEN_INSPECTIONS))
            }
            (true, _) => self.expect_sound_mirror().map(|()| None),
        }
    }
}

/// It is moved first, so that a crash cannot leave half of it in place.
fn discard(folder: &Path, damage: &str) -> std::io::Result<()> {
    tracing::warn!("{} is damaged, and is made again: {damage}", folder.display());
    let aside = folder.with_extension("damaged");
    match std::fs::remove_dir_all(&aside) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => std::fs::rename(folder, &aside)?,
    }
    std::fs::remove_dir_all(aside)
}
