//! Replays backports through the real binary. For each, the default branch is put back to just
//! before the source, and a labelled pull request with the source's change is squashed onto it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use fake_github::{Exchange, FakeGitHub, Level, Limits, Merge, Role};
use stablehand::config::Config;
use tempfile::TempDir;

use crate::figures::{Times, print_load};
use crate::picks::{Pick, read_picks};
use crate::stories::harness::Story;
use crate::support::git;

const TARGET: &str = "branch/benchmark";
const LABEL: &str = "backport branch/benchmark";
/// How far the target trails the source, when no list says where it stood.
const DISTANCE: usize = 50;
const LONGEST_P95: Duration = Duration::from_secs(1);
const MOST_CALLS: usize = 15;

#[derive(Args)]
pub struct Latency {
    /// It is only read
    repository: PathBuf,
    /// Tab-separated, with the columns `onto` and `sources`; by default, the newest commits
    picks: Option<PathBuf>,
    /// How many to replay, spread evenly over the list
    #[arg(long, default_value_t = 100)]
    count: usize,
}

struct Opened {
    took: Duration,
    /// The part of it that the fake spent answering, git's server included.
    in_the_fake: Duration,
    calls: usize,
    /// Until the daemon is idle again, with the check and the status comment written.
    all_calls: usize,
}

impl Latency {
    pub fn measure(&self) -> Result<()> {
        let picks = self.picks.as_deref().map_or_else(|| Ok(self.newest()), read_picks)?;
        let count = self.count.min(picks.len());
        let mut story = stage(&self.repository)?;
        story.start();
        let chosen = (0..count).map(|index| &picks[index * picks.len() / count]);
        let opened: Vec<_> = chosen.filter_map(|pick| replay(&story, pick)).collect();
        if let Some(warning) = story.log().lines().find(|line| line.contains(" WARN ")) {
            bail!("the daemon had trouble: {warning}");
        }
        ensure!(!opened.is_empty(), "no pick was clean");

        let times = Times::of(opened.iter().map(|opened| opened.took));
        let total = |part: fn(&Opened) -> Duration| opened.iter().map(part).sum::<Duration>();
        let share =
            total(|opened| opened.in_the_fake).div_duration_f64(total(|opened| opened.took));
        let most = |calls: fn(&Opened) -> usize| opened.iter().map(calls).max().unwrap_or_default();
        let (calls, all_calls) = (most(|opened| opened.calls), most(|opened| opened.all_calls));
        println!(
            "{} of {count} opened a pull request; the rest conflict or are held",
            opened.len()
        );
        println!("webhook to open pull request: {times}");
        println!("the fake's share of that time: {:.0}%", share * 100.0);
        println!("most API calls: {calls} until it is open, {all_calls} until the daemon is idle");
        print_load()?;
        ensure!(times.percentile(95) < LONGEST_P95, "p95 is over {LONGEST_P95:?}");
        ensure!(calls <= MOST_CALLS, "a backport took over {MOST_CALLS} API calls");
        Ok(())
    }

    fn newest(&self) -> Vec<Pick> {
        let most = format!("--max-count={}", self.count + DISTANCE);
        let log = git(&self.repository, &["rev-list", "--first-parent", &most, "HEAD"]);
        let commits: Vec<_> = log.lines().collect();
        let pairs = commits.iter().zip(commits.iter().skip(DISTANCE));
        pairs.map(|(&source, &onto)| Pick { onto: onto.into(), source: source.into() }).collect()
    }
}

fn stage(repository: &Path) -> Result<Story> {
    let github = FakeGitHub::start();
    github.set_limits(Limits::NONE);
    github.grant("workflows", Level::Write);
    let repo = github.import("acme/widgets", repository)?;
    repo.number_from(1_000_000);
    let people = [("maintainer", Role::Write), ("owner", Role::Admin), ("outsider", Role::Read)];
    let [maintainer, owner, outsider] = people.map(|(login, role)| repo.user(login, role));
    let folder = TempDir::new()?;
    let story = Story { daemon: None, github, repo, maintainer, owner, outsider, folder };
    story.configure("", "");
    // The first fetch is not what is measured, so the daemon starts with its mirror in place.
    let mirror = Config::load(&story.config())?.mirror(story.repository_id());
    git(repository, &["clone", "--quiet", "--bare", "--shared", ".", &mirror.to_string_lossy()]);
    Ok(story)
}

fn replay(story: &Story, Pick { onto, source }: &Pick) -> Option<Opened> {
    let Story { github, repo, maintainer, .. } = story;
    let (main, original) = (repo.default_branch(), repo.show(source));
    maintainer.branch(&main, original.parents.first()?);
    maintainer.branch(TARGET, onto);
    maintainer.branch("proposal", source);
    let pull = maintainer.open_pull("proposal", &main, original.subject());
    maintainer.label(pull, LABEL);
    story.settle();

    github.webhooks().hold();
    maintainer.merge(pull, Merge::Squash);
    let (earlier, sent_at) = (github.requests().len(), github.clock().now());
    github.webhooks().release();
    story.settle();
    let requests = github.requests().split_off(earlier);

    maintainer.unlabel(pull, LABEL);
    story.settle();

    let until_open = &requests[..=requests.iter().position(|call| call.is("POST */pulls"))?];
    let opening = until_open.last()?;
    let calls = |requests: &[Exchange]| requests.iter().filter(|call| call.is_api_call()).count();
    Some(Opened {
        took: (opening.at - sent_at).to_std().ok()? + opening.took,
        in_the_fake: until_open.iter().map(|call| call.took).sum(),
        calls: calls(until_open),
        all_calls: calls(&requests),
    })
}
