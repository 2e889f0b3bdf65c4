//! How commands answer: results on standard output, everything else on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// How a command that ran to its end turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    /// A conflict, a gate that did not pass, or a blocked release.
    NotPassed,
}

impl Exit {
    pub fn passed_if(passed: bool) -> Self {
        if passed { Self::Done } else { Self::NotPassed }
    }
}

/// Prints a result. A reader that has seen enough, such as `head`, is not an error.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn json(document: &impl Serialize) -> anyhow::Result<()> {
    line(serde_json::to_string_pretty(document)?)
}

/// Prints progress or a diagnosis. Failing to do so has nowhere left to be reported.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
