//! Records every path that a sandboxed command uses.
//!
//! A seccomp filter pauses each call that takes a path until we have read it, then lets the call
//! go on unchanged. Unlike tracing, this leaves debuggers and sanitizers working. It is evidence
//! about honest tests, not a boundary: the sandbox is that.

#![expect(unsafe_code, reason = "neither std nor rustix has seccomp")]

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc;

use libc::{c_long, seccomp_notif};

/// Far above what a test that can be reused touches; it keeps our memory flat.
const LIMIT: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The path is absolute, as the command sees it, and may hold links and `..`.
    Path(Use, PathBuf),
    /// Something that hides what was used, and why.
    Unseen(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// Asked about it, or ran it.
    Look,
    Open,
    /// Made it, or opened it if it was there.
    Create,
    /// Depends on all that is below it.
    List,
}

/// Where a call has a path: the arguments with the folder's descriptor and with the text.
#[derive(Clone, Copy)]
struct Operand {
    folder: Option<usize>,
    text: Option<usize>,
}

#[derive(Clone, Copy)]
enum Call {
    One(Use, Operand),
    /// With the argument that holds its flags.
    Open(Operand, usize),
    /// Renames or links the first path as the second.
    Alias(Operand, Operand),
    /// With the new link; what it points to is the first argument.
    Symlink(Operand),
    Exec(Operand),
    Pivot,
    Opaque(&'static str),
}

const fn plain(text: usize) -> Operand {
    Operand { folder: None, text: Some(text) }
}

const fn at(folder: usize) -> Operand {
    Operand { folder: Some(folder), text: Some(folder + 1) }
}

const DESCRIPTOR: Operand = Operand { folder: Some(0), text: None };

const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open(at(0), 2)),
    (libc::SYS_openat2, Call::One(Use::Open, at(0))),
    (libc::SYS_newfstatat, Call::One(Use::Look, at(0))),
    (libc::SYS_statx, Call::One(Use::Look, at(0))),
    (libc::SYS_faccessat, Call::One(Use::Look, at(0))),
    (libc::SYS_faccessat2, Call::One(Use::Look, at(0))),
    (libc::SYS_readlinkat, Call::One(Use::Look, at(0))),
    (libc::SYS_unlinkat, Call::One(Use::Look, at(0))),
    (libc::SYS_chdir, Call::One(Use::Look, plain(0))),
    (libc::SYS_mkdirat, Call::One(Use::Create, at(0))),
    (libc::SYS_getdents64, Call::One(Use::List, DESCRIPTOR)),
    (libc::SYS_renameat, Call::Alias(at(0), at(2))),
    (libc::SYS_renameat2, Call::Alias(at(0), at(2))),
    (libc::SYS_linkat, Call::Alias(at(0), at(2))),
    (libc::SYS_symlinkat, Call::Symlink(at(1))),
    (libc::SYS_execve, Call::Exec(plain(0))),
    (libc::SYS_execveat, Call::Exec(at(0))),
    (libc::SYS_pivot_root, Call::Pivot),
    (libc::SYS_mount, Call::Opaque("it mounts file systems")),
    (libc::SYS_chroot, Call::Opaque("it changes its root folder")),
    (libc::SYS_io_uring_setup, Call::Opaque("it uses io_uring")),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Call)] = &[
    (libc::SYS_open, Call::Open(plain(0), 1)),
    (libc::SYS_creat, Call::One(Use::Create, plain(0))),
    (libc::SYS_stat, Call::One(Use::Look, plain(0))),
    (libc::SYS_lstat, Call::One(Use::Look, plain(0))),
    (libc::SYS_access, Call::One(Use::Look, plain(0))),
    (libc::SYS_readlink, Call::One(Use::Look, plain(0))),
    (libc::SYS_unlink, Call::One(Use::Look, plain(0))),
    (libc::SYS_mkdir, Call::One(Use::Create, plain(0))),
    (libc::SYS_getdents, Call::One(Use::List, DESCRIPTOR)),
    (libc::SYS_rename, Call::Alias(plain(0), plain(1))),
    (libc::SYS_link, Call::Alias(plain(0), plain(1))),
    (libc::SYS_symlink, Call::Symlink(plain(1))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Call)] = &[];

/// The kernel's `AUDIT_ARCH_*` for x86-64 or 64-bit Arm. Calls of any other kind count as unseen.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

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
            run()
        });
        let accesses = match listener.recv() {
            Ok(Some(listener)) => serve(&listener, over.as_raw_fd()),
            _ => unwatched(),
        };
        (filtered.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), accesses)
    })
}

fn install_filter() -> Option<OwnedFd> {
    let instruction = |code: u32, jt, jf, k| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, offset);
    let skip = |equal, unequal, k| instruction(libc::BPF_JMP | libc::BPF_JEQ, equal, unequal, k);
    let answer = |action| instruction(libc::BPF_RET, 0, 0, action);
    let pause = answer(libc::SECCOMP_RET_USER_NOTIF);
    let mut filter = vec![load(4), skip(1, 0, ARCHITECTURE), pause, load(0)];
    for &(number, _) in CALLS.iter().chain(OLDER_CALLS) {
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
        let mut calls = CALLS.iter().chain(OLDER_CALLS);
        let call = calls.find(|(number, _)| *number == c_long::from(paused.data.nr));
        let call = call.filter(|_| paused.data.arch == ARCHITECTURE);
        let call = call.map_or(Call::Opaque("it runs code for another processor"), |call| call.1);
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

struct Caller<'a>(&'a seccomp_notif);

impl Caller<'_> {
    fn accesses(&self, call: Call) -> io::Result<Vec<Access>> {
        let uses = match call {
            Call::One(kind, operand) => vec![(kind, self.path(operand)?)],
            Call::Exec(operand) => vec![(Use::Look, self.path(operand)?)],
            Call::Open(operand, flags) => {
                let path = self.path(operand)?;
                let creates = self.0.data.args[flags] & libc::O_CREAT as u64 != 0;
                // Runtimes read their own program, which is not the same as testing its bytes.
                let is_itself = path == fs::read_link(self.entry("exe")).ok();
                let kind = if creates { Use::Create } else { Use::Open };
                vec![(if is_itself { Use::Look } else { kind }, path)]
            }
            Call::Alias(from, to) => {
                vec![(Use::List, self.path(from)?), (Use::Create, self.path(to)?)]
            }
            Call::Symlink(link) => {
                let (link, target) = (self.path(link)?, self.text(0)?);
                let target = link.as_ref().and_then(|link| Some(link.parent()?.join(target)));
                vec![(Use::List, target), (Use::Create, link)]
            }
            Call::Pivot => return Ok(vec![Access::Unseen("it changes its root folder")]),
            Call::Opaque(reason) => return Ok(vec![Access::Unseen(reason)]),
        };
        Ok(uses.into_iter().filter_map(|(kind, path)| Some(Access::Path(kind, path?))).collect())
    }

    /// `None` for a call about a descriptor, whose path was seen when it was opened.
    fn path(&self, operand: Operand) -> io::Result<Option<PathBuf>> {
        let text = operand.text.map(|argument| self.text(argument)).transpose()?;
        match &text {
            Some(text) if text.as_os_str().is_empty() => return Ok(None),
            Some(text) if text.is_absolute() => return Ok(Some(text.clone())),
            _ => {}
        }
        let base = match operand.folder.map(|argument| self.0.data.args[argument] as RawFd) {
            None | Some(libc::AT_FDCWD) => self.entry("cwd"),
            Some(descriptor) => self.entry(&format!("fd/{descriptor}")),
        };
        Ok(Some(fs::read_link(base)?.join(text.unwrap_or_default())))
    }

    fn text(&self, argument: usize) -> io::Result<PathBuf> {
        let (address, mut bytes) = (self.0.data.args[argument], [0; libc::PATH_MAX as usize]);
        if address != 0 {
            // The read stops short at the end of a mapping, which is past the end of the text.
            File::open(self.entry("mem"))?.read_at(&mut bytes, address)?;
        }
        Ok(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into())
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0.pid)
    }
}
