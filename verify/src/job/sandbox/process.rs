//! Runs one command under a time limit, and leaves none of its processes behind.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::Log;
use crate::suite::Ending;

/// A process that is stuck in a driver cannot be killed, and keeps its end of the pipe open.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);

/// A process group that dies with this process, however that ends: its leader waits on a pipe
/// from us. Killing bubblewrap takes the sandbox's whole process namespace along.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read _; kill -KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    fn kill(&self) {
        let _ = kill_process_group(self.id(), Signal::KILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let _ = self.0.wait();
    }
}

pub fn run(
    mut command: Command,
    limit: Duration,
    log: &Log,
    answer: Option<File>,
) -> io::Result<Ending> {
    let group = Group::new()?;
    let (reader, writer) = io::pipe()?;
    command.stdout(answer.map_or(writer.try_clone()?.into(), Stdio::from)).stderr(writer);
    command.stdin(Stdio::null()).process_group(group.id().as_raw_pid());
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let program = command.get_program().display();
            return Ok(Ending::NeverStarted(format!("{program}: {error}")));
        }
    };
    // It holds our copies of the pipe's writing end.
    drop(command);

    let (draining, drained) = mpsc::channel::<()>();
    let log = log.clone();
    thread::spawn(move || {
        drain(reader, &log);
        drop(draining);
    });
    let (exit, exited) = mpsc::channel();
    thread::spawn(move || exit.send(child.wait()));

    let ending = match exited.recv_timeout(limit) {
        Ok(status) => {
            let status = status?;
            status.code().map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited)
        }
        Err(RecvTimeoutError::Timeout) => Ending::TimedOut(limit),
        Err(error) => return Err(io::Error::other(error)),
    };
    drop(group);
    let _ = drained.recv_timeout(DRAIN_LIMIT);
    Ok(ending)
}

fn drain(mut output: impl Read, log: &Log) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match output.read(&mut buffer) {
            Ok(length @ 1..) => log.append(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
