//! Which commits a merged pull request left on `main`.

use git2::Oid;
use stablehand::git::{self, MergeMethod, Merged};

use super::{Project, text};

impl Project {
    /// Opens a branch from `main` with a commit for each name, adding a file of that name.
    fn propose(&self, branch: &str, names: &[&str]) -> Vec<Oid> {
        self.git(&["branch", branch, "main"]);
        names
            .iter()
            .map(|name| self.commit(branch, &format!("Add {name}"), &[(name, name)]))
            .collect()
    }

    fn squash(&self, branch: &str, subject: &str) -> Oid {
        self.on("main", &["merge", "--squash", branch]);
        self.commit("main", subject, &[])
    }

    /// Copies `commits` to `main`, as GitHub's rebase does, and returns the copies.
    fn rebase(&self, commits: &[Oid]) -> Vec<Oid> {
        commits
            .iter()
            .map(|commit| self.on("main", &["cherry-pick", &commit.to_string()]))
            .collect()
    }

    fn merge(&self, into: &str, branch: &str) -> Oid {
        self.on(into, &["merge", "--no-ff", "--no-edit", branch])
    }

    /// GitHub's `base.sha` is stale, so the oldest possible one stands in for it.
    fn merged(&self, merge: Oid, head: &str) -> Merged {
        let merged = git::merged_commits(&self.repo, merge, self.id(head), self.id("rel")).unwrap();
        if merged.commits.len() < 10 {
            let unaided = git::find_merged(&self.repo, self.id("main"), self.id(head), 99).unwrap();
            assert_eq!(unaided.as_ref(), Some(&merged), "git alone gives the same answer");
        }
        merged
    }

    fn backported_paths(&self, merged: &Merged) -> Vec<String> {
        let picked = self.pick_cleanly(&merged.commits);
        git::changed_paths(&self.repo, self.id("rel"), picked.commit).unwrap()
    }
}

#[test]
fn a_squash_is_not_mistaken_for_a_rebase() {
    let project = Project::new(&[]);
    project.propose("fix", &["a", "b", "c"]);
    project.commit("main", "Add x", &[("x", "x")]);
    project.commit("main", "Add y", &[("y", "y")]);
    let squash = project.squash("fix", "Add c");

    let merged = project.merged(squash, "fix");
    assert_eq!((merged.method, &merged.commits[..]), (MergeMethod::Squash, &[squash][..]));
    assert_eq!(project.backported_paths(&merged), ["a", "b", "c"]);
}

#[test]
fn a_rebase_gives_every_commit_by_its_id_on_main() {
    let project = Project::new(&[]);
    let own = project.propose("fix", &["a", "b", "c"]);
    project.commit("main", "Add x", &[("x", "x")]);
    let copies = project.rebase(&own);

    let merged = project.merged(copies[2], "fix");
    assert_eq!((merged.method, &merged.commits), (MergeMethod::Rebase, &copies));
    let tip = project.pick_cleanly(&merged.commits).commit.to_string();
    let origins = project.git(&["log", "--reverse", "--format=%b", &format!("rel..{tip}")]);
    let expected = copies.iter().map(|id| format!("(cherry picked from commit {id})"));
    assert_eq!(origins, expected.collect::<Vec<_>>().join("\n\n"));
}

#[test]
fn a_rebase_that_dropped_a_commit_takes_nothing_older() {
    let project = Project::new(&[]);
    let own = project.propose("fix", &["a", "b", "c", "d"]);
    project.commit("main", "Add b first (#1)", &[("b", "b")]);
    let copies = project.rebase(&[own[0], own[2], own[3]]);
    assert_eq!(project.merged(copies[2], "fix").commits, copies);
}

#[test]
fn a_stacked_pull_request_leaves_out_the_one_below_it() {
    let project = Project::new(&[]);
    let own = project.propose("upper", &["a", "b", "c"]);
    project.commit("main", "Add x", &[("x", "x")]);
    let lower = project.rebase(&own[..1])[0];
    let copies = project.rebase(&own[1..]);
    assert_eq!(
        git::merged_commits(&project.repo, copies[1], own[2], lower).unwrap().commits,
        copies
    );
}

#[test]
fn a_merge_of_main_into_the_pull_request_is_left_out() {
    let project = Project::new(&[]);
    let first = project.propose("fix", &["a"])[0];
    project.commit("main", "Add x", &[("x", "x")]);
    project.merge("fix", "main");
    let second = project.commit("fix", "Add b", &[("b", "b")]);

    let merged = project.merged(project.merge("main", "fix"), "fix");
    let commits = vec![first, second];
    assert_eq!(merged, Merged { method: MergeMethod::MergeCommit, commits, edited_merges: vec![] });
    assert_eq!(project.backported_paths(&merged), ["a", "b"]);
}

#[test]
fn an_inner_merge_with_its_own_edit_is_reported() {
    let project = Project::new(&[("f", &text(&[]))]);
    project.propose("fix", &["a"]);
    project.commit("main", "Add x", &[("x", "x")]);
    project.on("fix", &["merge", "--no-commit", "main"]);
    let inner: Oid =
        project.tree.commit("Merge main", &[("f", &text(&[(3, "slipped in")]))]).parse().unwrap();
    let merge = project.merge("main", "fix");
    assert_eq!(project.merged(merge, "fix").edited_merges, [inner]);

    let whole = project.pick_cleanly(&[merge]).commit;
    assert_eq!(git::changed_paths(&project.repo, project.id("rel"), whole).unwrap(), ["a", "f"]);
}

#[test]
fn a_queue_batch_gives_each_pull_request_its_own_change_in_mains_order() {
    let project = Project::new(&[]);
    let names = ["one", "two", "three"];
    names.iter().for_each(|name| drop(project.propose(&format!("pr-{name}"), &[name])));
    let merges = [
        project.squash("pr-one", "Add one (#1)"),
        project.merge("main", "pr-two"),
        project.squash("pr-three", "Add three (#3)"),
    ];
    for (merge, name) in merges.into_iter().zip(names) {
        assert_eq!(project.backported_paths(&project.merged(merge, &format!("pr-{name}"))), [name]);
    }
    assert_eq!(
        git::oldest_first(&project.repo, &[merges[2], merges[0], merges[1]]).unwrap(),
        merges
    );
}

#[test]
fn a_head_that_was_pushed_directly_gives_the_commits_since_its_base() {
    let project = Project::new(&[]);
    let base = project.commit("main", "Add x", &[("x", "x")]);
    let own = project.propose("fix", &["a", "b"]);
    let merged = git::merged_commits(&project.repo, own[1], own[1], base).unwrap();
    assert_eq!((merged.method, merged.commits), (MergeMethod::FastForward, own));
}

#[test]
fn neither_the_head_branch_nor_the_old_base_is_needed() {
    let project = Project::new(&[]);
    let own = project.propose("fix", &["a", "b"]);
    project.commit("main", "Add x", &[("x", "x")]);
    let copies = project.rebase(&own);
    project.git(&["branch", "--delete", "--force", "fix"]);
    project.git(&["branch", "--move", "main", "trunk"]);
    let unknown = Oid::from_bytes(&[7; 20]).unwrap();
    assert_eq!(
        git::merged_commits(&project.repo, copies[1], own[1], unknown).unwrap().commits,
        copies
    );
}

#[test]
fn a_pull_request_longer_than_github_lists_arrives_whole() {
    let project = Project::new(&[]);
    let repo = &project.repo;
    let who = git2::Signature::now("Test", "test@example.test").unwrap();
    let append = |parent: Oid, step: usize| {
        let parent = repo.find_commit(parent).unwrap();
        let mut tree = repo.treebuilder(Some(&parent.tree().unwrap())).unwrap();
        tree.insert("count", repo.blob(step.to_string().as_bytes()).unwrap(), 0o100644).unwrap();
        let tree = repo.find_tree(tree.write().unwrap()).unwrap();
        repo.commit(None, &who, &who, "Count", &tree, &[&parent]).unwrap()
    };
    let head = (1..=260).fold(project.id("main"), append);
    let landed = (1..=260).fold(project.commit("main", "Add x", &[("x", "x")]), append);

    let merged = project.merged(landed, &head.to_string());
    assert_eq!(merged.commits.len(), 260);
    let tip = project.pick_cleanly(&merged.commits).commit;
    assert_eq!(project.git(&["rev-list", "--count", &format!("rel..{tip}")]), "260");
    assert_eq!(project.file(tip, "count").unwrap(), "260");
}
