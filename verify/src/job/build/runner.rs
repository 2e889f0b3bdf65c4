//! Runs the commands of one build into its log.

use std::fs;
use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::job::disk::At;
use crate::job::sandbox::{Extra, Log, Printed, Sandbox, Step};
use crate::job::{BuildSpec, CacheHits, Failure, Fault};
use crate::suite::{Ending, Suite, errors};

/// For what a tool prints when asked about a build, such as the list of tests.
const ANSWER_LIMIT: u64 = 512 << 20;

/// sccache's server lives and dies inside the sandbox, so its figures are fetched there too.
const WITH_SCCACHE: &str = r#"export SCCACHE_SERVER_UDS="$TMPDIR/sccache"
sccache --start-server >&2 || exit
"$@" >&2
status=$?
sccache --show-stats --stats-format=json
sccache --stop-server >/dev/null
exit $status"#;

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
    pub suite: &'a Suite,
    pub build: &'a BuildSpec,
    pub log: Log,
    pub spent: Duration,
    pub cache: Option<CacheHits>,
}

impl Runner<'_> {
    pub fn configure(&mut self, words: &[String]) -> Result<(), Stop> {
        let step = self.sandbox.written_step(words, self.suite.time_limits.configure, None);
        let (ending, _) = self.compile(Step { network: self.suite.network, ..step })?;
        self.insist(&ending)
    }

    pub fn build(&mut self, words: &[String]) -> Result<Ending, Stop> {
        let step = self.sandbox.written_step(words, self.suite.time_limits.build, None);
        let (ending, hits) = self.compile(step)?;
        self.cache = hits;
        Ok(ending)
    }

    /// Returns what a command, which must succeed, prints on its standard output.
    pub fn ask(&mut self, words: &[String]) -> Result<String, Stop> {
        let step = self.sandbox.written_step(words, self.suite.time_limits.configure, None);
        self.announce(&step);
        let (ending, answer) = self.answer(&step)?;
        self.insist(&ending).map(|()| answer)
    }

    pub fn insist(&self, ending: &Ending) -> Result<(), Stop> {
        match ending {
            &Ending::SUCCESS => Ok(()),
            // CMake's programs are the machine's to provide; a suite's own may be in its tree.
            Ending::NeverStarted(reason) if self.suite.commands.is_none() => {
                Err(Fault::Machine(format!("{reason}; install it, or add it to `fleet.path`"))
                    .into())
            }
            _ => Err(Stop::Failed(failure(&self.printed()?, &[], ending))),
        }
    }

    pub fn printed(&self) -> Result<Printed, Fault> {
        self.log.printed(self.sandbox.root())
    }

    fn compile(&mut self, mut step: Step) -> Result<(Ending, Option<CacheHits>), Fault> {
        self.announce(&step);
        let started = Instant::now();
        let outcome = if self.suite.sccache {
            self.use_sccache(&mut step)?;
            let (ending, figures) = self.answer(&step)?;
            (ending, hits(&figures))
        } else {
            (self.sandbox.run(&step, &self.log, None)?, None)
        };
        self.spent += started.elapsed();
        Ok(outcome)
    }

    fn use_sccache(&self, step: &mut Step) -> Result<(), Fault> {
        // sccache cannot read a cache without writing to it.
        let own = self.build.throw_away.then(|| self.sandbox.scratch().join("sccache"));
        let folder = own.unwrap_or_else(|| self.build.compiler_cache.clone());
        fs::create_dir_all(&folder).at(&folder)?;
        step.extra = Some(Extra { variable: "SCCACHE_DIR", folder });
        for language in ["C", "CXX", "CUDA"] {
            step.environment
                .insert(format!("CMAKE_{language}_COMPILER_LAUNCHER"), "sccache".into());
        }
        step.words.splice(..0, ["sh", "-c", WITH_SCCACHE, "sh"].map(String::from));
        Ok(())
    }

    fn announce(&self, step: &Step) {
        let line = shlex::try_join(step.words.iter().map(String::as_str)).unwrap_or_default();
        self.log.append(format!("-- Running {line}\n").as_bytes());
    }

    fn answer(&self, step: &Step) -> Result<(Ending, String), Fault> {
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

pub fn failure(printed: &Printed, targets: &[&str], ending: &Ending) -> Failure {
    let failure = errors::of_build(&printed.relative(), targets, ending);
    Failure { truncated: failure.truncated || !printed.is_whole, ..failure }
}

fn hits(figures: &str) -> Option<CacheHits> {
    let figures: Value = serde_json::from_str(figures).ok()?;
    let total = |kind: &str| {
        let by_language = figures["stats"][kind]["counts"].as_object()?;
        Some(by_language.values().filter_map(Value::as_u64).fold(0, u64::saturating_add))
    };
    Some(CacheHits { hits: total("cache_hits")?, misses: total("cache_misses")? })
}
