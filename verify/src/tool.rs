//! Runs one of the machine's own programs, such as git or `squeue`, under a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

const GRACE: Duration = Duration::from_secs(2);

/// Like [`Command::output`], but gives up after `limit`, with [`io::ErrorKind::TimedOut`].
pub fn output(command: &mut Command, limit: Duration) -> io::Result<Output> {
    output_with_own_input(command.stdin(Stdio::null()), limit)
}

pub fn output_with_own_input(command: &mut Command, limit: Duration) -> io::Result<Output> {
    // Files, not pipes: a child's child could hold a pipe open for ever.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn()?;
    let (id, (exit, exited)) = (Pid::from_child(&child), mpsc::channel());
    // A process that is stuck in a driver or a file system may never die, so it is reaped aside.
    std::thread::spawn(move || exit.send(child.wait()));
    let Ok(status) = exited.recv_timeout(limit) else {
        // Killed outright, git would leave its locks behind.
        if kill_process(id, Signal::TERM).is_ok() && exited.recv_timeout(GRACE).is_err() {
            let _ = kill_process(id, Signal::KILL);
        }
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}")));
    };
    Ok(Output { status: status?, stdout: written(stdout)?, stderr: written(stderr)? })
}

/// What a program that must succeed prints. The error names it, and has its complaint.
pub fn answer(command: &mut Command, limit: Duration) -> io::Result<String> {
    let program = command.get_program().display().to_string();
    let output = output(command, limit)
        .map_err(|error| io::Error::new(error.kind(), format!("{program}: {error}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ");
        return Err(io::Error::other(format!("{program} failed ({}): {complaint}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn written(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let error = answer(Command::new("sleep").arg("600"), Duration::from_millis(20));
        assert_eq!(error.unwrap_err().to_string(), "sleep: no answer in 20ms");
    }
}
