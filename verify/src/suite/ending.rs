//! The ways a command can end.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// With CTest's word for the signal.
    Crashed(String),
    TimedOut(Duration),
    /// With the limit on memory, processes or disk that it passed.
    OverLimit(String),
    /// With the reason, such as a missing program.
    NeverStarted(String),
}

impl Ending {
    pub const SUCCESS: Self = Self::Exited(0);

    pub fn was_cut_short(&self) -> bool {
        matches!(
            self,
            Self::Signalled(_) | Self::Crashed(_) | Self::TimedOut(_) | Self::OverLimit(_)
        )
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(formatter, "exit status {status}"),
            Self::Signalled(libc::SIGABRT) => write!(formatter, "aborted"),
            Self::Signalled(libc::SIGSEGV) => write!(formatter, "segmentation fault"),
            Self::Signalled(signal) => write!(formatter, "killed by signal {signal}"),
            Self::Crashed(how) => write!(formatter, "crashed: {how}"),
            Self::TimedOut(limit) => write!(formatter, "timed out after {limit:?}"),
            Self::OverLimit(limit) => write!(formatter, "stopped at the job's limit of {limit}"),
            Self::NeverStarted(reason) => write!(formatter, "could not start: {reason}"),
        }
    }
}
