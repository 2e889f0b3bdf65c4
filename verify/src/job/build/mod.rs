//! A build job: from a git tree to a snapshot and its list of tests.

mod checkout;
mod cmake;
mod runner;
mod warm;

use std::time::Duration;

use runner::{Runner, Stop};
use warm::Warm;

use super::disk::{self, At};
use super::reuse::{self, Digests, Keys, View};
use super::sandbox::{Log, Sandbox};
use super::snapshot::{Entry, Listing, Manifest, Snapshot};
use super::{
    BuildResult, BuildSpec, BuildStatus, Fault, JobFolder, JobSpec, ListedTest, LogName, testing,
};
use crate::suite::schedule::Ties;
use crate::suite::{Commands, System};

pub fn run(spec: &JobSpec, build: &BuildSpec, folder: &JobFolder) -> Result<BuildResult, Fault> {
    let snapshot = Snapshot(build.snapshot.clone());
    disk::empty_folder(&snapshot.0).at(&snapshot.0)?;
    let shared = Warm(build.warm.clone());
    // A build that may leave no trace, or whose paths cannot be moved, happens in its snapshot.
    let in_place = build.throw_away || !spec.host.sandbox;
    let warm = Warm(if in_place { snapshot.0.clone() } else { shared.0.clone() });
    let sandbox = Sandbox::new(spec, warm.work())?;
    let lock = spec.host.sandbox.then(|| shared.lock()).transpose()?;
    if in_place && lock.is_some() {
        shared.copy_to(&warm)?;
    }
    let _lock = lock.filter(|_| !in_place);

    let log = Log::create(folder.log_path(&LogName::build()), Log::BUILD_CAP)?;
    let (suite, spent) = (&spec.suite, Duration::ZERO);
    let runner = Runner { sandbox: &sandbox, suite, build, log, spent, cache: None };
    let packages = reuse::installed_packages();
    let mut job = Job { spec, runner, warm, snapshot, in_place, packages };
    let (status, tests) = match job.build() {
        Ok(built) => built,
        Err(Stop::Fault(fault)) => return Err(fault),
        Err(Stop::Failed(failure)) => {
            disk::remove(&build.snapshot).at(&build.snapshot)?;
            (BuildStatus::Failed(failure), None)
        }
    };
    Ok(BuildResult {
        tree: build.source.tree,
        status,
        tests,
        cache: job.runner.cache,
        command_seconds: job.runner.spent.as_secs_f64(),
        log: LogName::build(),
    })
}

struct Job<'a> {
    spec: &'a JobSpec,
    runner: Runner<'a>,
    warm: Warm,
    snapshot: Snapshot,
    in_place: bool,
    packages: String,
}

impl Job<'_> {
    fn build(&mut self) -> Result<(BuildStatus, Option<Vec<ListedTest>>), Stop> {
        let JobSpec { suite, launcher, host, .. } = self.spec;
        let system = suite.system().map_err(|reason| Fault::Refused(reason.into()))?;
        let configuring = suite.cmake.as_ref().map(|it| (&it.source, &it.preset, &it.options));
        let recipe =
            (configuring, &suite.environment, suite.sccache, launcher, host, &self.packages);
        let recipe =
            reuse::digest_of(&recipe).map_err(|error| Fault::Refused(error.to_string()))?;
        self.warm.prepare(&recipe)?;
        let was_settled = self.warm.take_settled()?;
        let (source, folder) = (&self.runner.build.source, self.warm.work().join("src"));
        let changes = checkout::sync(source, &folder, &self.warm.checkout_stamp())?;

        let (status, tests) = match system {
            System::CMake(settings) => {
                let changes = was_settled.then_some(&changes);
                let mut built = cmake::build(&mut self.runner, &settings, &self.warm, changes)?;
                let status =
                    built.failure.take().map_or(BuildStatus::Complete, BuildStatus::Partial);
                let digests = self.publish()?;
                (status, Listing::CTest(self.entries(built, digests)?))
            }
            System::Commands(commands) => {
                let names = self.run_commands(commands)?;
                self.publish()?;
                (BuildStatus::Complete, Listing::Names(names))
            }
        };
        let listed = listed(&tests);
        self.snapshot.seal(&Manifest { tree: source.tree, tests })?;
        Ok((status, listed))
    }

    /// Nothing tells which outputs of an unknown build system are stale, so none is kept.
    fn run_commands(&mut self, commands: &Commands) -> Result<Option<Vec<String>>, Stop> {
        disk::empty_folder(&self.warm.work().join("build")).at(&self.warm.0)?;
        if let Some(configure) = &commands.configure {
            self.runner.configure(configure.as_slice())?;
        }
        if let Some(build) = &commands.build {
            let ending = self.runner.build(build.as_slice())?;
            self.runner.insist(&ending)?;
        }
        let Some(list) = &commands.list else { return Ok(None) };
        let mut seen = std::collections::HashSet::new();
        let answer = self.runner.ask(list.as_slice())?;
        let names =
            answer.lines().map(str::trim).filter(|name| !name.is_empty() && seen.insert(*name));
        Ok(Some(names.map(str::to_owned).collect()))
    }

    fn publish(&self) -> Result<Digests, Fault> {
        if self.in_place {
            return Ok(Digests::default());
        }
        let (frozen, digests) = self.warm.freeze()?;
        self.snapshot.link_from(&frozen).map(|()| digests)
    }

    fn entries(&self, built: cmake::Built, digests: Digests) -> Result<Vec<Entry>, Fault> {
        let JobSpec { suite, launcher, host, .. } = self.spec;
        let view = View::new(self.snapshot.work(), host);
        let mut keys = Keys::new(view, self.packages.clone(), digests);
        // What a launcher brings along cannot be seen from here.
        let can_be_known = host.sandbox && launcher.is_empty();
        let groups = Ties::of(&built.tests).groups();
        let entries = built.tests.into_iter().zip(groups).map(|(test, group)| {
            let step = testing::step_of(self.runner.sandbox, suite, &test);
            let named = reuse::named_paths(&test, &step.environment);
            let built =
                !test.command.is_empty() && !named.iter().any(|it| built.lacking.contains(it));
            let is_keyed = can_be_known && built && group.is_none() && !test.properties.disabled;
            let inputs = is_keyed.then(|| keys.of(&test, &step, suite.inputs_of(&test.name)).ok());
            Entry { test, built, inputs: inputs.flatten() }
        });
        let entries = entries.collect();
        self.warm.keep(&keys.into_digests())?;
        Ok(entries)
    }
}

fn listed(listing: &Listing) -> Option<Vec<ListedTest>> {
    let plain = |name: &String| ListedTest {
        name: name.clone(),
        key: None,
        built: true,
        disabled: false,
        group: None,
    };
    match listing {
        Listing::Names(names) => {
            // One command runs them all, so a second job would only repeat it.
            let together = |name| ListedTest { group: Some(0), ..plain(name) };
            names.as_ref().map(|names| names.iter().map(together).collect())
        }
        Listing::CTest(entries) => {
            let tests: Vec<_> = entries.iter().map(|entry| entry.test.clone()).collect();
            let listed =
                entries.iter().zip(Ties::of(&tests).groups()).map(|(entry, group)| ListedTest {
                    key: entry.inputs.as_ref().map(|inputs| inputs.key.clone()),
                    built: entry.built,
                    disabled: entry.test.properties.disabled,
                    group,
                    ..plain(&entry.test.name)
                });
            Some(listed.collect())
        }
    }
}
