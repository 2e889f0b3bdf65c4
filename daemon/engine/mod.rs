//! The daemon's one loop. Webhooks and sweeps wake subjects; a worker takes one that is due, looks
//! at how things stand now, and does what is missing. `docs/architecture.md` has the reasons.

mod checks;
mod comments;
mod context;
mod discover;
mod fault;
mod inbox;
mod policy;
mod subject;
mod sweep;
mod thread;
mod worker;

use std::collections::HashMap;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context as _;
use stablehand_verify::run::Gate;

pub use comments::unless_refused;
pub use context::Context;
pub use fault::{Fault, Result};
pub use subject::{Again, Lane, Subject};
pub use sweep::SWEPT_AT;
pub use worker::Worker;

use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::git::mirror::remove_stale_locks;
use crate::github::App;
use crate::ids::RepositoryId;
use crate::metrics::Metrics;
use crate::store::{DAEMON, Store};
use crate::templates::Templates;

/// What the workers share.
pub struct Daemon {
    pub config: Config,
    pub app: App,
    pub gate: Gate,
    pub templates: Templates,
    pub clock: Arc<dyn Clock>,
    pub metrics: Arc<Metrics>,
    /// The `stablehand` binary, which runs jobs.
    pub program: PathBuf,
    random: Mutex<fastrand::Rng>,
    turns: worker::Turns,
    memos: Mutex<HashMap<RepositoryId, context::Memo>>,
    /// Held for as long as the daemon lives.
    _lock: File,
}

/// What a daemon takes from the world around it.
pub struct Surroundings {
    pub clock: Arc<dyn Clock>,
    pub seed: u64,
    /// The `stablehand` binary, which runs jobs.
    pub program: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("another Stablehand is using {}: stop it, or give this one its own data folder", .0.display())]
pub struct AlreadyRunning(PathBuf);

impl Daemon {
    /// Takes the data folder, and makes no call to GitHub yet.
    pub fn open(config: Config, surroundings: Surroundings) -> anyhow::Result<Self> {
        let Surroundings { clock, seed, program } = surroundings;
        let metrics = Arc::<Metrics>::default();
        let app = App::new(&config, clock.clone(), metrics.clone())?;
        let templates = Templates::load(config.templates.as_deref())?;
        let lock = lock(&config.data)?;
        let store = Store::open(&config.database())?;
        std::fs::create_dir_all(config.mirrors())?;
        remove_stale_locks(&config.mirrors())?;
        let gate = Gate::open(config.fleet.clone(), &config.gate_folder(), &program)?;
        discover::begin(&store, clock.now())?;
        for subject in [Subject::Installations, Subject::Housekeeping] {
            store.ledger(DAEMON).wake(&subject, clock.now())?;
        }
        for repository in store.repositories()? {
            store.ledger(repository.id).wake(&Subject::Sweep, clock.now())?;
        }
        let random = Mutex::new(fastrand::Rng::with_seed(seed));
        let (turns, memos) = Default::default();
        Ok(Self {
            config,
            app,
            gate,
            templates,
            clock,
            metrics,
            program,
            random,
            turns,
            memos,
            _lock: lock,
        })
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn random(&self) -> u64 {
        locked(&self.random).u64(..)
    }
}

/// Creates the data folder, for its owner alone, and keeps other daemons out of it.
pub fn lock(data: &Path) -> anyhow::Result<File> {
    let file = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data)
        .and_then(|()| File::create(data.join("lock")))
        .with_context(|| format!("cannot use {} as the data folder", data.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(AlreadyRunning(data.to_owned()).into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// What these locks guard is whole at every point, so another thread's panic spoils nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
