//! Works out where a removed folder went, from where its files went. As in git, a file that the
//! other side added to such a folder is a conflict that proposes the new place.

use std::collections::BTreeMap;

use super::Clash;
use super::renames::{Pairs, Renames};
use super::scan::{Scan, Side, Stake};
use crate::git::ConflictKind;
use crate::git::tree::{self, Edits, show};

/// How many files went to each folder.
type Tally<'a> = BTreeMap<&'a [u8], usize>;

/// For each folder that `side` removed, where its files went.
pub fn votes<'a>(scan: &Scan, side: Side, pairs: &'a Pairs) -> BTreeMap<Vec<u8>, Tally<'a>> {
    let mut votes = BTreeMap::<Vec<u8>, Tally>::new();
    for (old, new) in pairs {
        for (depth, (old, new)) in tree::ancestors(old).zip(tree::ancestors(new)).enumerate() {
            let removed =
                scan.folders.get(old).filter(|old| old.versions.removed_by(side).is_some());
            let Some(folder) = removed else { break };
            if depth == 0 || folder.stake == Stake::GainedFile {
                *votes.entry(old.to_vec()).or_default().entry(new).or_default() += 1;
            }
            // `a/x/f` to `b/x/f` also suggests that `a/` became `b/`. `a/x/f` to `b/y/f` does not.
            if folder.stake == Stake::None || tree::split(old).1 != tree::split(new).1 {
                break;
            }
        }
    }
    votes
}

/// The folders with the most votes.
pub fn leaders(tally: &Tally) -> Vec<Vec<u8>> {
    let most = tally.values().max();
    tally.iter().filter(|(_, votes)| Some(*votes) == most).map(|(to, _)| to.to_vec()).collect()
}

/// Whether every folder that `side` removed and the other side added to is known to have moved.
pub fn all_traced(scan: &Scan, side: Side, pairs: &Pairs) -> bool {
    let votes = votes(scan, side, pairs);
    scan.folders.iter().all(|(path, folder)| {
        folder.stake != Stake::GainedFile
            || folder.versions.removed_by(side).is_none()
            || votes.contains_key(path)
    })
}

/// Moves the other side's new files along with the folders that `renames` show to have moved.
pub fn relocate(scan: &Scan, renames: &Renames, results: &mut Edits) -> Vec<Clash> {
    let side = renames.side;
    let mut votes = votes(scan, side, &renames.pairs);
    votes.retain(|folder, _| scan.folders[folder].stake != Stake::None);
    let clash = |path, origin: &[u8], note| {
        let (origin, kind) = (origin.to_vec(), ConflictKind::DirectoryRename);
        Clash { path, origin, kind, versions: Default::default(), note: Some(note) }
    };
    let mut clashes = Vec::new();
    let mut moves = BTreeMap::new();
    for (old, tally) in &votes {
        match <[_; 1]>::try_from(leaders(tally)) {
            Ok([new]) => drop(moves.insert(old.as_slice(), new)),
            Err(places) => {
                let places = places.iter().map(|new| show_folder(new)).collect::<Vec<_>>();
                let note = format!("{} split this directory: {}", side.name(), places.join(", "));
                clashes.push(clash(old.clone(), old, note));
            }
        }
    }
    let added =
        scan.files.iter().filter(|(_, file)| file.versions.added_by(side.other()).is_some());
    for (path, _) in added {
        let moved = tree::ancestors(path).find_map(|folder| moves.get_key_value(folder));
        let Some((old, new)) = moved else { continue };
        let proposed = [new, &path[old.len()..]].concat();
        if !results.contains_key(&proposed) {
            let entry = results.insert(path.clone(), None).flatten();
            results.insert(proposed.clone(), entry);
        }
        let (name, from, to) = (side.name(), show(old), show_folder(new));
        let (file, place) = (show(path), show(&proposed));
        let note = format!("{name} has {from} as {to}, so {file} probably belongs at {place}");
        clashes.push(clash(proposed, old, note));
    }
    clashes
}

fn show_folder(path: &[u8]) -> String {
    if path.is_empty() { "the top directory".to_owned() } else { show(path) }
}
