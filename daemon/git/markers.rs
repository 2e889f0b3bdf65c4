//! Finds conflict markers that somebody committed.

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::objects::Objects;
use super::patch::{self, WITHOUT_CONTEXT};
use super::repository::trees_since;
use super::{Result, diff, tree};

const USUAL_LENGTH: usize = 7;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub path: String,
    pub line: u32,
}

/// The marker lines that `head` adds since it parted from `base`.
///
/// `=======` alone never counts, because it also underlines headings.
pub fn added_markers(repo: &Repository, base: Oid, head: Oid) -> Result<Vec<Marker>> {
    let objects = Objects::new(repo)?;
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    for change in diff::changes(&objects, trees_since(repo, base, head)?)? {
        let mut lines = patch::lines(&objects, &change, WITHOUT_CONTEXT)?;
        lines.retain(|line| shape(&line.text).is_some());
        let shapes: Vec<_> = lines.iter().filter_map(|line| shape(&line.text)).collect();
        for (line, &(_, length)) in lines.into_iter().zip(&shapes) {
            // A longer run is a marker only as one of a pair. Alone, it is decoration.
            let paired = shapes.contains(&(b'<', length)) && shapes.contains(&(b'>', length));
            match line.number {
                _ if length != USUAL_LENGTH && !paired => {}
                Some(at) => {
                    added.push((line.text, Marker { path: tree::show(&change.path), line: at }))
                }
                None => removed.push(line.text),
            }
        }
    }
    // A marker that the base had, in a test's input say, may have moved with its file.
    added.retain(|(text, _)| {
        removed.iter().position(|old| old == text).map(|at| removed.swap_remove(at)).is_none()
    });
    Ok(added.into_iter().map(|(_, marker)| marker).collect())
}

/// The sign and length of the marker that starts `line`. git always puts a label after it.
fn shape(line: &[u8]) -> Option<(u8, usize)> {
    let sign = *line.first().filter(|sign| b"<|>".contains(sign))?;
    let length = line.iter().take_while(|&&byte| byte == sign).count();
    let label = line[length..].strip_prefix(b" ")?.trim_ascii();
    (length >= USUAL_LENGTH && label.last().is_some_and(|&last| last != sign))
        .then_some((sign, length))
}
