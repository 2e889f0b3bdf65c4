//! A daemon with a long past and nothing to do.

use std::time::Duration;

use stablehand::engine::Subject::{Branch, Housekeeping, Installations, Releases, Sweep};
use stablehand::engine::Worker;
use stablehand::gate::CHECK;
use stablehand::ids::{Number, Sha};
use stablehand::records::{Backport, Owner, Request, Run};
use stablehand::store::{self, KnownPull, RepositoryStore};
use stablehand_verify::job::TreeId;
use stablehand_verify::matrix::{self, Scope};
use stablehand_verify::run::{Revision, RunSpec};

use super::burst::{BRANCHES, Site};

/// Most of a repository's pull requests are never backported.
const PULLS_PER_BACKPORT: i64 = 10;

/// A site that has landed one backport on each branch, and whose store holds `copies` more.
pub fn aged(copies: i64) -> Site {
    let site = Site::new(1);
    site.burst(1);
    let worker = Worker::new(&site.daemon).unwrap();
    let scoped = worker.store().scoped(site.busy.id());
    let models = BRANCHES.map(|branch| scoped.requests_to(branch).unwrap().remove(0));
    let fill = || {
        let mut copies = (1..=copies).zip(models.iter().cycle());
        copies.try_for_each(|(serial, model)| copy(scoped, model, serial))
    };
    scoped.atomically(fill).unwrap();
    drop(worker);
    // Sweeps look a little way back, and must find the burst behind them.
    for _ in 0..2 {
        site.host.github.clock().advance(Duration::from_hours(1));
        idle_pass(&site);
    }
    site
}

/// The API calls of one round of everything that the daemon does unasked.
pub fn idle_pass(site: &Site) -> usize {
    let (worker, now) = (Worker::new(&site.daemon).unwrap(), site.daemon.now());
    let (own, busy) = (worker.store().scoped(store::DAEMON), worker.store().scoped(site.busy.id()));
    for subject in [Installations, Housekeeping] {
        own.wake(&subject, now).unwrap();
    }
    for subject in BRANCHES.map(|name| Branch(name.into())).into_iter().chain([Sweep, Releases]) {
        busy.wake(&subject, now).unwrap();
    }
    let before = site.host.github.calls();
    while worker.step().unwrap().is_some() {}
    site.host.github.calls() - before
}

/// Stores the records that `model` left behind again, under new numbers and ids.
fn copy(scoped: RepositoryStore<'_>, model: &Request, serial: i64) -> store::Result<()> {
    let first = 1000 + serial * PULLS_PER_BACKPORT;
    let (source, pull) = (Number(first), Number(first + 1));
    let head = Sha(format!("{serial:040x}").parse().unwrap());
    let backport = scoped.backport(model.pull().unwrap())?.unwrap();
    let known = scoped.pull(model.anchor)?.unwrap();
    for number in (first..first + PULLS_PER_BACKPORT).map(Number) {
        scoped.save_pull(&KnownPull { number, ..known.clone() })?;
    }
    let event = format!("label {source}");
    scoped.consume(&event)?;
    scoped.add_own_commit(head)?;
    let (id, sources) = (scoped.next_request_id()?, vec![source]);
    scoped.save_request(&Request { id, anchor: source, sources, event, ..model.clone() })?;
    let status = scoped.comment(&format!("status {}", model.anchor))?.unwrap();
    scoped.save_comment(&format!("status {source}"), &status)?;
    let check = scoped.check(backport.head, CHECK)?.unwrap();
    scoped.save_check(head, CHECK, &check)?;
    let run = scoped.run(backport.run.unwrap())?.unwrap();
    let report = scoped.report(run.id)?.unwrap();
    let run = Run { id: scoped.next_run_id()?, owner: Owner::Pull(pull), tree: head, ..run };
    let revision =
        Revision { repository: Default::default(), commit: head.to_string(), tree: TreeId(head.0) };
    let plan = matrix::plan(&Default::default(), &run.branch, Scope::Full).unwrap();
    let spec = RunSpec::new(run.key.clone(), "", &run.branch, plan, revision);
    scoped.add_run(&run, &spec)?;
    scoped.forget_spec(run.id)?;
    scoped.save_report(run.id, &report)?;
    scoped.save_backport(&Backport { pull, head, run: Some(run.id), ..backport })
}
