//! The system calls that take paths or addresses, and how to read those from a paused caller.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use libc::{c_long, seccomp_notif};

use super::bubblewrap::is_of_the_system;
use super::route::Route;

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
}

impl Use {
    pub fn lists(self) -> bool {
        matches!(self, Self::List | Self::Move)
    }
}

/// What a call is about when its path ends in a link.
#[derive(Clone, Copy)]
enum End {
    Link,
    Target,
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

/// The thread whose call is paused.
pub struct Caller<'a>(pub &'a seccomp_notif);

impl Caller<'_> {
    pub fn accesses(&self, call: Call) -> io::Result<Vec<Access>> {
        let mut passed = Vec::new();
        let mut path = |operand, end| {
            io::Result::Ok(self.path(operand)?.map(|path| self.follow(path, end, &mut passed)))
        };
        let uses = match call {
            Call::One(kind @ (Use::Create | Use::Remove), operand) => {
                vec![(kind, path(operand, End::Link)?)]
            }
            Call::One(kind, operand) => vec![(kind, path(operand, End::Target)?)],
            Call::Exec(operand, _) => vec![(Use::Look, path(operand, End::Target)?)],
            Call::Open(operand, flags) => {
                let path = path(operand, End::Target)?;
                let flags = self.0.data.args[flags] as i32;
                let writes = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) != 0;
                // Runtimes read their own program, which is not the same as testing its bytes.
                let is_itself = || path == fs::read_link(self.entry("exe")).ok();
                let kind = match &path {
                    Some(path) if flags & libc::O_CREAT != 0 && !self.finds(path) => Use::Create,
                    Some(path) if writes && flags & libc::O_DIRECTORY == 0 && self.finds(path) => {
                        Use::Change
                    }
                    _ if is_itself() => Use::Look,
                    _ => Use::Open,
                };
                vec![(kind, path)]
            }
            Call::Rename(from, to) => {
                let (from, to) = (path(from, End::Link)?, path(to, End::Link)?);
                vec![(Use::Move, from.clone()), (Use::Remove, from), (Use::Change, to)]
            }
            // What is done under the new name is not seen to be done under the old.
            Call::Link(from, to) => {
                vec![(Use::Change, path(from, End::Target)?), (Use::Create, path(to, End::Link)?)]
            }
            Call::Socket(binds) => return self.socket(binds),
            Call::Pivot => return Ok(vec![Access::Unseen("it changes its root folder")]),
            // CMake's libuv makes a ring whenever it runs a program, only to wait on pipes with it.
            Call::Ring if fs::read_link(self.entry("exe"))?.ends_with("cmake") => Vec::new(),
            Call::Ring => return Ok(vec![Access::Unseen("it uses io_uring")]),
            Call::Opaque(reason) => return Ok(vec![Access::Unseen(reason)]),
        };
        passed.extend(uses.into_iter().filter_map(|(kind, path)| Some(self.effect(kind, path?))));
        Ok(passed)
    }

    /// Where a path leads at this moment, for a test may make and remove links as it runs.
    fn follow(&self, path: PathBuf, end: End, passed: &mut Vec<Access>) -> PathBuf {
        // These are most of all calls, and what no test can change can be followed later.
        if is_of_the_system(&path) && !path.components().any(|it| it == Component::ParentDir) {
            return path;
        }
        let (followed, name) = match (end, path.parent().zip(path.file_name())) {
            (End::Link, Some((folder, name))) => (folder, Some(name)),
            _ => (&*path, None),
        };
        let Route { links, left, mut path } =
            Route::of(followed, |path| fs::read_link(self.on_host(path)).ok());
        let on_the_way = links.into_iter().map(|(link, _)| link).chain(left);
        passed.extend(on_the_way.map(|path| Access::Path(Use::Look, path)));
        path.extend(name);
        path
    }

    /// What a call will really do, given what is at the path now.
    fn effect(&self, meant: Use, path: PathBuf) -> Access {
        let kind = match meant {
            Use::Create if self.finds(&path) => Use::Look,
            Use::Change if !self.finds(&path) => Use::Create,
            Use::Remove if !self.finds(&path) => Use::Look,
            kind => kind,
        };
        Access::Path(kind, path)
    }

    fn finds(&self, path: &Path) -> bool {
        self.on_host(path).symlink_metadata().is_ok()
    }

    /// How we reach what the caller knows by `path`, if no link comes before its last part.
    fn on_host(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("/proc/self").or_else(|_| path.strip_prefix("/proc/thread-self")) {
            Ok(inner) => Path::new(&self.entry("")).join(inner),
            Err(_) => Path::new(&self.entry("root")).join(path.strip_prefix("/").unwrap_or(path)),
        }
    }

    fn socket(&self, binds: bool) -> io::Result<Vec<Access>> {
        let [_, address, length, ..] = self.0.data.args;
        let mut bytes = vec![0; (length as usize).min(size_of::<libc::sockaddr_storage>())];
        File::open(self.entry("mem"))?.read_at(&mut bytes, address)?;
        let Some((family, rest)) = bytes.split_first_chunk() else { return Ok(Vec::new()) };
        let socket = |address, binds| Access::Socket { address, binds };
        Ok(match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_UNIX, [0, name @ ..]) => vec![socket(name.escape_ascii().to_string(), binds)],
            (libc::AF_UNIX, [_, ..]) => {
                let path = fs::read_link(self.entry("cwd"))?.join(until_nul(rest));
                let mut passed = Vec::new();
                let path = self.follow(path, End::Target, &mut passed);
                passed.push(self.effect(if binds { Use::Create } else { Use::Look }, path));
                passed
            }
            // Binding a port depends on its being free.
            (libc::AF_INET | libc::AF_INET6, &[high, low, ..]) if (high, low) != (0, 0) => {
                let port = format!("port {}", u16::from_be_bytes([high, low]));
                vec![socket(port.clone(), false), socket(port, binds)]
            }
            _ => Vec::new(),
        })
    }

    /// The words of the command that it is about to become.
    pub fn words(&self, argument: usize) -> io::Result<Vec<String>> {
        let (memory, mut words) = (File::open(self.entry("mem"))?, Vec::new());
        // The kernel's limit for one word.
        let mut bytes = vec![0; 128 << 10];
        for place in (self.0.data.args[argument]..).step_by(size_of::<u64>()) {
            let mut pointer = [0; size_of::<u64>()];
            memory.read_exact_at(&mut pointer, place)?;
            match u64::from_ne_bytes(pointer) {
                0 => break,
                address => memory.read_at(&mut bytes, address)?,
            };
            words.push(until_nul(&bytes).to_string_lossy().into_owned());
        }
        Ok(words)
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
        Ok(until_nul(&bytes).into())
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0.pid)
    }
}

fn until_nul(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}
