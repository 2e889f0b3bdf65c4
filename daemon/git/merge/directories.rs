//! Works out where a removed directory went, from where its files went. As in git, a file that the
//! other side added to such a directory is a conflict that proposes the new place.

use std::collections::BTreeMap;

use super::edit::Edits;
use super::scan::{Relevance, Scan, Side};
use super::unmerged::{ConflictKind, Unmerged};
use crate::git::Result;
use crate::git::tree::{self, Path, show};

/// Renamed files, from old path to new path.
pub type Pairs = BTreeMap<Path, Path>;

/// How many files went to each directory.
type Votes<'a> = BTreeMap<&'a [u8], usize>;

/// For each directory that `side` removed, where its files went.
pub fn votes<'a>(scan: &Scan, side: Side, pairs: &'a Pairs) -> BTreeMap<Vec<u8>, Votes<'a>> {
    let mut votes = BTreeMap::<Vec<u8>, Votes>::new();
    for (old, new) in pairs {
        for (depth, (old, new)) in tree::ancestors(old).zip(tree::ancestors(new)).enumerate() {
            let removed =
                scan.directories.get(old).filter(|old| old.versions.removed_by(side).is_some());
            let Some(directory) = removed else { break };
            if depth == 0 || directory.relevance == Relevance::GainedFile {
                *votes.entry(old.to_vec()).or_default().entry(new).or_default() += 1;
            }
            // `a/x/f` to `b/x/f` also suggests that `a/` became `b/`. `a/x/f` to `b/y/f` does not.
            if directory.relevance == Relevance::None || tree::split(old).1 != tree::split(new).1 {
                break;
            }
        }
    }
    votes
}

/// The directories with the most votes.
pub fn leaders(tally: &Votes) -> Vec<Vec<u8>> {
    let most = tally.values().max();
    tally.iter().filter(|(_, votes)| Some(*votes) == most).map(|(to, _)| to.to_vec()).collect()
}

/// Whether every directory that `side` removed and the other side added to is known to have moved.
pub fn all_traced(scan: &Scan, side: Side, pairs: &Pairs) -> bool {
    let votes = votes(scan, side, pairs);
    scan.directories.iter().all(|(path, directory)| {
        directory.relevance != Relevance::GainedFile
            || directory.versions.removed_by(side).is_none()
            || votes.contains_key(path)
    })
}

/// Moves the other side's new files along with the directories that `pairs` show to have moved.
pub fn relocate(
    scan: &Scan,
    side: Side,
    pairs: &Pairs,
    results: &mut Edits,
) -> Result<Vec<Unmerged>> {
    let mut votes = votes(scan, side, pairs);
    votes.retain(|directory, _| scan.directories[directory].relevance != Relevance::None);
    let conflict = |path, origin: &[u8], note| {
        let (origin, kind) = (origin.to_vec(), ConflictKind::DirectoryRename);
        Unmerged { path, origin, kind, versions: Default::default(), note: Some(note) }
    };
    let mut conflicts = Vec::new();
    let mut moves = BTreeMap::new();
    for (old, tally) in &votes {
        match <[_; 1]>::try_from(leaders(tally)) {
            Ok([new]) => drop(moves.insert(old.as_slice(), new)),
            Err(places) => {
                let places = places.iter().map(|new| show_directory(new)).collect::<Vec<_>>();
                let note = format!("{} split this directory: {}", side.name(), places.join(", "));
                conflicts.push(conflict(old.clone(), old, note));
            }
        }
    }
    if moves.is_empty() {
        return Ok(conflicts);
    }
    let added =
        scan.files.iter().filter(|(_, file)| file.versions.added_by(side.other()).is_some());
    for (path, _) in added {
        let moved = tree::ancestors(path).find_map(|directory| moves.get_key_value(directory));
        let Some((old, new)) = moved else { continue };
        let proposed = [new, &path[old.len()..]].concat();
        if !results.contains_key(&proposed)
            && scan.objects.find(scan.trees.ours, &proposed)?.is_none()
        {
            let entry = results.insert(path.clone(), None).flatten();
            results.insert(proposed.clone(), entry);
        }
        let (name, from, to) = (side.name(), show(old), show_directory(new));
        let (file, place) = (show(path), show(&proposed));
        let note = format!("{name} has {from} as {to}, so {file} probably belongs at {place}");
        conflicts.push(conflict(proposed, old, note));
    }
    Ok(conflicts)
}

fn show_directory(path: &[u8]) -> String {
    if path.is_empty() { "the top directory".to_owned() } else { show(path) }
}
