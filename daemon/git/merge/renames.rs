//! Pairs one side's deleted files with its added ones, in git's three rounds: equal content, then
//! equal file name, then the most similar. Only files whose new place matters are searched for.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use git2::{ObjectType, Oid};

use super::attributes::Attributes;
use super::directories::{self, Pairs};
use super::scan::{Relevance, Scan, Side, Versions, Visit};
use super::similarity::{self, Fingerprint, Score, Sieve};
use crate::git::Result;
use crate::git::tree::{self, Entry, Path};

/// git gives up beyond this many comparisons (`merge.renameLimit`, squared).
const MOST_COMPARISONS: usize = 7000 * 7000;
/// git remembers this many sources for each added file.
const SOURCES_KEPT: usize = 4;

pub struct Renames {
    pub side: Side,
    pub pairs: Pairs,
    /// Old paths for which git's choice is a tie, broken by an accident of its order.
    pub ambiguous: BTreeSet<Path>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    None,
    /// Its new place is a vote on where its directory went.
    Location,
    /// The other side changed it.
    Content,
}

struct File<'a> {
    path: &'a Path,
    entry: Entry,
    visit: Visit,
    need: Need,
}

impl<'a> File<'a> {
    fn name(&self) -> &'a [u8] {
        tree::split(self.path).1
    }

    /// Whether git may meet `later` first. `x/f` sorts after `x.c`, but git enters `x` early if
    /// another of the three trees has no `x.c`.
    fn may_swap(&self, later: &Self) -> bool {
        let parting = self.path.iter().zip(later.path).find(|(own, other)| own != other);
        parting.is_some_and(|(&own, &other)| own < b'/' && other == b'/')
    }
}

pub fn detect(scan: &mut Scan, attributes: &Attributes, side: Side) -> Result<Renames> {
    let found = Renames { side, pairs: Pairs::new(), ambiguous: BTreeSet::new() };
    let removed = |versions: Versions| versions.removed_by(side);
    if files(scan, side, removed)?.iter().all(|file| file.need == Need::None) {
        return Ok(found);
    }
    scan.open_all(side)?;
    let sources = files(scan, side, removed)?;
    let targets = files(scan, side, |versions| versions.added_by(side))?;
    let mut search = RenameSearch { scan, attributes, sources, targets, found };
    search.pair_exact();
    search.pair_by_basename()?;
    search.pair_similar()?;
    Ok(search.found)
}

/// The files that `select` picks, in git's order. Empty files are too alike to follow.
fn files<'a>(
    scan: &'a Scan,
    side: Side,
    select: impl Fn(Versions) -> Option<Entry>,
) -> Result<Vec<File<'a>>> {
    let empty = Oid::hash_object(ObjectType::Blob, b"")?;
    let mut files = Vec::new();
    for (path, file) in &scan.files {
        let Some(entry) = select(file.versions).filter(|entry| entry.id != empty) else { continue };
        let need = match file.relevance {
            _ if file.versions.changed_by(side.other()) => Need::Content,
            Relevance::GainedFile | Relevance::Inherited => Need::Location,
            Relevance::None => Need::None,
        };
        files.push(File { path, entry, visit: file.visit, need });
    }
    files.sort_by_key(|file| file.visit);
    Ok(files)
}

fn group<'f, 'a, K: Hash + Eq>(
    files: &'f [File<'a>],
    key: impl Fn(&File<'a>) -> K,
) -> HashMap<K, Vec<&'f File<'a>>> {
    let mut groups = HashMap::<K, Vec<_>>::new();
    for file in files {
        groups.entry(key(file)).or_default().push(file);
    }
    groups
}

struct RenameSearch<'a> {
    scan: &'a Scan<'a>,
    attributes: &'a Attributes<'a>,
    /// The deleted and the added files that are still unpaired.
    sources: Vec<File<'a>>,
    targets: Vec<File<'a>>,
    found: Renames,
}

struct ScoredPair<'f> {
    rank: (Score, bool),
    source: &'f File<'f>,
    target: &'f File<'f>,
}

impl RenameSearch<'_> {
    fn drop_paired(&mut self) {
        let pairs = &self.found.pairs;
        let taken: HashSet<&Path> = pairs.values().collect();
        self.sources.retain(|source| !pairs.contains_key(source.path));
        self.targets.retain(|target| !taken.contains(target.path));
    }

    fn pair_exact(&mut self) {
        let sources = group(&self.sources, |file| file.entry.id);
        let Renames { pairs, ambiguous, .. } = &mut self.found;
        for (id, targets) in group(&self.targets, |file| file.entry.id) {
            let Some(sources) = sources.get(&id) else { continue };
            let in_order = |files: &[&File]| files.is_sorted_by(|one, next| !one.may_swap(next));
            let mut order_is_known = in_order(sources) && in_order(&targets);
            let mut sure = HashSet::new();
            for target in &targets {
                let free = sources.iter().filter(|source| {
                    !pairs.contains_key(source.path)
                        && source.entry.mode.same_type(target.entry.mode)
                });
                let Some(source) = free.min_by_key(|source| source.name() != target.name()) else {
                    continue;
                };
                pairs.insert(source.path.clone(), target.path.clone());
                order_is_known &= target.visit.surely_before(targets[targets.len() - 1].visit);
                sure.extend(order_is_known.then_some(source.path));
            }
            if !order_is_known {
                let needed = sources.iter().filter(|source| source.need == Need::Content);
                let paths = needed.map(|source| source.path);
                ambiguous.extend(paths.filter(|path| !sure.contains(path)).cloned());
            }
        }
        self.drop_paired();
    }

    fn pair_by_basename(&mut self) -> Result<()> {
        let equal = self.found.pairs.clone();
        let moves = directories::votes(self.scan, self.found.side, &equal);
        let sources = group(&self.sources, File::name);
        let targets = group(&self.targets, File::name);
        let mut taken = HashSet::new();
        for source in self.sources.iter().filter(|source| source.need != Need::None) {
            let Some(same_name) = targets.get(source.name()) else { continue };
            let unique = same_name.len() == 1 && sources[source.name()].len() == 1;
            // A common name, such as `Makefile`, is looked for where most of its neighbours went.
            let guesses = moves.get(tree::split(source.path).0).map(directories::leaders);
            let guesses = guesses.unwrap_or_default();
            for target in same_name {
                let expected = unique || guesses.iter().any(|to| to == tree::split(target.path).0);
                if expected && !taken.contains(target.path) && self.alike(source, target)? {
                    taken.insert(target.path);
                    self.found.pairs.insert(source.path.clone(), target.path.clone());
                    if !unique && guesses.len() > 1 && source.need == Need::Content {
                        self.found.ambiguous.insert(source.path.clone());
                    }
                    break;
                }
            }
        }
        self.drop_paired();
        Ok(())
    }

    fn alike(&self, source: &File, target: &File) -> Result<bool> {
        if !(source.entry.mode.is_regular() && target.entry.mode.is_regular()) {
            return Ok(false);
        }
        Ok(self.fingerprint(source)?.score(&self.fingerprint(target)?) >= similarity::SAME_BASENAME)
    }

    fn fingerprint(&self, file: &File) -> Result<Fingerprint> {
        let data = self.scan.objects.read(file.entry.id)?;
        Ok(Fingerprint::new(&data, self.counts_carriage_returns(file, &data)?))
    }

    fn counts_carriage_returns(&self, file: &File, data: &[u8]) -> Result<bool> {
        Ok(data.contains(&b'\r') && self.attributes.diffs_as_binary(file.path, data)?)
    }

    fn pair_similar(&mut self) -> Result<()> {
        // A directory that is known to have moved is a conflict whatever the other votes say.
        let settled = directories::all_traced(self.scan, self.found.side, &self.found.pairs);
        let least = if settled { Need::Content } else { Need::Location };
        self.sources.retain(|source| source.need >= least && source.entry.mode.is_regular());
        if self.sources.is_empty() || self.sources.len() * self.targets.len() > MOST_COMPARISONS {
            return Ok(());
        }
        let scored_pairs = self.scored_pairs()?;
        let (mut pairs, mut taken, mut ambiguous) = (Pairs::new(), HashSet::new(), Vec::new());
        for equals in scored_pairs.chunk_by(|one, next| one.rank == next.rank) {
            for best in equals {
                let free = |pair: &&ScoredPair| {
                    !pairs.contains_key(pair.source.path) && !taken.contains(pair.target.path)
                };
                if !free(&best) {
                    continue;
                }
                for rival in equals.iter().filter(free).filter(|rival| best.ties_with(rival)) {
                    let tied = [best.source, rival.source].into_iter();
                    let needed = tied.filter(|source| source.need == Need::Content);
                    ambiguous.extend(needed.map(|source| source.path.clone()));
                }
                pairs.insert(best.source.path.clone(), best.target.path.clone());
                taken.insert(best.target.path);
            }
        }
        self.found.pairs.extend(pairs);
        self.found.ambiguous.extend(ambiguous);
        Ok(())
    }

    /// Every pair that is similar enough, best first.
    fn scored_pairs(&self) -> Result<Vec<ScoredPair<'_>>> {
        let sources = self.sources.iter().map(|file| Ok((file, self.fingerprint(file)?)));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let sieve = Sieve::of(sources.iter().map(|(_, print)| print));
        let mut all = Vec::new();
        for target in self.targets.iter().filter(|target| target.entry.mode.is_regular()) {
            let size = self.scan.objects.size(target.entry.id)?;
            let near = sources.iter().filter(|(_, print)| print.is_near(size));
            let Some(smallest) = near.clone().map(|(_, print)| print.size()).min() else {
                continue;
            };
            let data = self.scan.objects.read(target.entry.id)?;
            let binary = self.counts_carriage_returns(target, &data)?;
            if !sieve.passes(&data, binary, smallest) {
                continue;
            }
            let target_print = Fingerprint::new(&data, binary);
            let scored = near.map(|(source, print)| {
                let rank = (print.score(&target_print), source.name() == target.name());
                ScoredPair { rank, source, target }
            });
            let mut best: Vec<_> =
                scored.filter(|pair| pair.rank.0 >= similarity::RENAME).collect();
            best.sort_by_key(|pair| Reverse(pair.rank));
            all.extend(best.into_iter().take(SOURCES_KEPT));
        }
        all.sort_by_key(|pair| Reverse(pair.rank));
        Ok(all)
    }
}

impl ScoredPair<'_> {
    /// Whether git might choose `rival`, which ranks the same and comes later, instead.
    fn ties_with(&self, rival: &Self) -> bool {
        match (self.source.path == rival.source.path, self.target.path == rival.target.path) {
            (true, false) => {
                !self.target.visit.surely_before(rival.target.visit)
                    || self.target.may_swap(rival.target)
            }
            (false, true) => true,
            _ => false,
        }
    }
}
