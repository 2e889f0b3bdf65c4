//! Pauses each call that takes a path or an address until we have read it.
//!
//! A seccomp filter does this, and the call then goes on unchanged. Unlike tracing, it leaves
//! debuggers and sanitizers working. It is evidence about honest tests, not a boundary: the sandbox
//! is that.

#![expect(unsafe_code, reason = "neither std nor rustix has seccomp's notifications")]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::process::{Child, Command};
use std::sync::mpsc;

use libc::seccomp_notif;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::calls::Call;
use super::trace::Traces;

/// A paused caller and we take turns on one core, which is much quicker than waking another.
/// Several tests would crowd onto that core.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Starts a command, whose calls and whose descendants' are then paused.
pub type Start<'a> = Box<dyn FnOnce(&mut Command) -> io::Result<Child> + 'a>;

/// Calls `run`, which starts bubblewrap through its argument, and notes every call in `traces`.
pub fn during<T>(mut traces: Traces, run: impl FnOnce(Start) -> T) -> (T, Traces) {
    let unwatched = || Traces::blind("this machine's kernel cannot watch a test");
    let Ok((over, running)) = io::pipe() else {
        return (run(Box::new(Command::spawn)), unwatched());
    };
    let (listening, listener) = mpsc::channel();
    let (order, orders) = mpsc::channel::<Command>();
    let (started, child) = mpsc::channel();
    std::thread::scope(|scope| {
        // A filter cannot be taken off again, so it goes on a thread that exists for this command.
        // That thread must outlive it: bubblewrap dies with the thread that started it.
        scope.spawn(move || {
            let _running = running;
            let _ = listening.send(install_filter());
            for mut command in orders {
                let _ = started.send(command.spawn());
            }
            // One more call, whose number shows whether the command's last ones were lost.
            let _ = std::fs::metadata("/");
        });
        let server = scope.spawn(move || match listener.recv() {
            Ok(Some(listener)) => {
                serve(&listener, over.as_raw_fd(), &mut traces);
                traces
            }
            _ => unwatched(),
        });
        let outcome = run(Box::new(|command| {
            let command = std::mem::replace(command, Command::new(command.get_program()));
            order.send(command).map_err(io::Error::other)?;
            child.recv().map_err(io::Error::other)?
        }));
        drop(order);
        (outcome, server.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// seccompiler has no action for notifying, so its two ways of stopping a call are rewritten: the
/// one that we ask for, and the one for another processor's calls.
fn filter() -> Option<BpfProgram> {
    let rules = Call::numbers().map(|number| (number, Vec::new())).collect();
    let processor = std::env::consts::ARCH.try_into().ok()?;
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::KillProcess, processor);
    let mut program = BpfProgram::try_from(filter.ok()?).ok()?;
    for step in &mut program {
        if u32::from(step.code) == libc::BPF_RET && step.k == libc::SECCOMP_RET_KILL_PROCESS {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Some(program)
}

fn install_filter() -> Option<OwnedFd> {
    // To shrink a thread's heap, glibc opens a file while it holds that heap's lock. The call
    // would pause, and the thread that answers may be waiting for the same lock.
    // SAFETY: this only changes a setting of the allocator.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
    }
    let mut filter = filter()?;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
    // The second flag, of Linux 5.19, stops a signal from failing a call that we have taken up.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` and the filter that it points to outlive the call, which copies them. A
    // result that is not negative is a new descriptor that nothing else owns.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize);
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        let listener = libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program);
        (listener >= 0).then(|| OwnedFd::from_raw_fd(listener as RawFd))
    }
}

/// Answers paused calls until the pipe `over` closes.
fn serve(listener: &OwnedFd, over: RawFd, traces: &mut Traces) {
    let listener = listener.as_raw_fd();
    let mut flags = 0;
    loop {
        let wanted = if traces.are_side_by_side() { 0 } else { SYNC_WAKE_UP };
        if std::mem::replace(&mut flags, wanted) != wanted {
            // SAFETY: this request takes its flags by value. Before Linux 6.6 it fails, to no harm.
            unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, wanted) };
        }
        let mut ready =
            [listener, over].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the pointer is to as many entries as we say.
        unsafe { libc::poll(ready.as_mut_ptr(), 2, -1) };
        if ready[1].revents != 0 {
            return;
        }
        // SAFETY: both structures are plain integers, and are what these requests take.
        unsafe {
            let mut call: seccomp_notif = std::mem::zeroed();
            if ready[0].revents & libc::POLLIN != 0
                && libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) == 0
            {
                traces.note(&call);
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
                libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn freeing_memory_under_the_filter_needs_no_answer() {
        let (freed, done) = mpsc::channel();
        std::thread::spawn(move || {
            let listener = install_filter();
            drop(std::hint::black_box(vec![vec![1_u8; 64 << 10]; 256]));
            freed.send(listener.is_some())
        });
        assert_eq!(done.recv_timeout(Duration::from_secs(30)), Ok(true));
    }
}
