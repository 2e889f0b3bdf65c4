//! Runs the commands of one build into its log.

use std::io::{Read, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

use super::cache::Cache;
use crate::job::disk::At;
use crate::job::sandbox::{Invocation, Log, Printed, Sandbox};
use crate::job::{BuildSpec, CacheHits, Fault, JobSpec};
use crate::suite::{Ending, Failure, errors};

/// For what a tool prints when asked about a build, such as the list of tests.
const ANSWER_LIMIT: u64 = 512 << 20;

/// Why a build gives no snapshot.
pub enum Stop {
    Failed(Failure),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub struct Runner<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub spec: &'a JobSpec,
    pub spent: Duration,
    pub hits: Option<CacheHits>,
    cache: Option<Cache>,
    log: Log,
}

impl<'a> Runner<'a> {
    pub fn new(
        sandbox: &'a Sandbox<'a>,
        spec: &'a JobSpec,
        build: &BuildSpec,
        toolchain: &str,
        log: Log,
    ) -> Result<Self, Fault> {
        let cache = Cache::choose(sandbox, spec, build, toolchain)?;
        Ok(Self { sandbox, spec, spent: Duration::ZERO, hits: None, cache, log })
    }

    /// `folder` is where the command starts, below the sandbox's root.
    pub fn configure(&mut self, words: &[String], folder: impl AsRef<Path>) -> Result<(), Stop> {
        let step = self.step(words, self.spec.suite.time_limits.configure, folder.as_ref());
        let (ending, _) = self.compile(Invocation { network: self.spec.suite.network, ..step })?;
        self.insist(&ending)
    }

    pub fn build(&mut self, words: &[String], folder: impl AsRef<Path>) -> Result<Ending, Stop> {
        let step = self.step(words, self.spec.suite.time_limits.build, folder.as_ref());
        let (ending, hits) = self.compile(step)?;
        self.hits = hits;
        Ok(ending)
    }

    /// Returns what a command, which must succeed, prints on its standard output.
    pub fn ask(&self, step: &Invocation) -> Result<String, Stop> {
        self.announce(step);
        let (ending, answer) = self.answer(step)?;
        self.insist(&ending).map(|()| answer)
    }

    pub fn insist(&self, ending: &Ending) -> Result<(), Stop> {
        match ending {
            &Ending::SUCCESS => Ok(()),
            _ => Err(Stop::Failed(self.failure(ending)?)),
        }
    }

    pub fn failure(&self, ending: &Ending) -> Result<Failure, Fault> {
        let printed = self.printed()?;
        let failure = errors::of_build(&printed.relative(), ending);
        Ok(Failure { truncated: failure.truncated || !printed.is_whole, ..failure })
    }

    pub fn printed(&self) -> Result<Printed, Fault> {
        self.log.printed(self.sandbox.root())
    }

    fn step(&self, words: &[String], limit: Duration, folder: &Path) -> Invocation {
        let mut step = self.sandbox.written_step(words, limit, None);
        if self.spec.suite.commands.is_none() {
            // A preset or an option that names a generator prevails.
            step.environment.entry("CMAKE_GENERATOR".into()).or_insert("Ninja".into());
        }
        Invocation { folder: self.sandbox.root().join(folder), ..step }
    }

    fn compile(&mut self, mut step: Invocation) -> Result<(Ending, Option<CacheHits>), Fault> {
        self.announce(&step);
        let started = Instant::now();
        let outcome = match &self.cache {
            Some(cache) => {
                cache.apply(&mut step);
                let (ending, figures) = self.answer(&step)?;
                (ending, cache.hits(&figures))
            }
            None => (self.sandbox.run(&step, &self.log, None)?, None),
        };
        self.spent += started.elapsed();
        Ok(outcome)
    }

    fn announce(&self, step: &Invocation) {
        let line = shlex::try_join(step.words.iter().map(String::as_str)).unwrap_or_default();
        self.log.append(format!("-- Running {line}\n").as_bytes());
    }

    fn answer(&self, step: &Invocation) -> Result<(Ending, String), Fault> {
        let scratch = self.sandbox.scratch();
        let mut file = tempfile::tempfile_in(scratch).at(scratch)?;
        let ending = self.sandbox.run(step, &self.log, Some(file.try_clone().at(scratch)?))?;
        if file.metadata().at(scratch)?.len() > ANSWER_LIMIT {
            let (program, limit) = (&step.words[0], ANSWER_LIMIT >> 20);
            return Err(Fault::Refused(format!("{program} printed more than {limit} MiB")));
        }
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).at(scratch)?;
        Ok((ending, String::from_utf8_lossy(&bytes).into_owned()))
    }
}
