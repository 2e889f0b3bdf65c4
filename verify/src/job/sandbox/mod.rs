//! Runs a suite's commands with a clean environment and only the paths that they need.

mod bubblewrap;
mod calls;
mod log;
mod process;
mod watch;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};

pub use bubblewrap::{Mount, ROOT, check_sandbox, is_of_the_system, visible};
use bubblewrap::{confined, grant, run_true, search_path};
pub use calls::{Access, Use};
pub use log::{Log, Printed};

use super::disk::{self, At, Scratch};
use super::{Fault, JobSpec};
use crate::suite::{Ending, errors};

/// One more writable folder, which commands know by an environment variable.
#[derive(Clone, Debug)]
pub struct Extra {
    pub variable: &'static str,
    pub folder: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub mount: Mount,
    pub extra: Option<Extra>,
    pub network: bool,
    /// The devices' ids.
    pub gpus: Vec<String>,
    pub limit: Duration,
}

pub struct Sandbox<'a> {
    spec: &'a JobSpec,
    work: PathBuf,
    bubblewrap: Option<PathBuf>,
    scratch: Scratch,
}

impl<'a> Sandbox<'a> {
    pub fn new(spec: &'a JobSpec, work: PathBuf) -> Result<Self, Fault> {
        let bubblewrap = spec.host.sandbox.then(|| check_sandbox(&spec.host)).transpose()?;
        Ok(Self { spec, work, bubblewrap, scratch: Scratch::new()? })
    }

    /// The folder that holds `src` and `build`, as commands see it.
    pub fn root(&self) -> &Path {
        if self.bubblewrap.is_some() { Path::new(ROOT) } else { &self.work }
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The mount that keeps the snapshot as it is at the least cost. Overlays need bubblewrap 0.10
    /// and Linux 5.11; without them the job's commands share a copy.
    pub fn protect(&self) -> Result<Mount, Fault> {
        let Some(bubblewrap) = &self.bubblewrap else {
            return Ok(Mount::Writable(self.work.clone()));
        };
        let (overlay, mut probe) = (Mount::Discarding(self.work.clone()), confined(bubblewrap));
        probe.args(overlay.arguments().at(&self.work)?);
        if run_true(&mut probe).is_ok() {
            return Ok(overlay);
        }
        let copy = self.scratch().join("copy");
        disk::copy_tree(&self.work, &copy).at(&copy)?;
        Ok(Mount::Writable(copy))
    }

    /// A command that starts in the source tree, with no network and no device.
    pub fn step(&self, words: Vec<String>, limit: Duration) -> Step {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let search: Vec<_> = search_path(&self.spec.host).map(text).collect();
        let mut environment = BTreeMap::from([
            ("PATH".to_owned(), search.join(":")),
            ("LANG".to_owned(), "C.UTF-8".to_owned()),
            ("SOURCE".to_owned(), text(self.root().join("src"))),
            ("BUILD".to_owned(), text(self.root().join("build"))),
        ]);
        let own = self.spec.suite.environment.iter();
        let own: Vec<_> = own.map(|(name, to)| (name.clone(), expand(to, &environment))).collect();
        environment.extend(own);
        let (folder, mount) = (self.root().join("src"), Mount::Writable(self.work.clone()));
        let (extra, network, gpus) = (None, false, Vec::new());
        Step { words, folder, environment, mount, extra, network, gpus, limit }
    }

    /// A command from the policy, whose words may name the job's folders.
    pub fn written_step(&self, words: &[String], limit: Duration, extra: Option<Extra>) -> Step {
        let mut step = Step { extra, ..self.step(Vec::new(), limit) };
        step.environment.extend(step.extra.iter().map(|extra| self.variable(extra)));
        step.words = words.iter().map(|word| expand(word, &step.environment)).collect();
        step
    }

    fn variable(&self, extra: &Extra) -> (String, String) {
        let inside = Path::new("/run").join(extra.variable.to_lowercase());
        let seen = if self.bubblewrap.is_some() { &inside } else { &extra.folder };
        (extra.variable.to_owned(), seen.to_string_lossy().into_owned())
    }

    /// Runs `step` to its end. Its standard output goes to `answer`, if given, and not to `log`.
    pub fn run(&self, step: &Step, log: &Log, answer: Option<File>) -> Result<Ending, Fault> {
        let temporary = tempfile::tempdir_in(self.scratch()).at(self.scratch())?;
        let command = self.command(step, temporary.path()).at(self.scratch())?;
        let ending = process::run(command, step.limit, log, answer).at(self.scratch())?;
        self.interpret(ending, log)
    }

    /// Runs `step`, and tells which paths it used, if this machine lets us watch.
    pub fn run_watched(&self, step: &Step, log: &Log) -> Result<(Ending, Vec<Access>), Fault> {
        let temporary = tempfile::tempdir_in(self.scratch()).at(self.scratch())?;
        let command = self.command(step, temporary.path()).at(self.scratch())?;
        let (ending, accesses) = watch::during(|| process::run(command, step.limit, log, None));
        Ok((self.interpret(ending.at(self.scratch())?, log)?, accesses))
    }

    fn command(&self, step: &Step, temporary: &Path) -> std::io::Result<Command> {
        let mut environment = step.environment.clone();
        environment.extend(step.extra.iter().map(|extra| self.variable(extra)));
        environment.insert("CUDA_VISIBLE_DEVICES".into(), step.gpus.join(","));
        let seen = if self.bubblewrap.is_some() { Path::new("/tmp") } else { temporary };
        for name in ["HOME", "TMPDIR"] {
            environment.entry(name.into()).or_insert_with(|| seen.to_string_lossy().into_owned());
        }
        let mut words = self.spec.launcher.iter().chain(&step.words);
        let Some(bubblewrap) = &self.bubblewrap else {
            let mut command = Command::new(words.next().map_or("", String::as_str));
            command.args(words).current_dir(&step.folder).env_clear().envs(environment);
            return Ok(command);
        };
        let mut command = confined(bubblewrap);
        command.arg("--bind").arg(temporary).arg("/tmp").args(step.mount.arguments()?);
        grant(&mut command, &self.spec.host);
        if let Some(extra) = &step.extra {
            command.arg("--bind").arg(&extra.folder).arg(self.variable(extra).1);
        }
        if step.network {
            command.arg("--share-net");
        }
        for device in fs::read_dir("/dev")?.flatten().filter(|_| !step.gpus.is_empty()) {
            if device.file_name().to_string_lossy().starts_with("nvidia") {
                command.arg("--dev-bind").arg(device.path()).arg(device.path());
            }
        }
        // Not in bubblewrap's own environment, where `LD_PRELOAD` would act outside the sandbox.
        for (name, value) in &environment {
            command.args(["--setenv", name, value]);
        }
        command.arg("--chdir").arg(&step.folder).arg("--").args(words);
        Ok(command)
    }

    /// Tells the command's own ending from bubblewrap's, and from the disk's.
    fn interpret(&self, ending: Ending, log: &Log) -> Result<Ending, Fault> {
        log.check()?;
        if ending == Ending::SUCCESS {
            return Ok(ending);
        }
        let printed = log.printed(self.root())?.text;
        let mut disks = [&self.work, self.scratch()].into_iter();
        let full =
            disks.find(|disk| errors::ran_out_of_disk(&printed) && disk::is_nearly_full(disk));
        if let Some(full) = full {
            return Err(Fault::DiskFull(full.display().to_string()));
        }
        let complaint = printed.lines().last().and_then(|line| line.strip_prefix("bwrap: "));
        Ok(match (ending, complaint) {
            (Ending::Exited(1), Some(reason)) => Ending::NeverStarted(errors::clip(reason)),
            (Ending::Exited(status @ 129..=192), _) => Ending::Signalled(status - 128),
            (ending, _) => ending,
        })
    }
}

/// Fills in the job's own variables. Any other `$` stays, for a shell that the word may reach.
fn expand(word: &str, environment: &BTreeMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        let names = "(SOURCE|BUILD|REPORTS|PATH)";
        Regex::new(&format!(r"\$(?:{names}(?-u:\b)|\{{{names}\}})")).expect("a valid pattern")
    });
    let value = |found: &Captures| {
        let (written, [name]) = found.extract();
        environment.get(name).map_or(written, String::as_str).to_owned()
    };
    if word.contains('$') { VARIABLE.replace_all(word, value).into_owned() } else { word.into() }
}
