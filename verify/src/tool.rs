//! Runs one of the machine's own programs, such as git or `squeue`, under a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

const GRACE: Duration = Duration::from_secs(2);

/// For a program that reads nothing.
pub(crate) fn output(command: &mut Command, limit: Duration) -> io::Result<Output> {
    output_within(command.stdin(Stdio::null()), limit)
}

/// Like [`Command::output`], but stops it after `limit`, with [`io::ErrorKind::TimedOut`].
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    // Files, not pipes: a child's child could hold a pipe open for ever.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn()?;
    let (id, (exit, exited)) = (Pid::from_child(&child), mpsc::channel());
    // A process that is stuck in a driver or a file system may never die, so it is reaped aside.
    std::thread::spawn(move || exit.send(child.wait()));
    let Ok(status) = exited.recv_timeout(limit) else {
        // Killed outright, git would leave its locks behind.
        for signal in [Signal::TERM, Signal::KILL] {
            if kill_process(id, signal).is_err() || exited.recv_timeout(GRACE).is_ok() {
                break;
            }
        }
        return Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("it had not ended after {limit:?}, and was stopped"),
        ));
    };
    Ok(Output { status: status?, stdout: written(stdout)?, stderr: written(stderr)? })
}

/// What a program that must succeed prints. The error names it, and has its complaint.
pub(crate) fn answer(command: &mut Command, limit: Duration) -> io::Result<String> {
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
    fn a_command_that_hangs_is_asked_to_end_and_then_killed() {
        let folder = tempfile::tempdir().unwrap();
        let script = "echo $$ >pid; trap ': >asked' TERM; while :; do sleep 0.1; done";
        let mut command = Command::new("sh");
        command.current_dir(&folder).args(["-c", script]);
        let error = output_within(&mut command, Duration::from_secs(2)).unwrap_err();

        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert!(folder.path().join("asked").exists());
        let pid = std::fs::read_to_string(folder.path().join("pid")).unwrap();
        assert!(!std::path::Path::new("/proc").join(pid.trim()).exists());
    }
}
