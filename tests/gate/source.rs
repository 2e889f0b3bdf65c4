//! A job's source is what a clone has.

use stablehand_verify::job::Origin;
use stablehand_verify::run::{Purpose, Revision};
use stablehand_verify::verdict::Report;

use super::rig::{HOST_LANE, Rig, expect};
use crate::support::{self, WorkTree};

const ALLOW: [&str; 2] = ["-c", "protocol.file.allow=always"];

fn add_submodule(tree: &WorkTree, from: &WorkTree, path: &str) {
    let words = ["submodule", "add", "-q", from.path().to_str().unwrap(), path];
    tree.git(&[&ALLOW[..], &words].concat());
}

/// Gates `head` from a bare copy, which has nothing but git's own objects.
fn gate_a_mirror(rig: &Rig, head: &Revision, url: &str) -> Report {
    let mirror = tempfile::tempdir().unwrap();
    support::git(
        mirror.path(),
        &["clone", "-q", "--bare", rig.repository.path().to_str().unwrap(), "."],
    );
    let head = Revision::of_commit(mirror.path(), &head.commit).unwrap();
    head.source().fetch_from(&Origin { url: url.into(), ..Origin::default() }).unwrap();
    // As for a cluster, whose nodes cannot see the mirror.
    let staged = head.source().staged_in(&rig.path("staged")).unwrap();
    rig.run(&rig.spec(Purpose::Scheduled, &Revision { repository: staged.repository, ..head }))
}

#[test]
fn nested_submodules_arrive_and_one_from_elsewhere_is_named() {
    let (rig, outer, inner) = (Rig::new(HOST_LANE), WorkTree::new(), WorkTree::new());
    inner.commit("Inner", &[("deep", "here")]);
    add_submodule(&outer, &inner, "inner");
    outer.commit("Outer", &[]);
    add_submodule(&rig.repository, &outer, "third party");
    let head = rig.commit(&[("a", "cd $SOURCE/third*; grep here inner/deep && git log -1")]);

    let refused = gate_a_mirror(&rig, &head, "http://127.0.0.1:9/acme/app.git");
    let gap = &refused.lanes[0].gaps[0];
    assert!(gap.starts_with("the submodule third party could not be fetched"), "{gap}");
    assert!(gap.contains("is a path"), "{gap}");
    expect(&gate_a_mirror(&rig, &head, rig.repository.path().to_str().unwrap()), "pass");
}

#[test]
fn large_files_have_their_content() {
    let rig = Rig::new(HOST_LANE);
    rig.repository.git(&["lfs", "install", "--local"]);
    rig.repository.git(&["lfs", "track", "*.bin"]);
    rig.repository.write("table.bin", "the real content");
    let head = rig.commit(&[("a", "cd $SOURCE; grep real table.bin && git diff --quiet")]);

    let gap = &gate_a_mirror(&rig, &head, "http://127.0.0.1:9/acme/app.git").lanes[0].gaps[0];
    assert!(gap.starts_with("the LFS file table.bin could not be fetched"), "{gap}");
    expect(&gate_a_mirror(&rig, &head, rig.repository.path().to_str().unwrap()), "pass");
}

#[test]
fn history_and_tags_are_there_and_the_configuration_is_not() {
    let rig = Rig::new(HOST_LANE);
    rig.commit(&[]);
    rig.repository.git(&["tag", "-am", "One", "v1"]);
    rig.repository.git(&["config", "http.extraHeader", "the-secret"]);
    let config = rig.repository.path().join(".git/config");
    let test = format!(
        "cd $SOURCE; git describe --dirty | grep -x 'v1-1-g[0-9a-f]*' &&
        ! git config --list | grep secret && test ! -e {}",
        config.display()
    );
    let head = rig.commit(&[("a", &test)]);
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "pass");
    rig.repository.git(&["tag", "-am", "Two", "v2"]);
    expect(&rig.run(&rig.spec(Purpose::Backport, &head)), "fail; a: failing");
}
