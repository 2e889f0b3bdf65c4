//! A team at work, one random act at a time.

use fake_github::{Conclusion, Merge, Person, PullRequest, Repo, Role, State};
use fastrand::Rng;
use stablehand::config::POLICY_PATH;
use stablehand::gate::CHECK;

use super::deeds::{Change, Deeds, Wish, Word};
use super::driver::Host;
use super::project::{self, BUG, FINE, MUTE, SHARED, TARGETS, Trees};
use super::trace::Trace;

/// Says what was done, or gives `None` if there is nothing to do it to.
type Act = fn(&mut People) -> Option<String>;

/// With the weight of each.
const ACTS: &[(usize, &str, Act)] = &[
    (10, "propose", People::propose),
    (8, "merge a source", People::merge_source),
    (5, "label", People::label),
    (7, "ask", People::ask),
    (2, "unlabel", People::unlabel),
    (3, "cancel", People::cancel),
    (2, "retry", People::retry),
    (1, "ask without the right", People::ask_without_right),
    (1, "revert", People::revert),
    (2, "push to a target", People::push_to_target),
    (2, "backport by hand", People::backport_by_hand),
    (1, "propose from a fork", People::propose_from_fork),
    (2, "ok to test", People::ok_to_test),
    (4, "push to a backport", People::push_to_backport),
    (2, "edit a backport", People::edit_backport),
    (2, "close a backport", People::close_backport),
    (9, "approve", People::approve),
    (4, "merge a backport", People::merge_backport),
    (2, "retest", People::retest),
    (2, "waive", People::waive),
];

pub struct People {
    pub repo: Repo,
    pub deeds: Deeds,
    maintainer: Person,
    owner: Person,
    outsider: Person,
    bot: &'static str,
    clock: fake_github::Clock,
    random: Rng,
    trace: Trace,
    /// Makes each new name and text unique.
    serial: u32,
}

impl People {
    /// Makes their repository.
    pub fn new(host: &Host, mut random: Rng, trace: Trace) -> Self {
        let repo = host.github.repository("acme/widgets");
        let maintainer = repo.user("maintainer", Role::Write);
        let policy = project::policy(&mut random);
        trace.note("policy", policy.replace('\n', "; "));
        maintainer.commit(
            "main",
            "Start",
            &[&project::FILES[..], &[(POLICY_PATH, &policy)]].concat(),
        );
        TARGETS.iter().for_each(|target| maintainer.branch(target, "main"));
        maintainer.commit(TARGETS[1], "Go another way", &[(SHARED, "older\n")]);
        Self {
            owner: repo.user("owner", Role::Admin),
            outsider: repo.user("outsider", Role::Read),
            bot: host.github.bot(),
            clock: host.github.clock(),
            deeds: Deeds::default(),
            serial: 0,
            repo,
            maintainer,
            random,
            trace,
        }
    }

    pub fn act(&mut self) {
        let lots = ACTS.iter().flat_map(|act| std::iter::repeat_n(act, act.0));
        let lots: Vec<_> = lots.collect();
        loop {
            let (_, name, act) = lots[self.random.usize(..lots.len())];
            if let Some(detail) = act(self) {
                return self.trace.note(name, detail);
            }
        }
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.random.u8(..times) == 0
    }

    fn name(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    fn content(&mut self) -> String {
        match (self.random.u8(..20), self.random.choice(&self.deeds.changes)) {
            (0..3, _) => BUG.into(),
            (3, _) => MUTE.into(),
            (4..9, Some(other)) => project::without(&other.test),
            _ => FINE.into(),
        }
    }

    fn method(&mut self) -> Merge {
        self.random.choice([Merge::Squash, Merge::Squash, Merge::Commit, Merge::Rebase]).unwrap()
    }

    fn comment(&mut self, by: &Person, pull: u64, text: String) -> String {
        let id = by.comment(pull, &text);
        if text.starts_with("/backport") {
            self.deeds.commands.push(id);
        }
        self.deeds.comments.insert(id, text.clone());
        format!("#{pull} {text}")
    }

    fn commit(&mut self, branch: &str, message: &str, files: &[(&str, &str)]) -> String {
        let commit = self.maintainer.commit(branch, message, files);
        self.deeds.commits.push((commit, branch.into()));
        format!("{branch} {files:?}")
    }

    fn wish(&mut self, source: u64, target: &'static str) -> &mut Wish {
        self.deeds.wishes.entry((source, target)).or_default()
    }

    fn say(&mut self, source: u64, target: &'static str, word: Word) {
        let now = self.clock.now();
        self.wish(source, target).say(word, now);
    }

    /// Most go to one branch, where they get in each other's way.
    fn target(&mut self) -> &'static str {
        TARGETS[usize::from(self.one_in(4))]
    }

    fn change(&mut self) -> Option<Change> {
        self.random.choice(&self.deeds.changes).cloned()
    }

    fn asked(&mut self) -> Option<(u64, &'static str)> {
        self.random.choice(self.deeds.wishes.keys().copied())
    }

    fn backport(&mut self, wanted: impl Fn(&PullRequest) -> bool) -> Option<PullRequest> {
        let mut open = self.repo.pulls();
        open.retain(|pull| pull.state == State::Open && pull.base != "main" && wanted(pull));
        self.random.choice(open)
    }
}

/// On `main`.
impl People {
    fn propose(&mut self) -> Option<String> {
        let (test, content, is_shared) = (self.name("change"), self.content(), self.one_in(4));
        let (path, line) = (project::path(&test), format!("{test}\n"));
        let files = [(&*path, &*content), (SHARED, &line)];
        let files = &files[..if is_shared { 2 } else { 1 }];
        let pull = self.maintainer.propose("main", &format!("Add {test}"), files);
        let shown = format!("{files:?}");
        self.deeds.changes.push(Change { pull, test, content, is_shared, is_reverted: false });
        let label = (!self.one_in(3)).then(|| self.label_one(pull));
        let merge = (!self.one_in(4)).then(|| self.merge(pull));
        Some(format!("#{pull} {shown} {label:?} {merge:?}"))
    }

    fn merge(&mut self, pull: u64) -> Option<String> {
        let method = self.method();
        self.maintainer.try_merge(pull, method).ok().map(|_| format!("#{pull} {method:?}"))
    }

    fn merge_source(&mut self) -> Option<String> {
        let change = self.change()?;
        self.merge(change.pull)
    }

    fn label_one(&mut self, pull: u64) -> Option<String> {
        let target = self.target();
        let label = format!("backport {target}");
        (!self.repo.pull(pull).labels.contains(&label)).then(|| {
            self.maintainer.label(pull, &label);
            self.say(pull, target, Word::Wanted);
            format!("#{pull} {label}")
        })
    }

    fn label(&mut self) -> Option<String> {
        let change = self.change()?;
        self.label_one(change.pull)
    }

    fn unlabel(&mut self) -> Option<String> {
        let (pull, target) = self.asked()?;
        let label = format!("backport {target}");
        self.repo.pull(pull).labels.contains(&label).then(|| {
            self.maintainer.unlabel(pull, &label);
            let by_label_alone = self.wish(pull, target).asks == 1;
            self.say(pull, target, if by_label_alone { Word::Cancelled } else { Word::Open });
            format!("#{pull} {label}")
        })
    }

    fn ask(&mut self) -> Option<String> {
        let (pull, target) = (self.change()?.pull, self.target());
        self.say(pull, target, Word::Wanted);
        Some(self.comment(&self.maintainer.clone(), pull, format!("/backport {target}")))
    }

    fn ask_without_right(&mut self) -> Option<String> {
        let (pull, target) = (self.change()?.pull, self.target());
        self.wish(pull, target);
        Some(self.comment(&self.outsider.clone(), pull, format!("/backport {target}")))
    }

    fn cancel(&mut self) -> Option<String> {
        let (pull, target) = self.asked()?;
        self.say(pull, target, Word::Cancelled);
        Some(self.comment(&self.maintainer.clone(), pull, format!("/backport cancel {target}")))
    }

    fn retry(&mut self) -> Option<String> {
        let (pull, target) = self.asked()?;
        let was_wanted = self.wish(pull, target).last_word() == Word::Wanted;
        self.say(pull, target, Word::Wanted);
        // There is nothing to retry if the daemon never saw the label that has come and gone.
        if !was_wanted {
            self.say(pull, target, Word::Open);
        }
        Some(self.comment(&self.maintainer.clone(), pull, format!("/backport retry {target}")))
    }

    fn revert(&mut self) -> Option<String> {
        let change = self.random.choice(&mut self.deeds.changes)?;
        let landed = self.repo.pull(change.pull).merge_commit?;
        (!change.is_shared && !change.is_reverted).then(|| {
            change.is_reverted = true;
            self.maintainer.revert("main", &landed);
            format!("#{}", change.pull)
        })
    }
}

/// On the maintenance branches.
impl People {
    fn push_to_target(&mut self) -> Option<String> {
        let (target, test, content) = (self.target(), self.name("pushed"), self.content());
        Some(self.commit(target, &format!("Add {test}"), &[(&project::path(&test), &content)]))
    }

    fn backport_by_hand(&mut self) -> Option<String> {
        let (source, target) = self.asked()?;
        let change = self.deeds.changes.iter().find(|change| change.pull == source)?.clone();
        let (landed, path) = (self.repo.pull(source).merge_commit?, project::path(&change.test));
        // Under the name that the daemon would choose, as its advice on a conflict says.
        let own = self.name("by-hand-");
        let branch = self.random.choice([own, format!("backport-{source}-to-{target}")])?;
        if self.repo.file(target, &path).is_some() || self.repo.has(&branch) {
            return None;
        }
        self.maintainer.branch(&branch, target);
        let title = format!("Add {}", change.test);
        let message = format!("{title}\n\n(cherry picked from commit {landed})");
        let pushed = self.commit(&branch, &message, &[(&path, &change.content)]);
        let pull = (!self.one_in(4)).then(|| self.maintainer.open_pull(&branch, target, &title));
        Some(format!("{pushed} {pull:?}"))
    }

    fn propose_from_fork(&mut self) -> Option<String> {
        let (target, test, content) = (self.target(), self.name("forked"), self.content());
        let branch = format!("outsider:{test}");
        self.outsider.branch(&branch, target);
        self.outsider.commit(&branch, &test, &[(&project::path(&test), &content)]);
        let pull = self.outsider.open_pull(&branch, target, &test);
        self.deeds.untrusted.insert(test);
        Some(format!("#{pull} {content:?}"))
    }

    fn ok_to_test(&mut self) -> Option<String> {
        let pull = self.backport(|pull| pull.author == "outsider")?;
        self.deeds.untrusted.remove(&pull.title);
        let command = format!("/ok to test {}", pull.head_sha);
        Some(self.comment(&self.maintainer.clone(), pull.number, command))
    }

    fn push_to_backport(&mut self) -> Option<String> {
        let pull = self.backport(|pull| pull.author != "outsider")?;
        let (test, content) = (self.name("added"), self.content());
        Some(self.commit(&pull.head, &format!("Add {test}"), &[(&project::path(&test), &content)]))
    }

    fn edit_backport(&mut self) -> Option<String> {
        let (pull, text) = (self.backport(|_| true)?, self.name("Note for reviewers "));
        let kept = if self.one_in(2) { &*pull.body } else { "" };
        self.maintainer.edit_body(pull.number, &format!("{text}\n\n{kept}"));
        self.deeds.bodies.insert(pull.number, text);
        Some(format!("#{} keeping {} bytes", pull.number, kept.len()))
    }

    fn close_backport(&mut self) -> Option<String> {
        let pull = self.backport(|_| true)?;
        self.maintainer.close(pull.number);
        self.deeds.closed.insert(pull.number);
        let served = self
            .deeds
            .wishes
            .keys()
            .copied()
            .find(|&(source, target)| pull.author == self.bot && serves(&pull, source, target));
        if let Some((source, target)) = served {
            self.say(source, target, Word::Open);
        }
        Some(format!("#{}", pull.number))
    }

    fn approve(&mut self) -> Option<String> {
        let pull = self.backport(|_| true)?;
        self.owner.approve(pull.number);
        self.deeds.approved.insert(pull.head_sha);
        Some(format!("#{}", pull.number))
    }

    /// Now and then without looking at the check.
    fn merge_backport(&mut self) -> Option<String> {
        let pull = self.backport(|_| true)?;
        let check = self.repo.check_run(&pull.head_sha, CHECK).and_then(|check| check.conclusion);
        if check != Some(Conclusion::Success) && !self.one_in(4) {
            return None;
        }
        let merged = self.merge(pull.number)?;
        self.deeds.untrusted.remove(&pull.title);
        Some(merged)
    }

    fn retest(&mut self) -> Option<String> {
        let pull = self.backport(|_| true)?;
        let check = self.repo.check_run(&pull.head_sha, CHECK);
        match (self.random.choice(["/retest", "/retest full", "the button"])?, check) {
            ("the button", check) => {
                check.filter(|check| check.conclusion.is_some()).map(|check| {
                    self.maintainer.rerun(check.id);
                    format!("#{} by the button", pull.number)
                })
            }
            (command, _) => {
                Some(self.comment(&self.maintainer.clone(), pull.number, command.into()))
            }
        }
    }

    fn waive(&mut self) -> Option<String> {
        let (pull, trees) = (self.backport(|_| true)?, Trees::at(&self.repo.path()));
        let test = self.random.choice(trees.tests(trees.tree(&pull.head_sha)).failing())?;
        let by = if self.one_in(3) {
            self.maintainer.clone()
        } else {
            self.deeds.waived.insert((pull.head_sha, test.clone()));
            self.owner.clone()
        };
        Some(self.comment(&by, pull.number, format!("/waive {test} it is known")))
    }
}

/// Whether a pull request of the daemon's is its backport of `source` to `target`.
pub fn serves(pull: &PullRequest, source: u64, target: &str) -> bool {
    pull.head.starts_with(&format!("backport-{source}-to-{target}"))
}
