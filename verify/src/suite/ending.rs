//! The ways a command can end.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    /// With the reason, such as a missing program.
    NeverStarted(String),
}

impl Ending {
    pub const SUCCESS: Self = Self::Exited(0);

    pub fn was_cut_short(&self) -> bool {
        matches!(self, Self::Signalled(_) | Self::TimedOut(_))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(formatter, "exit status {status}"),
            Self::Signalled(libc::SIGABRT) => write!(formatter, "aborted"),
            Self::Signalled(libc::SIGSEGV) => write!(formatter, "segmentation fault"),
            Self::Signalled(signal) => write!(formatter, "killed by signal {signal}"),
            Self::TimedOut(limit) => write!(formatter, "timed out after {limit:?}"),
            Self::NeverStarted(reason) => write!(formatter, "could not start: {reason}"),
        }
    }
}
