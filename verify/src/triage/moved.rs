//! Where a change moved the lines of the files that it touched.

use std::collections::HashMap;
use std::ops::Range;

use git2::{DiffOptions, Repository};

use crate::job::Source;

/// Each file's hunks, as ranges of old and of new lines, under the file's bare name.
#[derive(Clone, Debug, Default)]
pub(crate) struct MovedLines(pub(super) HashMap<String, Vec<Vec<Hunk>>>);

pub(super) type Hunk = (Range<u32>, Range<u32>);

impl MovedLines {
    pub fn between(tip: &Source, head: &Source) -> Result<Self, git2::Error> {
        let repository = Repository::open(&head.repository)?;
        let (old, new) = (repository.find_tree(tip.tree.0)?, repository.find_tree(head.tree.0)?);
        let mut options = DiffOptions::new();
        let diff =
            repository.diff_tree_to_tree(Some(&old), Some(&new), Some(options.context_lines(0)))?;
        let mut files = HashMap::<Option<std::path::PathBuf>, Vec<_>>::new();
        let mut note = |file: git2::DiffDelta, hunk: git2::DiffHunk| {
            // An empty side is numbered by the line before it.
            let range =
                |start: u32, lines: u32| start + u32::from(lines == 0)..start + lines.max(1);
            let hunk = (
                range(hunk.old_start(), hunk.old_lines()),
                range(hunk.new_start(), hunk.new_lines()),
            );
            files.entry(file.new_file().path().map(ToOwned::to_owned)).or_default().push(hunk);
            true
        };
        diff.foreach(&mut |_, _| true, None, Some(&mut note), None)?;
        let mut moved = Self::default();
        for (path, hunks) in files {
            let name = path.as_deref().and_then(|path| path.file_name()).unwrap_or_default();
            moved.0.entry(name.to_string_lossy().into_owned()).or_default().push(hunks);
        }
        Ok(moved)
    }

    /// Whether line `old` of a file called `name`, or of any if there is none, is now line `new`.
    pub(super) fn explains(&self, name: Option<&str>, old: u32, new: u32) -> bool {
        let files = self.0.iter().filter(|(file, _)| name.is_none_or(|name| name == *file));
        files.flat_map(|(_, files)| files).any(|hunks| {
            match hunks.iter().rfind(|(from, _)| from.start <= old) {
                Some((from, to)) if from.contains(&old) => to.contains(&new),
                Some((from, to)) => new.checked_sub(to.end) == Some(old - from.end),
                None => false,
            }
        })
    }
}
