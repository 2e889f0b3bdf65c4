//! The story of one seed: what people did, what went wrong, and the daemon's own log.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Arc, Mutex};

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, usize>;

#[derive(Clone)]
pub struct Trace {
    clock: fake_github::Clock,
    written: Arc<Mutex<(String, Tally)>>,
}

impl Trace {
    pub fn new(clock: fake_github::Clock) -> Self {
        Self { clock, written: Arc::default() }
    }

    pub fn note(&self, kind: &'static str, detail: impl Display) {
        let (text, tally) = &mut *self.written.lock().unwrap();
        *text += &format!("{} {kind}: {detail}\n", self.clock.now().format("%T"));
        *tally.entry(kind).or_default() += 1;
    }

    pub fn text(&self) -> String {
        self.written.lock().unwrap().0.clone()
    }

    pub fn tally(&self) -> Tally {
        self.written.lock().unwrap().1.clone()
    }

    /// Takes in what this thread logs, until the guard is dropped.
    pub fn capture_log(&self) -> tracing::subscriber::DefaultGuard {
        let trace = self.clone();
        let log = tracing_subscriber::fmt().without_time().with_ansi(false).with_target(false);
        tracing::subscriber::set_default(log.with_writer(move || trace.clone()).finish())
    }
}

impl Write for Trace {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.note("log", String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
