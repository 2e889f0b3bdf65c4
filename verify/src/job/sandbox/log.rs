//! A log that streams to disk under a cap, keeping its beginning and its end.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::job::Fault;
use crate::job::disk::At;
use crate::suite::{Ending, Failure, errors};

/// How much of the end is held back in memory once the cap is near.
const TAIL: usize = 256 << 10;

#[derive(Clone)]
pub struct Log {
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

struct State {
    file: File,
    room: usize,
    tail: VecDeque<u8>,
    dropped: usize,
    is_whole: bool,
    error: Option<io::Error>,
}

/// What a log holds.
pub struct Printed {
    pub text: String,
    pub is_whole: bool,
    root: String,
}

impl Printed {
    pub fn new(text: String, is_whole: bool, root: &Path) -> Self {
        Self { text, is_whole, root: root.display().to_string() }
    }

    /// Explains the failure of the test that printed this.
    pub fn failure(&self, ending: &Ending) -> Failure {
        let failure = errors::of_test(&self.relative(), ending);
        if self.is_whole { failure } else { Failure { truncated: true, output: None, ..failure } }
    }

    /// The text with paths as a person with a checkout would write them.
    pub fn relative(&self) -> String {
        let root = &self.root;
        self.text.replace(&format!("{root}/src/"), "").replace(&format!("{root}/"), "")
    }
}

impl Log {
    pub const BUILD_CAP: usize = 64 << 20;
    pub const TEST_CAP: usize = 8 << 20;

    pub fn create(path: PathBuf, cap: usize) -> Result<Self, Fault> {
        let (file, room, tail) = (File::create(&path).at(&path)?, cap - TAIL, VecDeque::new());
        let state = State { file, room, tail, dropped: 0, is_whole: true, error: None };
        Ok(Self { path, state: Arc::new(Mutex::new(state)) })
    }

    /// Never fails, so that the command is not left blocked on its pipe; [`Self::check`] tells.
    pub fn append(&self, bytes: &[u8]) {
        let mut state = self.state();
        let (head, rest) = bytes.split_at(bytes.len().min(state.room));
        state.room -= head.len();
        state.write(head);
        state.tail.extend(rest);
        let excess = state.tail.len().saturating_sub(TAIL);
        state.tail.drain(..excess);
        state.dropped += excess;
    }

    /// Writes out what was held back, once a command has ended.
    pub fn check(&self) -> Result<(), Fault> {
        let mut state = self.state();
        let (dropped, tail) = (std::mem::take(&mut state.dropped), std::mem::take(&mut state.tail));
        if dropped > 0 {
            state.is_whole = false;
            state.write(format!("\n[{dropped} bytes left out]\n").as_bytes());
        }
        state.write(&Vec::from(tail));
        state.error.take().map_or(Ok(()), Err).at(&self.path)
    }

    pub fn printed(&self, root: &Path) -> Result<Printed, Fault> {
        let text = String::from_utf8_lossy(&fs::read(&self.path).at(&self.path)?).into_owned();
        Ok(Printed::new(text, self.state().is_whole, root))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn write(&mut self, bytes: &[u8]) {
        if let Err(error) = self.file.write_all(bytes) {
            self.error = Some(error);
        }
    }
}
