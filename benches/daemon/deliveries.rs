//! A flood of webhooks. Each leaves on schedule, on a connection of its own, and is timed from
//! when it was due to leave, so that a slow answer cannot hide the wait of those behind it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fake_github::{Conclusion, Delivery, Limits, Merge, Webhooks};
use stablehand::store::{self, Store};

use crate::figures::{Times, print_load};
use crate::stories::harness::Story;

const COUNT: usize = 10_000;
const INTERVAL: Duration = Duration::from_millis(2);
const SENDERS: usize = 128;
const PULLS: usize = 100;
const LONGEST_P99: Duration = Duration::from_millis(50);
const MOST_MEGABYTES: f64 = 150.0;

pub fn measure() -> Result<()> {
    let mut story = Story::stage("");
    story.github.set_limits(Limits::default());
    // The workers act on the deliveries meanwhile, at the pace that they keep in production.
    let listeners = "[webhooks]\nlisten = \"127.0.0.1:0\"\n[board]\nlisten = \"127.0.0.1:0\"\n";
    story.github.write_config(story.folder.path(), listeners)?;
    story.start();
    let models = a_working_day(&story);
    let numbered = |(serial, model): (usize, &Delivery)| {
        let mut delivery = model.clone();
        delivery.guid = format!("00000000-0000-4000-9000-{serial:012x}");
        delivery
    };
    let flood: Vec<_> = models.iter().cycle().take(COUNT).enumerate().map(numbered).collect();

    let answers = send(&story.github.webhooks(), &flood);
    let megabytes = peak_megabytes(&story)?;
    story.kill();

    let refused = answers.iter().filter(|(status, _)| *status != 202).count();
    let (lost, times) =
        (count_lost(&story, &flood)?, Times::of(answers.iter().map(|(_, took)| *took)));
    let sizes = flood.iter().map(|delivery| delivery.body.len() / 1000);
    let bytes: usize = flood.iter().map(|delivery| delivery.body.len()).sum();
    println!(
        "{COUNT} deliveries, {} MB in all, the largest {} kB",
        bytes / 1_000_000,
        sizes.max().unwrap_or_default()
    );
    println!("answered in: {times}");
    println!("not accepted: {refused}; not in the store after kill -9: {lost}");
    println!("peak memory: {megabytes:.0} MB; API calls meanwhile: {}", story.github.calls());
    print_load()?;
    ensure!(refused == 0 && lost == 0, "deliveries were lost");
    ensure!(times.percentile(99) < LONGEST_P99, "p99 is over {LONGEST_P99:?}");
    ensure!(megabytes < MOST_MEGABYTES, "the daemon took over {MOST_MEGABYTES} MB");
    Ok(())
}

/// The deliveries of pull requests that are opened, checked, discussed, approved and merged.
fn a_working_day(story: &Story) -> Vec<Delivery> {
    story.github.webhooks().hold();
    let description = "A line of the description, which explains the change.\n".repeat(40);
    for serial in 0..PULLS {
        let (branch, title) = (format!("topic-{serial}"), format!("Change {serial}"));
        let head = story.maintainer.commit(&branch, &title, &[(&branch, &title)]);
        let pull = story.maintainer.open_pull_with_body(&branch, "main", &title, &description);
        story.repo.outside_check(&head, "build", Some(Conclusion::Success));
        story.outsider.comment(pull, "This mends it for me too.");
        story.owner.approve(pull);
        story.maintainer.merge(pull, Merge::Squash);
    }
    story.github.webhooks().take()
}

/// The status of each answer, and how long after the delivery was due it came.
fn send(webhooks: &Webhooks, flood: &[Delivery]) -> Vec<(u16, Duration)> {
    let (next, start) = (AtomicUsize::new(0), Instant::now() + Duration::from_millis(200));
    let send_next = || {
        let serial = next.fetch_add(1, Ordering::Relaxed);
        let (delivery, due) = (flood.get(serial)?, start + INTERVAL * serial as u32);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        Some((webhooks.deliver(delivery), due.elapsed()))
    };
    std::thread::scope(|scope| {
        let senders = [(); SENDERS]
            .map(|()| scope.spawn(|| std::iter::from_fn(send_next).collect::<Vec<_>>()));
        senders.into_iter().flat_map(|sender| sender.join().expect("a sender")).collect()
    })
}

fn peak_megabytes(story: &Story) -> Result<f64> {
    let pid = story.daemon.as_ref().context("the daemon is not running")?.pid();
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero()))?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(peak.context("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6)
}

/// A delivery that the store takes as new was not in it.
fn count_lost(story: &Story, flood: &[Delivery]) -> Result<usize> {
    let store = Store::open(&story.folder.path().join("data/stablehand.db"))?;
    let mut lost = 0;
    for Delivery { guid, event, .. } in flood {
        let again =
            store::Delivery { guid: guid.clone(), event: (*event).into(), body: Vec::new() };
        lost += usize::from(store.add_delivery(&again, chrono::Utc::now())?);
    }
    Ok(lost)
}
