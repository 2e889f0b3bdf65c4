//! Changes to the sample project, each of which a gate that reuses results could misjudge.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use stablehand::local::sample;

use super::trial::git;

pub struct Plant {
    pub kind: &'static str,
    pub breaks: bool,
    pub file: &'static str,
    /// With nothing to replace, the file is new.
    pub old: &'static str,
    pub new: &'static str,
}

type Text = &'static str;

const fn breaking(kind: Text, file: Text, old: Text, new: Text) -> Plant {
    Plant { kind, breaks: true, file, old, new }
}

const fn harmless(kind: Text, file: Text, old: Text, new: Text) -> Plant {
    Plant { kind, breaks: false, file, old, new }
}

const BITS: Text = "include/prims/bits.h";
const CONFIG: Text = "include/prims/config.h";
const KEY: Text = "include/prims/radix_key.h";
const VERSION: Text = "include/prims/version.h";
const LIBRARY: Text = "reference/reference.cpp";
const WRAPPER: Text = "tests/run_with_seed.cmake";
const LISTS: Text = "tests/host/CMakeLists.txt";
const SCAN: Text = "include/prims/block_scan.cuh";
const MATCH: Text = "include/prims/warp_match.cuh";
const SORT: Text = "include/prims/radix_sort.cuh";

/// The host tests alone tell whether these break anything.
#[rustfmt::skip]
pub const HOST: &[Plant] = &[
    breaking("host code", BITS, "(1u << width) - 1", "(1u << width)"),
    breaking("host code", BITS, "count % size != 0", "count % size > 1"),
    breaking("host code", "include/prims/thread_reduce.h", "i < valid", "i <= valid"),
    breaking("host code", "tests/host/bits.cpp", "int main() {", "int main() { return nothing;"),
    harmless("host code", BITS, "#pragma once", "#pragma once\n// A comment."),
    breaking("constant", KEY, "key_bits = 32", "key_bits = 24"),
    breaking("constant", KEY, "0x80000000u", "0x40000000u"),
    harmless("constant", CONFIG, "radix_bits = 6", "radix_bits = 4"),
    breaking("data file", "tests/data/scan.txt", "23 25", "23 26"),
    breaking("data file", "tests/data/sort/negative.txt", "-9 -2 0", "-2 -9 0"),
    breaking("data file", "tests/data/sort/new.txt", "", "2  2 1\n2  2 1\n"),
    harmless("data file", "tests/data/sort/new.txt", "", "2  2 1\n2  1 2\n"),
    breaking("wrapper", WRAPPER, "PRIMS_SEED", "PRIMS_SED"),
    breaking("wrapper", WRAPPER, "NOT status", "status"),
    harmless("wrapper", WRAPPER, "2024", "7"),
    breaking("header read at run time", VERSION, "VERSION_PATCH", "PATCH"),
    harmless("header read at run time", VERSION, "PATCH 0", "PATCH 1"),
    breaking("shared library", LIBRARY, "total += items[i]", "total -= items[i]"),
    breaking("shared library", LIBRARY, "keys[place - 1] > key", "keys[place - 1] < key"),
    harmless("shared library", LIBRARY, "int next = 1", "int next = 0"),
    breaking("command", LISTS, "data/scan.txt", "data/sort/negative.txt"),
    breaking("command", LISTS, "COMMAND host_bits)", "COMMAND host_bits)\nset_property(TEST host.bits PROPERTY WILL_FAIL ON)"),
];

#[rustfmt::skip]
pub const DEVICE: &[Plant] = &[
    breaking("device code", SCAN, "lane >= distance", "lane > distance"),
    breaking("device code", SCAN, "other < warp", "other + 1 < warp"),
    harmless("device code", SCAN, "distance *= 2", "distance <<= 1"),
    breaking("device code", MATCH, "lanes_set : ~lanes_set", "lanes_set : peers"),
    breaking("device code", MATCH, "__all_sync", "__any_sync"),
    breaking("device code", SORT, "pass < radix_passes", "pass + 1 < radix_passes"),
    breaking("device code", SORT, "keys[start + rank]", "keys[Threads - 1 - start - rank]"),
    harmless("device code", "include/prims/barrier.cuh", "phase % 2", "phase & 1"),
    breaking("device code", "tests/gpu/barrier.cu", "threadIdx.x + step", "threadIdx.x + step + 1"),
    breaking("constant", MATCH, "Width = 32", "Width = 16"),
    breaking("constant", SCAN, "int distance = 1", "int distance = 2"),
    breaking("shared library", LIBRARY, "items[i] == value", "items[i] != value"),
];

/// Makes a repository of the sample on the branch `main`.
pub fn plot(repository: &Path, with_gpu: bool) -> Result<()> {
    sample::write(repository)?;
    let policy = [sample::POLICY, if with_gpu { sample::GPU_LANES } else { "" }].concat();
    fs::write(repository.join(".github/stablehand.toml"), policy)?;
    git(repository, &["init", "--initial-branch=main"])?;
    commit(repository, "Add the sample").map(drop)
}

impl Plant {
    /// Commits the change on top of `main`, which stays where it is.
    pub fn commit(&self, repository: &Path) -> Result<String> {
        git(repository, &["switch", "--detach", "main"])?;
        let path = repository.join(self.file);
        let text = if self.old.is_empty() { String::new() } else { fs::read_to_string(&path)? };
        ensure!(text.contains(self.old), "{} no longer has {:?}", self.file, self.old);
        fs::write(path, text.replacen(self.old, self.new, 1))?;
        let effect = if self.breaks { "breaking" } else { "harmless" };
        commit(repository, &format!("{}, {effect}: {}", self.kind, self.file))
    }
}

pub fn commit(repository: &Path, message: &str) -> Result<String> {
    git(repository, &["add", "--all"])?;
    git(repository, &["commit", "-m", message])?;
    git(repository, &["rev-parse", "HEAD"])
}
