//! What both reports print.

use std::collections::HashMap;

use git2::{Oid, Repository};

use crate::git::Result;
use crate::git::repository::subject;
use crate::text::short_id;

/// The commits that a report speaks of, as `git log --oneline` shows them.
#[derive(Clone, Debug)]
pub struct Names(HashMap<Oid, String>);

impl Names {
    pub fn read(repo: &Repository, commits: impl IntoIterator<Item = Oid>) -> Result<Self> {
        let name = |id| Ok((id, format!("{} {}", short_id(id), subject(repo, id)?)));
        commits.into_iter().map(name).collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, commit: Oid) -> &str {
        &self.0[&commit]
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Keeps the control characters in people's text from acting on the terminal.
pub fn printable(lines: &[String]) -> String {
    lines.join("\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
