//! Compares picks with `git merge-tree` on generated histories.
//!
//! `STABLEHAND_SEEDS=0..100000` runs more of them, and `STABLEHAND_SEEDS=7..8` replays one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use git2::{Oid, Repository, Signature, Time};
use stablehand::git::{self, ConflictKind, Trial};
use tempfile::TempDir;

use super::generate::{self, Files};
use crate::support::{isolated, stderr, stdout};

const USUAL_SEEDS: RangeInclusive<u64> = 0..=599;

/// Histories that longer runs found the engine wrong on. Changing the generator voids them.
const PAST_FAULTS: [u64; 4] = [924, 6128, 12163, 14490];

/// The conflicts that are reported on purpose where git calls its merge clean.
const CAUTIOUS: [ConflictKind; 2] = [ConflictKind::Attribute, ConflictKind::AmbiguousRename];

struct Case<'r> {
    repo: &'r Repository,
    target: Oid,
    change: Oid,
    /// git before 2.41 ignores `GIT_ATTR_SOURCE`, and reads attributes from the work tree.
    work_tree: TempDir,
}

impl<'r> Case<'r> {
    fn new(repo: &'r Repository, seed: u64) -> Self {
        let [base, target, change] = generate::history(seed);
        let work_tree = TempDir::new().unwrap();
        for (path, file) in target.0.iter().filter(|(path, _)| path.ends_with(b".gitattributes")) {
            let path = work_tree.path().join(OsStr::from_bytes(path));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, &file.content).unwrap();
        }
        let base = commit(repo, "base", &base, None);
        let target = commit(repo, "target", &target, Some(base));
        Self { repo, target, change: commit(repo, "change", &change, Some(base)), work_tree }
    }

    /// `None` for a conflict.
    fn gits_tree(&self) -> Option<Oid> {
        let (target, change) = (self.target.to_string(), self.change.to_string());
        let output = isolated("git")
            .current_dir(&self.work_tree)
            .env("GIT_DIR", self.repo.path())
            .env("GIT_ATTR_SOURCE", &target)
            .args(["--work-tree=.", "merge-tree", "--write-tree", &target, &change])
            .output()
            .unwrap();
        match output.status.code() {
            Some(0) => Some(stdout(&output).lines().next().unwrap().parse().unwrap()),
            // git trips its own assertions on a few tangles of renames. Those are not clean either.
            Some(1) | None => None,
            Some(_) => panic!("{}", stderr(&output)),
        }
    }

    /// How the two answers relate, or what is wrong with ours.
    fn judge(&self) -> Result<String, String> {
        let ours = match git::try_pick(self.repo, self.target, &[self.change]).unwrap() {
            Trial::Clean { tree, .. } => Ok(tree),
            Trial::Empty => Ok(self.repo.find_commit(self.target).unwrap().tree_id()),
            Trial::Conflict(conflict) => Err(conflict.paths),
        };
        match (ours, self.gits_tree()) {
            (Ok(ours), Some(gits)) if ours == gits => Ok("clean".into()),
            (Ok(ours), gits) => Err(format!("WRONG: clean as {ours}, but git gives {gits:?}")),
            (Err(paths), None) => Ok(paths[0].kind.to_string()),
            (Err(paths), Some(_)) if paths.iter().any(|path| CAUTIOUS.contains(&path.kind)) => {
                Ok("cautious".into())
            }
            (Err(paths), Some(_)) => {
                Err(format!("needless {} at {}: {:?}", paths[0].kind, paths[0].path, paths[0].note))
            }
        }
    }
}

fn commit(repo: &Repository, message: &str, files: &Files, parent: Option<Oid>) -> Oid {
    let who = Signature::new("Test", "test@example.test", &Time::new(1_700_000_000, 0)).unwrap();
    let tree = repo.find_tree(files.write(repo)).unwrap();
    let parent = parent.map(|parent| repo.find_commit(parent).unwrap());
    repo.commit(None, &who, &who, message, &tree, &Vec::from_iter(&parent)).unwrap()
}

fn seeds() -> RangeInclusive<u64> {
    crate::support::seeds::chosen(USUAL_SEEDS)
}

#[test]
#[expect(clippy::print_stdout, reason = "--nocapture shows the tally that the docs quote")]
fn generated_histories_give_gits_verdict_and_tree() {
    let (mut tally, mut faults) = (BTreeMap::<String, usize>::new(), Vec::new());
    let mut folder = TempDir::new().unwrap();
    let repo = Repository::init(&folder).unwrap();
    for seed in seeds().chain(PAST_FAULTS.into_iter().filter(|seed| !seeds().contains(seed))) {
        let case = Case::new(&repo, seed);
        match case.judge() {
            Ok(outcome) => *tally.entry(outcome).or_default() += 1,
            Err(fault) => {
                faults.push(format!("seed {seed}, {} onto {}: {fault}", case.change, case.target));
            }
        }
    }
    println!("{tally:?}");
    folder.disable_cleanup(!faults.is_empty());
    assert!(faults.is_empty(), "in {}:\n{}", folder.path().display(), faults.join("\n"));
    if seeds().count() >= USUAL_SEEDS.count() {
        let share = |outcome| tally.get(outcome).unwrap_or(&0) * 100 / seeds().count();
        assert!(share("clean") >= 30 && share("cautious") < 2, "{tally:?}");
        assert!(tally.len() >= 12, "the generator reaches too few kinds of conflict: {tally:?}");
    }
}
