//! Asks whether the work folder answers, since a call on a hung file system cannot be given up.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Reach {
    folder: PathBuf,
    /// Closes when the question that is under way has been answered.
    asked: Option<Receiver<()>>,
}

impl Reach {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, asked: None }
    }

    /// An error is an answer too, which the real work then meets and reports.
    pub fn answers(&mut self) -> bool {
        let patience = if self.asked.is_some() { Duration::ZERO } else { PATIENCE };
        let asked = self.asked.take().unwrap_or_else(|| {
            let (file, (asking, asked)) = (self.folder.join("reached"), mpsc::channel());
            // A write, because reads may be answered from a cache.
            std::thread::spawn(move || drop((std::fs::write(file, "\n"), asking)));
            asked
        });
        if asked.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            if !patience.is_zero() {
                tracing::warn!(
                    "{} does not answer; runs wait until it does",
                    self.folder.display()
                );
            }
            self.asked = Some(asked);
        }
        self.asked.is_none()
    }
}
