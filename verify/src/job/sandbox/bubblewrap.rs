//! What every sandbox shows of the machine and of a build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::job::{Fault, Host};

/// Where commands find `src` and `build`, whichever folder holds them. Compilers write paths into
/// binaries, so these would otherwise differ from one build to the next.
pub const ROOT: &str = "/stablehand";

const SYSTEM: [&str; 22] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/sys",
    "/opt/cuda",
    "/opt/nvidia",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
];

const SYSTEM_PATH: [&str; 5] =
    ["/usr/local/cuda/bin", "/usr/local/nvidia/bin", "/usr/local/bin", "/usr/bin", "/bin"];

/// How a command sees the folder that holds `src` and `build`.
#[derive(Clone, Debug)]
pub enum Mount {
    Writable(PathBuf),
    /// What the command writes is dropped when it ends.
    Discarding(PathBuf),
    /// What the command writes goes to `layer`, for the next command that is given it.
    Layered {
        base: PathBuf,
        layer: PathBuf,
    },
}

impl Mount {
    /// For a group of tests that hand files to each other.
    pub fn shared_through(&self, layer: PathBuf) -> Self {
        match self {
            Self::Discarding(base) => Self::Layered { base: base.clone(), layer },
            other => other.clone(),
        }
    }

    pub(super) fn arguments(&self) -> std::io::Result<Vec<PathBuf>> {
        let (word, root) = (PathBuf::from, Path::new(ROOT));
        Ok(match self {
            // One by one, so that a command cannot put a link in the place of either.
            Self::Writable(work) => ["src", "build"]
                .into_iter()
                .flat_map(|part| [word("--bind"), work.join(part), root.join(part)])
                .collect(),
            Self::Discarding(base) => {
                vec![word("--overlay-src"), base.clone(), word("--tmp-overlay"), root.into()]
            }
            Self::Layered { base, layer } => {
                let [upper, work] = ["upper", "work"].map(|part| layer.join(part));
                fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work))?;
                vec![
                    word("--overlay-src"),
                    base.clone(),
                    word("--overlay"),
                    upper,
                    work,
                    root.into(),
                ]
            }
        })
    }
}

/// Finds bubblewrap, and makes sure that it works on this machine.
pub fn check_sandbox(host: &Host) -> Result<PathBuf, Fault> {
    let advice = "install bubblewrap and allow it user namespaces, or set `sandbox = false`";
    let found = search_path(host).map(|folder| folder.join("bwrap")).find(|file| file.is_file());
    let found = found.ok_or_else(|| {
        // These are not the caller's PATH, where it may well be.
        let searched: Vec<_> = search_path(host).map(|it| it.display().to_string()).collect();
        Fault::Machine(format!("bwrap is in none of {}; {advice}", searched.join(", ")))
    })?;
    run_true(grant(&mut confined(&found), host))
        .map_err(|error| Fault::Machine(format!("the sandbox fails ({error}); {advice}")))?;
    Ok(found)
}

/// The folders outside [`ROOT`] whose files a command sees as they are on this machine.
pub fn visible(host: &Host) -> Vec<PathBuf> {
    SYSTEM.iter().map(PathBuf::from).chain(granted(host)).collect()
}

/// The operator's folders that are not there already. `/usr/local/cuda` is, and being a link, it
/// could not be mounted on; but what such a link leads to may be elsewhere.
fn granted(host: &Host) -> impl Iterator<Item = PathBuf> {
    let real = |folder: &PathBuf| {
        if is_of_the_system(folder) { folder.canonicalize().ok() } else { Some(folder.clone()) }
    };
    host.read_only.iter().filter_map(real).filter(|folder| !is_of_the_system(folder))
}

pub(super) fn grant<'a>(command: &'a mut Command, host: &Host) -> &'a mut Command {
    granted(host).fold(command, |command, folder| command.arg("--ro-bind-try").args([&folder; 2]))
}

pub fn is_of_the_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

pub(super) fn search_path(host: &Host) -> impl Iterator<Item = PathBuf> {
    host.path.iter().cloned().chain(SYSTEM_PATH.map(PathBuf::from))
}

pub(super) fn confined(bubblewrap: &Path) -> Command {
    let mut command = Command::new(bubblewrap);
    command.env_clear().args(["--unshare-all", "--die-with-parent", "--new-session"]);
    command.args(["--cap-drop", "ALL", "--hostname", "stablehand"]);
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    for path in SYSTEM.into_iter().filter(|path| Path::new(path).exists()) {
        command.args(["--ro-bind", path, path]);
    }
    // The one place under /usr where people keep configuration, and so keys.
    if Path::new("/usr/local/etc").is_dir() {
        command.args(["--tmpfs", "/usr/local/etc"]);
    }
    command
}

pub(super) fn run_true(command: &mut Command) -> Result<(), String> {
    let output = command.args(["--", "/bin/true"]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    let complaint = || String::from_utf8_lossy(&output.stderr).trim().to_owned();
    output.status.success().then_some(()).ok_or_else(complaint)
}
