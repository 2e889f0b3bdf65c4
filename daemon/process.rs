//! Runs an outside command, such as git, under a time limit.

use std::io;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// How long a command has to clean up, once it has been told to end.
const GRACE: Duration = Duration::from_secs(2);

/// Like [`Command::output`], but stops it after `limit`, with [`io::ErrorKind::TimedOut`].
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (pid, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
    // The thread is left behind if the process is stuck in a file system.
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    if let Ok(output) = ended.recv_timeout(limit) {
        return output;
    }
    // Killed outright, git would leave its locks behind and its helpers running.
    for signal in [Signal::TERM, Signal::KILL] {
        if kill_process(pid, signal).is_err() || ended.recv_timeout(GRACE).is_ok() {
            break;
        }
    }
    let message = format!("it had not ended after {limit:?}, and was stopped");
    Err(io::Error::new(io::ErrorKind::TimedOut, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_module_waits_for_a_command_without_a_limit() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon");
        // An artifact build is a job, which has its own limits and outlives the daemon.
        let exempt = ["process.rs", "release/artifacts.rs"].map(|name| root.join(name));
        let runs_commands = regex::Regex::new(r"process::(\{[^}]*)?\bCommand\b").unwrap();
        let mut checked = 0;
        for file in walkdir::WalkDir::new(&root).into_iter().map(|it| it.unwrap().into_path()) {
            let source = std::fs::read_to_string(&file).unwrap_or_default();
            if runs_commands.is_match(&source) && !exempt.contains(&file) {
                let waits = [".output()", ".status()", ".spawn()"].map(|it| source.contains(it));
                assert_eq!(waits, [false; 3], "use `output_within` in {}", file.display());
                checked += 1;
            }
        }
        assert!(checked > 0);
    }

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
