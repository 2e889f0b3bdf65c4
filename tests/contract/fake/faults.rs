use std::time::Duration;

use fake_github::{Failure, Limits, When};
use serde_json::json;

use super::{Client, Scene};

#[test]
fn some_failures_hide_a_write_that_happened() {
    let Scene { github, repo, bot, .. } = Scene::new();
    let cases = [
        (Failure::Status(500), 500, 0),
        (Failure::Disconnect, 0, 0),
        (Failure::SecondaryLimit { status: 429, seconds: 7 }, 429, 0),
        (Failure::PrimaryLimit { seconds: 7 }, 403, 0),
        (Failure::StatusAfter(502), 502, 1),
        (Failure::ReplyLost, 0, 2),
    ];
    for (failure, status, issues) in cases {
        github.fail("POST */issues", failure, When::Times(1));
        bot.get("/issues").ok();
        assert_eq!(bot.post("/issues", json!({"title": "Bug"})).status, status, "{failure:?}");
        assert_eq!((repo.issues().len(), github.writes().len()), (issues, issues), "{failure:?}");
    }
    bot.post("/issues", json!({"title": "Bug"})).ok();
    assert_eq!((github.count("POST /repos/*"), github.calls()), (7, 14));
}

#[test]
fn a_seed_repeats_its_failures() {
    let Scene { github, bot, .. } = Scene::new();
    github.fail("GET */labels", Failure::Status(503), When::Rate(0.5));
    let run = |seed| {
        github.seed(seed);
        [(); 12].map(|()| bot.get("/labels").status)
    };
    let first = run(1);
    assert!(first.contains(&200) && first.contains(&503));
    assert_eq!(run(1), first);
    github.heal();
    assert_eq!(run(1), [200; 12]);
}

#[test]
fn the_primary_limit_resets_after_an_hour_and_spares_unchanged_answers() {
    let Scene { github, repo, bot, .. } = Scene::new();
    github.set_limits(Limits { requests_per_hour: 2, ..Limits::default() });
    let first = bot.get("/labels");
    let again = bot.send("GET", "/labels", ("if-none-match", first.header("etag")), b"");
    assert_eq!((again.status, again.header("x-ratelimit-remaining")), (304, "1"));
    bot.get("/labels").ok();
    let refusal = bot.get("/labels");
    refusal.refused(403, "API rate limit exceeded");
    assert_eq!([refusal.header("x-ratelimit-remaining"), refusal.header("retry-after")], ["0", ""]);

    let other = Client::installation(&github, &github.repository("other/tools"), json!({}));
    other.get("/repos/other/tools").ok();
    github.clock().advance(Duration::from_secs(3600));
    Client::installation(&github, &repo, json!({})).get("/repos/acme/widgets").ok();
}

#[test]
fn secondary_limits_say_how_long_to_wait() {
    let Scene { github, bot, .. } = Scene::new();
    let clock = github.clock();
    clock.set(clock.now());
    let limits = Limits { creations_per_minute: 2, creations_per_hour: 3, ..Limits::default() };
    github.set_limits(limits);
    let wait = || bot.post("/issues", json!({"title": "Bug"})).header("retry-after").to_owned();
    assert_eq!([wait(), wait(), wait()], ["", "", "60"]);
    clock.advance(Duration::from_secs(60));
    assert_eq!([wait(), wait()], ["", "3540"]);

    github.set_limits(Limits { points_per_minute: 6, ..limits });
    bot.get("/issues").ok();
    bot.get("/issues").refused(403, "secondary rate limit");
}
