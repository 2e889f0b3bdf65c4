//! Holds a command to its share of memory, processes and disk.
//!
//! CUDA and the address sanitizer reserve terabytes that they never touch, so no resource limit on
//! address space will do. Without a cgroup, memory is measured, as disk always is.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::process::Stat;

/// What one job may use. Passing a limit ends that job alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Three quarters of the machine's memory by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mib: Option<u64>,
    /// Threads count too.
    pub processes: u64,
    /// For the source, the build and temporary files together.
    pub disk_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mib: None, processes: 16_384, disk_mib: 200 << 10 }
    }
}

impl Limits {
    /// The limit on memory, on this machine.
    pub fn memory_mib_here(&self) -> u64 {
        let machine = rustix::system::sysinfo();
        let total = (machine.totalram * u64::from(machine.mem_unit)) >> 20;
        self.memory_mib.unwrap_or(total / 4 * 3)
    }
}

/// Whether jobs that this process starts get a cgroup each.
pub fn uses_cgroups() -> bool {
    delegated().is_some_and(|parent| Cgroup::new(&parent, &Limits::default()).is_ok())
}

/// The cgroup above ours, if systemd has delegated it. One with processes cannot have limited ones
/// below it, so ours go beside this process's own.
fn delegated() -> Option<PathBuf> {
    let own = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let parent = Path::new("/sys/fs/cgroup").join(own).parent()?.to_owned();
    rustix::fs::getxattr(&parent, "user.delegate", &mut [0_u8; 8]).is_ok().then_some(parent)
}

struct Cgroup {
    folder: tempfile::TempDir,
}

impl Cgroup {
    fn new(parent: &Path, limits: &Limits) -> io::Result<Self> {
        fs::write(parent.join("cgroup.subtree_control"), "+memory +pids")?;
        let cgroup = Self { folder: tempfile::Builder::new().prefix("job-").tempdir_in(parent)? };
        let set = |file, value: u64| fs::write(cgroup.folder.path().join(file), value.to_string());
        set("memory.max", limits.memory_mib_here().saturating_mul(1 << 20))?;
        set("pids.max", limits.processes)?;
        // A machine without swap has no such file.
        let _ = set("memory.swap.max", 0);
        Ok(cgroup)
    }

    fn has_met(&self, file: &str, event: &str) -> bool {
        let events = fs::read_to_string(self.folder.path().join(file)).unwrap_or_default();
        let mut counts = events.lines().filter_map(|line| line.split_once(' '));
        counts.any(|(name, count)| name == event && count != "0")
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Its files cannot be removed, but go with it.
        let _ = fs::remove_dir(self.folder.path());
    }
}

/// Watches over one command.
pub struct Warden {
    limits: Limits,
    cgroup: Option<Cgroup>,
    folders: Vec<PathBuf>,
    next_walk: Instant,
}

impl Warden {
    /// How often to ask [`Self::excess`].
    pub const INTERVAL: Duration = Duration::from_millis(200);

    pub fn new(limits: Limits, folders: Vec<PathBuf>) -> Self {
        let cgroup = delegated().and_then(|parent| Cgroup::new(&parent, &limits).ok());
        Self { limits, cgroup, folders, next_walk: Instant::now() + Duration::from_secs(1) }
    }

    #[expect(unsafe_code, reason = "the limits must hold from the command's first instruction")]
    pub fn confine(&self, command: &mut Command) -> io::Result<()> {
        let members = self.cgroup.as_ref().map(|it| it.folder.path().join("cgroup.procs"));
        let mut members = members.map(File::create).transpose()?;
        // These stop what would do its harm between two measurements. The kernel may count all
        // of the user's processes, hence the room.
        let bounds = [
            (Resource::Fsize, self.limits.disk_mib.saturating_add(1).saturating_mul(1 << 20)),
            (Resource::Nproc, self.limits.processes.saturating_add(16_384)),
        ];
        let enter = move || {
            for (resource, bound) in bounds {
                let bound = Some(bound.min(getrlimit(resource).current.unwrap_or(bound)));
                setrlimit(resource, Rlimit { current: bound, maximum: bound })?;
            }
            members.as_mut().map_or(Ok(()), |members| members.write_all(b"0"))
        };
        // SAFETY: `enter` makes system calls only. It takes no lock and allocates nothing.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }

    /// The limit that the process `leader` and its descendants have passed, if any.
    pub fn excess(&mut self, leader: u32) -> Option<String> {
        let (memory, processes) = (self.limits.memory_mib_here(), self.limits.processes);
        let (lacks_memory, lacks_processes) = match &self.cgroup {
            Some(it) => (it.has_met("memory.events", "oom_kill"), it.has_met("pids.events", "max")),
            None => {
                let (bytes, threads) = usage(leader);
                (bytes >> 20 >= memory, threads > processes)
            }
        };
        let (setting, limit) = if lacks_memory {
            ("memory_mib", format!("{memory} MiB of memory"))
        } else if lacks_processes {
            ("processes", format!("{processes} processes"))
        } else if Instant::now() >= self.next_walk && self.disk_used() >> 20 >= self.limits.disk_mib
        {
            ("disk_mib", format!("{} MiB of disk", self.limits.disk_mib))
        } else {
            return None;
        };
        Some(format!("{limit} (`fleet.limits.{setting}`)"))
    }

    /// As [`Self::excess`], once the command has ended.
    pub fn last_excess(&mut self, leader: u32) -> Option<String> {
        self.next_walk = Instant::now();
        self.excess(leader)
    }

    fn disk_used(&mut self) -> u64 {
        let started = Instant::now();
        let entries = self.folders.iter().flat_map(WalkDir::new).flatten();
        let used = entries
            .filter_map(|entry| Some(fs::symlink_metadata(entry.path()).ok()?.blocks() * 512))
            .sum();
        // Measuring takes at most a twentieth of one core.
        self.next_walk = Instant::now() + Duration::from_secs(1).max(started.elapsed() * 20);
        used
    }
}

/// The private memory and the threads of a process and its descendants.
fn usage(leader: u32) -> (u64, u64) {
    let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut children = HashMap::<_, Vec<_>>::new();
    let mut reached = Vec::new();
    for (id, stat) in ids.filter_map(|id| Some((id, Stat::of(id)?))) {
        let list =
            if id == leader { &mut reached } else { children.entry(stat.parent).or_default() };
        list.push((id, stat.threads));
    }
    let (mut bytes, mut threads) = (0, 0);
    while let Some((id, own)) = reached.pop() {
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        let kib = status.lines().filter_map(|line| {
            let size = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
            size.split_whitespace().next()?.parse::<u64>().ok()
        });
        (bytes, threads) = (bytes + (kib.sum::<u64>() << 10), threads + own);
        reached.extend(children.remove(&id).unwrap_or_default());
    }
    (bytes, threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Few machines let a test make a cgroup, so a plain folder stands in for the kernel's.
    #[test]
    fn a_cgroup_is_given_the_limits_and_asked_whether_they_were_met() {
        let parent = tempfile::tempdir().unwrap();
        let limits = Limits { memory_mib: Some(3), processes: 7, ..Limits::default() };
        let cgroup = Cgroup::new(parent.path(), &limits).unwrap();
        let folder = cgroup.folder.path().to_owned();
        let read = |file| fs::read_to_string(folder.join(file)).unwrap();
        assert_eq!([read("memory.max"), read("pids.max")], ["3145728", "7"]);

        let mut warden = Warden { cgroup: Some(cgroup), ..Warden::new(limits, Vec::new()) };
        fs::write(folder.join("memory.events"), "max 9\noom 1\noom_kill 0\n").unwrap();
        assert_eq!(warden.excess(0), None);
        fs::write(folder.join("pids.events"), "max 2\n").unwrap();
        assert_eq!(warden.excess(0).unwrap(), "7 processes (`fleet.limits.processes`)");
        fs::write(folder.join("memory.events"), "oom_kill 1\n").unwrap();
        assert_eq!(warden.excess(0).unwrap(), "3 MiB of memory (`fleet.limits.memory_mib`)");
    }
}
