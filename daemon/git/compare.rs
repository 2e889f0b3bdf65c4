//! Tells a reviewer whether a backport is its original, or how it differs.

use std::collections::{BTreeMap, HashMap};

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::Result;
use super::conflict::shorten;
use super::diff::{self, TreePair};
use super::objects::Objects;
use super::patch::{self, WITH_CONTEXT, WITHOUT_CONTEXT};
use super::pick::Replay;
use super::repository::{find_commit, merge_base, tree_of, trees_of};
use super::tree::{self, Path};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "result", content = "files")]
pub enum Comparison {
    Same,
    /// Never empty.
    Differs(Vec<FileDifference>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDifference {
    pub path: String,
    /// Such as `only the original changes this file`.
    pub summary: String,
    /// The first few changed lines that the backport lacks, each with its `+` or `-`.
    pub only_in_original: String,
    pub only_in_backport: String,
}

/// Compares what `head` changes since it parted from `base` with what `sources` changed.
pub fn compare(repo: &Repository, sources: &[Oid], base: Oid, head: Oid) -> Result<Comparison> {
    let objects = Objects::new(repo)?;
    let fork = merge_base(repo, base, head)?;
    let backport = TreePair { old: Some(tree_of(repo, fork)?), new: tree_of(repo, head)? };
    // A clean pick is the best yardstick, since it has followed the branch's renames.
    let replay = Replay::run(&objects, fork, sources)?;
    let picked = replay.applied.last().filter(|_| replay.stopped.is_none()).map(|pick| pick.tree);
    let original = match picked {
        Some(tree) if tree == backport.new => return Ok(Comparison::Same),
        Some(tree) => vec![TreePair { new: tree, ..backport }],
        None => tree_pairs(repo, sources)?,
    };
    let mut files = BTreeMap::<Path, [FileEdit; 2]>::new();
    for (side, tree_pairs) in [original, vec![backport]].into_iter().enumerate() {
        for trees in tree_pairs {
            for change in diff::changes(&objects, trees)? {
                files.entry(change.path.clone()).or_default()[side].add(&objects, &change)?;
            }
        }
    }
    let differing = files.iter().filter(|(_, [original, backport])| original.ids != backport.ids);
    let differences: Vec<_> = differing.map(|(path, edits)| difference(path, edits)).collect();
    Ok(if differences.is_empty() { Comparison::Same } else { Comparison::Differs(differences) })
}

/// What the commits change, with each run of consecutive ones as a single pick.
pub(super) fn tree_pairs(repo: &Repository, commits: &[Oid]) -> Result<Vec<TreePair>> {
    let mut tree_pairs = Vec::<TreePair>::new();
    for &commit in commits {
        let trees = trees_of(repo, &find_commit(repo, commit)?)?;
        match tree_pairs.last_mut() {
            Some(last) if Some(last.new) == trees.old => last.new = trees.new,
            _ => tree_pairs.push(trees),
        }
    }
    Ok(tree_pairs)
}

#[derive(Default)]
struct FileEdit {
    ids: Vec<Oid>,
    lines: Vec<String>,
}

impl FileEdit {
    fn add(&mut self, objects: &Objects, change: &diff::FileChange) -> Result<()> {
        self.ids.push(patch::id(objects, std::slice::from_ref(change), WITH_CONTEXT)?);
        for line in patch::lines(objects, change, WITHOUT_CONTEXT)? {
            let text = String::from_utf8_lossy(&line.text);
            self.lines.push(format!("{}{}", line.sign, text.trim_end_matches('\n')));
        }
        Ok(())
    }

    fn lines_not_in(&self, other: &Self) -> Vec<&String> {
        let mut spare = HashMap::<&String, isize>::new();
        other.lines.iter().for_each(|line| *spare.entry(line).or_default() += 1);
        let unmatched =
            |line: &_| *spare.entry(*line).and_modify(|left| *left -= 1).or_insert(-1) < 0;
        self.lines.iter().filter(unmatched).collect()
    }
}

fn difference(path: &[u8], [original, backport]: &[FileEdit; 2]) -> FileDifference {
    let (missing, extra) = (original.lines_not_in(backport), backport.lines_not_in(original));
    let summary = match (missing.len(), extra.len()) {
        _ if backport.ids.is_empty() => "only the original changes this file".to_owned(),
        _ if original.ids.is_empty() => "only the backport changes this file".to_owned(),
        (0, 0) => "the same lines change, in different surroundings".to_owned(),
        (missing, extra) => {
            format!("changed lines: {missing} only in the original, {extra} only in the backport")
        }
    };
    let (only_in_original, only_in_backport) = (shorten(&missing), shorten(&extra));
    FileDifference { path: tree::show(path), summary, only_in_original, only_in_backport }
}
