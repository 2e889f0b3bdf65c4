//! Runs one command under its limits, and leaves none of its processes behind.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::Log;
use super::limits::Warden;
use super::watch::Start;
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

/// What `/proc` says of a process or thread.
pub struct Stat {
    pub parent: u32,
    pub threads: u64,
    pub started: u64,
}

impl Stat {
    pub fn of(id: u32) -> Option<Self> {
        // One read, since every watched call waits for this.
        let mut line = [0; 1024];
        let length = File::open(format!("/proc/{id}/stat")).ok()?.read(&mut line).ok()?;
        // The name comes first, in brackets, and may hold anything.
        let line = String::from_utf8_lossy(&line[..length]);
        let fields: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
        let number = |place: usize| fields.get(place)?.parse::<u64>().ok();
        Some(Self { parent: number(1)? as u32, threads: number(17)?, started: number(19)? })
    }

    pub fn process_of(thread: u32) -> Option<u32> {
        let status = fs::read(format!("/proc/{thread}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
    }
}

pub fn run(
    start: Start,
    mut command: Command,
    limit: Duration,
    mut warden: Warden,
    log: &Log,
    answer: Option<File>,
) -> io::Result<Ending> {
    warden.confine(&mut command)?;
    let group = Group::new()?;
    let (reader, writer) = io::pipe()?;
    command.stdout(answer.map_or(writer.try_clone()?.into(), Stdio::from)).stderr(writer);
    command.stdin(Stdio::null()).process_group(group.id().as_raw_pid());
    let mut child = match start(&mut command) {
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
    let (id, started, (exit, exited)) = (child.id(), Instant::now(), mpsc::channel());
    thread::spawn(move || exit.send(child.wait()));

    let ending = loop {
        match exited.recv_timeout(Warden::INTERVAL) {
            Ok(status) => {
                let status = status?;
                let signalled = Ending::Signalled(status.signal().unwrap_or(0));
                let own = status.code().map_or(signalled, Ending::Exited);
                break warden.last_excess(id).map_or(own, Ending::OverLimit);
            }
            Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
            _ if started.elapsed() >= limit => break Ending::TimedOut(limit),
            _ => {
                if let Some(limit) = warden.excess(id) {
                    break Ending::OverLimit(limit);
                }
            }
        }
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
