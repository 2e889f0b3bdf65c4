//! Reads from a paused thread what its call is about to use.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use libc::seccomp_notif;

use super::bubblewrap::is_of_the_system;
use super::calls::{Access, Call, Operand, Use};
use super::route::{Route, interpreter};

/// A program and the kernel's most interpreters.
const LONGEST_SCRIPT_CHAIN: usize = 6;

/// What a call is about when its path ends in a link.
#[derive(Clone, Copy)]
enum End {
    Link,
    Target,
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
            // Asking about a descriptor is no use of its file, which may well be CTest's.
            Call::One(Use::Look, operand) => {
                let written = self.path(operand)?.filter(|path| !is_descriptor(path));
                vec![(Use::Look, written.map(|it| self.follow(it, End::Target, &mut passed)))]
            }
            Call::One(kind, operand) => vec![(kind, path(operand, End::Target)?)],
            Call::Exec(operand, _) => {
                let program = path(operand, End::Target)?;
                self.programs(program, &mut passed)?
                    .into_iter()
                    .map(|it| (Use::Look, Some(it)))
                    .collect()
            }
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
                vec![
                    (Use::Move, from.clone()),
                    (Use::Remove, from),
                    (Use::Change, to.clone()),
                    (Use::List, to),
                ]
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
        passed.extend(links.into_iter().map(|(link, _)| Access::Path(Use::Look, link)));
        passed.extend(left.into_iter().map(|folder| Access::Path(Use::Leave, folder)));
        path.extend(name);
        path
    }

    /// `program` and its interpreters, which the kernel starts with no further call.
    fn programs(
        &self,
        program: Option<PathBuf>,
        passed: &mut Vec<Access>,
    ) -> io::Result<Vec<PathBuf>> {
        let folder = fs::read_link(self.entry("cwd"))?;
        let next = |script: &PathBuf| {
            let named = interpreter(&self.on_host(script)).ok()??;
            Some(self.follow(folder.join(named), End::Target, passed))
        };
        Ok(std::iter::successors(program, next).take(LONGEST_SCRIPT_CHAIN).collect())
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

    pub fn finds(&self, path: &Path) -> bool {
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

fn is_descriptor(path: &Path) -> bool {
    let parts = Vec::from_iter(path.iter().map(OsStr::as_bytes));
    matches!(parts[..], [b"/", b"dev", b"fd", _] | [b"/", b"proc", _, b"fd", _])
}

fn until_nul(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}
