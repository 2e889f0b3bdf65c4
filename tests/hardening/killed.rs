//! `kill -9`, at the worst moments and at any moment.

use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{assert_databases_are_whole, assert_served_once};
use crate::stories::harness::{LABEL, Story};

/// What one backport does to GitHub, in order. Its check is updated last, when the run ends.
const EFFECTS: [&str; 5] = [
    "POST */git-receive-pack",
    "POST */pulls",
    "POST */check-runs",
    "POST */comments",
    "PATCH */check-runs/*",
];

fn ask(story: &Story, name: &str) -> u64 {
    let source = story.merged(name, &[(name, "fixed\n")]);
    story.maintainer.label(source, LABEL);
    source
}

fn pid(story: &Story) -> Pid {
    story.daemon.as_ref().unwrap().pid()
}

#[test]
fn a_kill_between_any_effect_and_its_reply_repeats_nothing() {
    let mut story = Story::begin("");
    let mut sources = Vec::new();
    for (index, effect) in EFFECTS.into_iter().enumerate() {
        let (daemon, (killed, death)) = (pid(&story), mpsc::channel());
        story
            .github
            .after(effect, move || killed.send(kill_process(daemon, Signal::KILL)).unwrap());
        sources.push(ask(&story, &format!("fix-{index}")));
        death.recv_timeout(Duration::from_secs(240)).expect(effect).unwrap();
        story.kill();
        story.start();
        assert_served_once(&story, &sources);
    }
    assert_eq!(story.repo.all_check_runs().len(), sources.len());
    assert_eq!(story.github.count("POST */git-receive-pack"), sources.len());
    assert_databases_are_whole(&story);
}

#[test]
fn kills_at_random_moments_lose_and_repeat_nothing() {
    let mut story = Story::begin("");
    let (mut sources, mut random) = (Vec::new(), fastrand::Rng::with_seed(9));
    for round in 0..24 {
        if round % 4 == 0 {
            sources.push(ask(&story, &format!("fix-{round}")));
        }
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        story.kill();
        story.launch();
    }
    story.settle();
    assert_served_once(&story, &sources);
    assert!(story.backports().iter().all(|backport| story.runs(backport.number) == 1));
    assert_databases_are_whole(&story);
}
