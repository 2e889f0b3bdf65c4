//! The system calls that take paths or addresses, and what each does with them.

use std::path::PathBuf;

use libc::{c_long, seccomp_notif};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The path is absolute, as the command sees it. Only the system's own links can be in it.
    Path(Use, PathBuf),
    /// A port, or the name of a socket that is no file.
    Socket { address: String, binds: bool },
    /// Something that hides what was used, and why.
    Unseen(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// Asked about it, or ran it.
    Look,
    Open,
    /// Made it where nothing was.
    Create,
    /// Opened it for writing, or altered it otherwise.
    Change,
    Remove,
    Lock,
    /// Depends on all that is below it.
    List,
    /// Renamed it, with all that is below it.
    Move,
    /// Went into it and out again by `..`.
    Leave,
}

impl Use {
    /// Only an empty folder can be removed.
    pub fn lists(self) -> bool {
        matches!(self, Self::List | Self::Move | Self::Remove)
    }
}

/// Where a call has a path: the arguments with the folder's descriptor and with the text.
#[derive(Clone, Copy)]
pub struct Operand {
    pub folder: Option<usize>,
    pub text: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Call {
    One(Use, Operand),
    /// With the argument that holds its flags.
    Open(Operand, usize),
    Rename(Operand, Operand),
    /// Gives the first path the second as one more name.
    Link(Operand, Operand),
    /// With the argument that holds its words.
    Exec(Operand, usize),
    /// Whether it binds the address, or only reaches for it.
    Socket(bool),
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
    (libc::SYS_openat2, Call::One(Use::Change, at(0))),
    (libc::SYS_newfstatat, Call::One(Use::Look, at(0))),
    (libc::SYS_statx, Call::One(Use::Look, at(0))),
    (libc::SYS_faccessat, Call::One(Use::Look, at(0))),
    (libc::SYS_faccessat2, Call::One(Use::Look, at(0))),
    (libc::SYS_readlinkat, Call::One(Use::Look, at(0))),
    (libc::SYS_unlinkat, Call::One(Use::Remove, at(0))),
    (libc::SYS_fchmodat, Call::One(Use::Change, at(0))),
    (libc::SYS_flock, Call::One(Use::Lock, DESCRIPTOR)),
    (libc::SYS_fchmod, Call::One(Use::Change, DESCRIPTOR)),
    (libc::SYS_utimensat, Call::One(Use::Change, at(0))),
    (libc::SYS_truncate, Call::One(Use::Change, plain(0))),
    (libc::SYS_mknodat, Call::One(Use::Create, at(0))),
    (libc::SYS_bind, Call::Socket(true)),
    (libc::SYS_connect, Call::Socket(false)),
    (libc::SYS_chdir, Call::One(Use::Look, plain(0))),
    (libc::SYS_mkdirat, Call::One(Use::Create, at(0))),
    (libc::SYS_getdents64, Call::One(Use::List, DESCRIPTOR)),
    (libc::SYS_renameat, Call::Rename(at(0), at(2))),
    (libc::SYS_renameat2, Call::Rename(at(0), at(2))),
    (libc::SYS_linkat, Call::Link(at(0), at(2))),
    (libc::SYS_symlinkat, Call::One(Use::Create, at(1))),
    (libc::SYS_execve, Call::Exec(plain(0), 1)),
    (libc::SYS_execveat, Call::Exec(at(0), 2)),
    (libc::SYS_pivot_root, Call::Pivot),
    (libc::SYS_mount, Call::Opaque("it mounts file systems")),
    (libc::SYS_chroot, Call::Opaque("it changes its root folder")),
    (libc::SYS_io_uring_setup, Call::Ring),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Call)] = &[
    (libc::SYS_open, Call::Open(plain(0), 1)),
    (libc::SYS_creat, Call::One(Use::Change, plain(0))),
    (libc::SYS_stat, Call::One(Use::Look, plain(0))),
    (libc::SYS_lstat, Call::One(Use::Look, plain(0))),
    (libc::SYS_access, Call::One(Use::Look, plain(0))),
    (libc::SYS_readlink, Call::One(Use::Look, plain(0))),
    (libc::SYS_unlink, Call::One(Use::Remove, plain(0))),
    (libc::SYS_rmdir, Call::One(Use::Remove, plain(0))),
    (libc::SYS_chmod, Call::One(Use::Change, plain(0))),
    (libc::SYS_utime, Call::One(Use::Change, plain(0))),
    (libc::SYS_utimes, Call::One(Use::Change, plain(0))),
    (libc::SYS_mknod, Call::One(Use::Create, plain(0))),
    (libc::SYS_mkdir, Call::One(Use::Create, plain(0))),
    (libc::SYS_getdents, Call::One(Use::List, DESCRIPTOR)),
    (libc::SYS_rename, Call::Rename(plain(0), plain(1))),
    (libc::SYS_link, Call::Link(plain(0), plain(1))),
    (libc::SYS_symlink, Call::One(Use::Create, plain(1))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Call)] = &[];

/// The kernel's `AUDIT_ARCH_*` for x86-64 or 64-bit Arm. Calls of any other kind count as unseen.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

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
