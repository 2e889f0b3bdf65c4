//! Runs a suite's commands with a clean environment and only the paths that they need.

mod bubblewrap;
mod caller;
mod calls;
mod limits;
mod log;
mod process;
mod route;
mod trace;
mod watch;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};

pub use bubblewrap::{
    Mount, ROOT, check_sandbox, installed_libraries, is_of_the_driver, is_of_the_system,
    search_path, visible,
};
use bubblewrap::{bind_devices, bind_driver, confined, grant, run_true};
pub use calls::{Access, Use};
use limits::Warden;
pub use limits::{Limits, uses_cgroups};
pub use log::{Log, Printed};
pub use route::{Route, interpreter};
pub use trace::{Trace, Traces};

use super::disk::{self, At, Scratch};
use super::image::{DRIVER_FOLDER, Image};
use super::{Fault, JobSpec};
use crate::suite::{Ending, errors};

/// The folders that a job's commands share as on any machine, and their names in its scratch.
pub const TEMPORARY: [(&str, &str); 3] =
    [("/tmp", "tmp"), ("/var/tmp", "var-tmp"), ("/home/stablehand", "home")];

/// Holds the files that a job gives its commands to read.
pub const GIVEN: &str = "/run/stablehand";

/// One more folder, which commands know by an environment variable.
#[derive(Clone, Debug)]
pub struct Extra {
    pub variable: &'static str,
    pub folder: PathBuf,
    pub is_writable: bool,
}

#[derive(Clone, Debug)]
pub struct Invocation {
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

/// What a build's commands saw besides its own files, and its tests must see too.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Surroundings {
    pub image: Option<Image>,
    /// The git objects that the source tree borrows.
    pub objects: Vec<PathBuf>,
}

pub struct Sandbox<'a> {
    spec: &'a JobSpec,
    work: PathBuf,
    surroundings: Surroundings,
    bubblewrap: Option<PathBuf>,
    scratch: Scratch,
}

impl<'a> Sandbox<'a> {
    pub fn new(
        spec: &'a JobSpec,
        work: PathBuf,
        surroundings: Surroundings,
    ) -> Result<Self, Fault> {
        let bubblewrap = spec.host.sandbox.then(|| check_sandbox(&spec.host)).transpose()?;
        let scratch = Scratch::new()?;
        fs::create_dir(scratch.path().join("given")).at(scratch.path())?;
        let sandbox = Self { spec, work, surroundings, bubblewrap, scratch };
        sandbox.forget_temporary_files()?;
        sandbox.give("hosts", "127.0.0.1 localhost stablehand\n::1 localhost ip6-localhost\n")?;
        Ok(sandbox)
    }

    /// The folder that holds `src` and `build`, as commands see it.
    pub fn root(&self) -> &Path {
        if self.bubblewrap.is_some() { Path::new(ROOT) } else { &self.work }
    }

    pub fn work(&self) -> &Path {
        &self.work
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Writes a file that commands can read and run, and returns its path as they see it.
    pub fn give(&self, name: &str, text: &str) -> Result<String, Fault> {
        let path = self.scratch().join("given").join(name);
        disk::write_program(&path, text).at(&path)?;
        let seen = if self.bubblewrap.is_some() { Path::new(GIVEN).join(name) } else { path };
        Ok(seen.to_string_lossy().into_owned())
    }

    /// Where commands find `program`.
    pub fn find(&self, program: &str) -> Option<String> {
        let step = self.step(
            ["sh", "-c", "command -v \"$0\"", program],
            self.spec.suite.time_limits.configure,
        );
        let found = self.command(&step).and_then(|mut it| crate::tool::answer(&mut it, step.limit));
        Some(found.ok()?.lines().last()?.to_owned())
    }

    pub fn forget_temporary_files(&self) -> Result<(), Fault> {
        let folders = TEMPORARY.map(|(_, name)| self.scratch().join(name));
        folders.iter().try_for_each(|folder| disk::empty_folder(folder).at(folder))
    }

    /// The mount that keeps the snapshot as it is at the least cost. Overlays need bubblewrap 0.10
    /// and Linux 5.11; without them commands get a copy. `name` is new each time.
    pub fn overlay(&self, name: &str) -> Result<Mount, Fault> {
        let layered =
            |name| Mount::Layered { base: self.work.clone(), layer: self.scratch().join(name) };
        if let Some(bubblewrap) = &self.bubblewrap {
            let mut probe = confined(bubblewrap, None);
            probe.args(layered(format!("{name}-probe")).arguments().at(&self.work)?);
            if run_true(&mut probe).is_ok() {
                return Ok(layered(name.into()));
            }
        }
        self.copy(name)
    }

    /// For commands that are not watched, since an overlay refuses to rename a folder of the
    /// snapshot, and parts a changed file from its other names.
    pub fn copy(&self, name: &str) -> Result<Mount, Fault> {
        if self.bubblewrap.is_none() {
            return Ok(Mount::Writable(self.work.clone()));
        }
        let copy = self.scratch().join(name);
        disk::copy_tree(&self.work, &copy).at(&copy)?;
        Ok(Mount::Copied(copy))
    }

    /// A command that starts in the source tree, with no network and no device.
    pub fn step(
        &self,
        words: impl IntoIterator<Item: Into<String>>,
        limit: Duration,
    ) -> Invocation {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut environment = BTreeMap::from([("LANG".to_owned(), "C.UTF-8".to_owned())]);
        let mut search: Vec<_> = search_path(&self.spec.host).map(|it| text(&it)).collect();
        if let Some(image) = &self.surroundings.image {
            environment.extend(image.environment.clone());
            let own = self.spec.host.path.len();
            search.splice(own..own, environment.remove("PATH"));
            let libraries = environment.remove("LD_LIBRARY_PATH").map(|it| it + ":");
            environment
                .insert("LD_LIBRARY_PATH".into(), libraries.unwrap_or_default() + DRIVER_FOLDER);
        }
        environment.extend([
            ("PATH".to_owned(), search.join(":")),
            ("SOURCE".to_owned(), text(&self.root().join("src"))),
            ("BUILD".to_owned(), text(&self.root().join("build"))),
        ]);
        let own = self.spec.suite.environment.iter();
        let own: Vec<_> = own.map(|(name, to)| (name.clone(), expand(to, &environment))).collect();
        environment.extend(own);
        let words = words.into_iter().map(Into::into).collect();
        let (folder, mount) = (self.root().join("src"), Mount::Writable(self.work.clone()));
        let (extra, network, gpus) = (None, false, Vec::new());
        Invocation { words, folder, environment, mount, extra, network, gpus, limit }
    }

    /// A command from the policy, whose words may name the job's folders.
    pub fn written_step(
        &self,
        words: &[String],
        limit: Duration,
        extra: Option<Extra>,
    ) -> Invocation {
        let mut step = Invocation { extra, ..self.step(words, limit) };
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
    pub fn run(&self, step: &Invocation, log: &Log, answer: Option<File>) -> Result<Ending, Fault> {
        let (command, warden) = (self.command(step).at(self.scratch())?, self.warden(step));
        let ending =
            process::run(Box::new(Command::spawn), command, step.limit, warden, log, answer);
        self.interpret(ending.at(self.scratch())?, log)
    }

    /// Runs `step`, a test runner, and tells what each of the `tests` that it starts used.
    pub fn run_watched(
        &self,
        step: &Invocation,
        tests: &[&[String]],
        log: &Log,
    ) -> Result<(Ending, Traces), Fault> {
        let (command, warden) = (self.command(step).at(self.scratch())?, self.warden(step));
        let (ending, traces) = watch::during(Traces::new(&step.words, tests), |start| {
            process::run(start, command, step.limit, warden, log, None)
        });
        Ok((self.interpret(ending.at(self.scratch())?, log)?, traces))
    }

    fn warden(&self, step: &Invocation) -> Warden {
        let folders = [self.scratch(), &step.mount.written()];
        let folders = if folders[1].starts_with(folders[0]) { &folders[..1] } else { &folders };
        Warden::new(self.spec.host.limits, folders.iter().map(PathBuf::from).collect())
    }

    fn command(&self, step: &Invocation) -> std::io::Result<Command> {
        let mut environment = step.environment.clone();
        environment.extend(step.extra.iter().map(|extra| self.variable(extra)));
        environment.insert("CUDA_VISIBLE_DEVICES".into(), step.gpus.join(","));
        for (variable, (seen, name)) in [("TMPDIR", TEMPORARY[0]), ("HOME", TEMPORARY[2])] {
            let real = self.scratch().join(name).to_string_lossy().into_owned();
            let value = if self.bubblewrap.is_some() { seen.into() } else { real };
            environment.entry(variable.into()).or_insert(value);
        }
        let mut words = self.spec.launcher.iter().chain(&step.words);
        let Some(bubblewrap) = &self.bubblewrap else {
            let mut command = Command::new(words.next().map_or("", String::as_str));
            command.args(words).current_dir(&step.folder).env_clear().envs(environment);
            return Ok(command);
        };
        // Kernels that the driver compiled for one test are no tie to the next.
        environment.entry("CUDA_CACHE_PATH".into()).or_insert("/run/cuda-cache".into());
        let mut command = confined(bubblewrap, self.surroundings.image.as_ref());
        self.mount(&mut command, step)?;
        // Not in bubblewrap's own environment, where `LD_PRELOAD` would act outside the sandbox.
        for (name, value) in &environment {
            command.args(["--setenv", name, value]);
        }
        command.arg("--chdir").arg(&step.folder).arg("--").args(words);
        Ok(command)
    }

    fn mount(&self, command: &mut Command, step: &Invocation) -> std::io::Result<()> {
        let given = self.scratch().join("given");
        for (seen, name) in TEMPORARY {
            command.arg("--bind").arg(self.scratch().join(name)).arg(seen);
        }
        command.arg("--ro-bind").arg(&given).arg(GIVEN).args(step.mount.arguments()?);
        grant(command, &self.spec.host, self.surroundings.image.as_ref());
        for objects in &self.surroundings.objects {
            command.arg("--ro-bind-try").args([objects; 2]);
        }
        if let Some(extra) = &step.extra {
            let option = if extra.is_writable { "--bind" } else { "--ro-bind" };
            command.arg(option).arg(&extra.folder).arg(self.variable(extra).1);
        }
        if step.network {
            command.args(["--share-net", "--ro-bind-try", "/etc/hosts", "/etc/hosts"]);
        } else {
            command.arg("--ro-bind").arg(given.join("hosts")).arg("/etc/hosts");
        }
        if !step.gpus.is_empty() {
            bind_devices(command)?;
        }
        if self.surroundings.image.is_some() {
            bind_driver(command);
            // Only now, since bubblewrap had to make the places to mount on.
            command.args(["--remount-ro", "/"]);
        }
        Ok(())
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
