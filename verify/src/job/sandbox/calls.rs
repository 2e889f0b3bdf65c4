//! The system calls that take paths, and how to read those paths from a paused caller.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::{c_long, seccomp_notif};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The path is absolute, as the command sees it, and may hold links and `..`.
    Path(Use, PathBuf),
    /// Something that hides what was used, and why.
    Unseen(&'static str),
}

impl Access {
    /// A signal came while a call was paused, so the call may have failed with `EINTR`, which it
    /// never would have otherwise. Shell scripts with background jobs meet this.
    pub const INTERRUPTED: Self = Self::Unseen("its signals keep it from being watched");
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
pub struct Operand {
    folder: Option<usize>,
    text: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Call {
    One(Use, Operand),
    /// With the argument that holds its flags.
    Open(Operand, usize),
    /// Renames or links the first path as the second.
    Alias(Operand, Operand),
    /// With the new link; what it points to is the first argument.
    Symlink(Operand),
    Exec(Operand),
    Pivot,
    /// Sets up io_uring, through which files can be opened unseen.
    Ring,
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
    (libc::SYS_io_uring_setup, Call::Ring),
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
pub const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

impl Call {
    pub fn numbers() -> impl Iterator<Item = c_long> {
        CALLS.iter().chain(OLDER_CALLS).map(|&(number, _)| number)
    }

    pub fn of(paused: &seccomp_notif) -> Self {
        let mut calls = CALLS.iter().chain(OLDER_CALLS);
        let call = calls.find(|(number, _)| *number == c_long::from(paused.data.nr));
        let call = call.filter(|_| paused.data.arch == ARCHITECTURE);
        call.map_or(Self::Opaque("it runs code for another processor"), |call| call.1)
    }
}

/// The thread whose call is paused.
pub struct Caller<'a>(pub &'a seccomp_notif);

impl Caller<'_> {
    pub fn accesses(&self, call: Call) -> io::Result<Vec<Access>> {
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
            // CMake's libuv makes a ring whenever it runs a program, only to wait on pipes with it.
            Call::Ring if fs::read_link(self.entry("exe"))?.ends_with("cmake") => Vec::new(),
            Call::Ring => return Ok(vec![Access::Unseen("it uses io_uring")]),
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
