//! Records every path that a sandboxed command uses.
//!
//! A seccomp filter pauses each call that takes a path until we have read it, then lets the call
//! go on unchanged. Unlike tracing, this leaves debuggers and sanitizers working. It is evidence
//! about honest tests, not a boundary: the sandbox is that.

#![expect(unsafe_code, reason = "neither std nor rustix has seccomp")]

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::mpsc;

use libc::seccomp_notif;

use super::calls::{ARCHITECTURE, Access, Call, Caller};

/// Far above what a test that can be reused touches; it keeps our memory flat.
const LIMIT: usize = 20_000;

/// Calls `run`, which starts bubblewrap, and returns what the command inside used, in order.
pub fn during<T: Send>(run: impl FnOnce() -> T + Send) -> (T, Vec<Access>) {
    let unwatched = || vec![Access::Unseen("this machine's kernel cannot watch a test")];
    let Ok((over, running)) = io::pipe() else { return (run(), unwatched()) };
    let (sender, listener) = mpsc::channel();
    std::thread::scope(|scope| {
        // A filter cannot be taken off again, so it goes on a thread that exists for this command.
        let filtered = scope.spawn(move || {
            let _running = running;
            let _ = sender.send(install_filter());
            let outcome = run();
            // One more call, whose number shows whether the command's last ones were lost.
            let _ = std::fs::metadata("/");
            outcome
        });
        let accesses = match listener.recv() {
            Ok(Some(listener)) => serve(&listener, over.as_raw_fd()),
            _ => unwatched(),
        };
        (filtered.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), accesses)
    })
}

fn install_filter() -> Option<OwnedFd> {
    // To shrink a thread's heap, glibc opens a file while it holds that heap's lock. The call
    // would pause, and the thread that answers may be waiting for the same lock.
    // SAFETY: this only changes a setting of the allocator.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
    }
    let instruction = |code: u32, jt, jf, k| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, offset);
    let skip = |equal, unequal, k| instruction(libc::BPF_JMP | libc::BPF_JEQ, equal, unequal, k);
    let answer = |action| instruction(libc::BPF_RET, 0, 0, action);
    let pause = answer(libc::SECCOMP_RET_USER_NOTIF);
    let mut filter = vec![load(4), skip(1, 0, ARCHITECTURE), pause, load(0)];
    for number in Call::numbers() {
        filter.extend([skip(0, 1, number as u32), pause]);
    }
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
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
fn serve(listener: &OwnedFd, over: RawFd) -> Vec<Access> {
    let listener = listener.as_raw_fd();
    let mut record = Record::default();
    loop {
        let mut ready =
            [listener, over].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the pointer is to as many entries as we say.
        unsafe { libc::poll(ready.as_mut_ptr(), 2, -1) };
        if ready[1].revents != 0 {
            return record.finish();
        }
        // SAFETY: both structures are plain integers, and are what these requests take.
        unsafe {
            let mut call: seccomp_notif = std::mem::zeroed();
            if ready[0].revents & libc::POLLIN != 0
                && libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) == 0
            {
                record.note(&call);
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
                libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply);
            }
        }
    }
}

#[derive(Default)]
struct Record {
    stage: Stage,
    last_id: u64,
    accesses: Vec<Access>,
    seen: HashSet<Access>,
}

/// bubblewrap changes its root, and runs the command once all is in place.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Outside,
    SettingUp,
    Running,
}

impl Record {
    fn note(&mut self, paused: &seccomp_notif) {
        // The kernel numbers paused calls in order, and withdraws one that a signal interrupts.
        let expected = std::mem::replace(&mut self.last_id, paused.id).wrapping_add(1);
        if self.stage == Stage::Running
            && paused.id != expected
            && self.seen.insert(Access::INTERRUPTED)
        {
            self.accesses.push(Access::INTERRUPTED);
        }
        let call = Call::of(paused);
        self.stage = match (self.stage, call) {
            (Stage::Outside, Call::Pivot) => Stage::SettingUp,
            (Stage::SettingUp, Call::Exec(_)) => Stage::Running,
            (stage, _) => stage,
        };
        if self.stage == Stage::Running && self.accesses.len() < LIMIT {
            let unread = |_| vec![Access::Unseen("one of its calls could not be read")];
            let accesses = Caller(paused).accesses(call).unwrap_or_else(unread).into_iter();
            self.accesses.extend(accesses.filter(|access| self.seen.insert(access.clone())));
        }
    }

    fn finish(mut self) -> Vec<Access> {
        if self.stage != Stage::Running {
            self.accesses.push(Access::Unseen("it was not seen to start"));
        } else if self.accesses.len() >= LIMIT {
            self.accesses.push(Access::Unseen("it uses too many paths"));
        }
        self.accesses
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
