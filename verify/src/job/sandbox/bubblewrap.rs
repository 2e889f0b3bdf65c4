//! What every sandbox shows of the machine and of a build.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::job::image::{DRIVER_FOLDER, Image};
use crate::job::{Fault, Host};
use crate::tool;

/// Where commands find `src` and `build`, whichever folder holds them. Compilers write paths into
/// binaries, so these would otherwise differ from one build to the next.
pub const ROOT: &str = "/stablehand";

const SYSTEM: [&str; 24] = [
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
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
];

const SYSTEM_PATH: [&str; 5] =
    ["/usr/local/cuda/bin", "/usr/local/nvidia/bin", "/usr/local/bin", "/usr/bin", "/bin"];

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// How a command sees the folder that holds `src` and `build`.
#[derive(Clone, Debug)]
pub enum Mount {
    Writable(PathBuf),
    /// A copy, in which nothing is looked up afterwards but through [`crate::job::disk::beneath`].
    Copied(PathBuf),
    /// What the command writes goes to `layer`.
    Layered {
        base: PathBuf,
        layer: PathBuf,
    },
}

impl Mount {
    /// The folder in which what a command wrote can be found afterwards.
    pub fn written(&self) -> PathBuf {
        match self {
            Self::Writable(work) | Self::Copied(work) => work.clone(),
            Self::Layered { layer, .. } => layer.join("upper"),
        }
    }

    pub(super) fn arguments(&self) -> std::io::Result<Vec<PathBuf>> {
        let (word, root) = (PathBuf::from, Path::new(ROOT));
        Ok(match self {
            // These two by themselves too, so that a command cannot put a link in the place of either.
            Self::Writable(work) => ["", "src", "build"]
                .into_iter()
                .flat_map(|part| [word("--bind"), work.join(part), root.join(part)])
                .collect(),
            Self::Copied(work) => vec![word("--bind"), work.clone(), root.into()],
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
    run_true(grant(&mut confined(&found, None), host, None))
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

pub(super) fn grant<'a>(
    command: &'a mut Command,
    host: &Host,
    image: Option<&Image>,
) -> &'a mut Command {
    let folders = image.map_or_else(|| granted(host).collect(), |_| host.read_only.clone());
    folders.iter().fold(command, |command, folder| command.arg("--ro-bind-try").args([folder; 2]))
}

pub(super) fn bind_devices(command: &mut Command) -> std::io::Result<()> {
    for device in fs::read_dir("/dev")?.flatten() {
        if device.file_name().to_string_lossy().starts_with("nvidia") {
            command.arg("--dev-bind").arg(device.path()).arg(device.path());
        }
    }
    Ok(())
}

/// The driver's libraries must match the kernel's module, so an image cannot bring its own.
pub(super) fn bind_driver(command: &mut Command) {
    let installed = installed_libraries().into_values().flatten();
    let folders = installed.filter(|path| path.ends_with("libcuda.so.1")).take(1);
    let folders = folders.filter_map(|path| Some(path.parent()?.to_owned()));
    let folders = folders.chain([DRIVER_FOLDER.into()]).flat_map(fs::read_dir);
    let libraries = folders.flatten().flatten().map(|entry| (entry.file_name(), entry.path()));
    command.args(["--tmpfs", DRIVER_FOLDER]);
    for (name, path) in BTreeMap::from_iter(libraries) {
        if is_of_the_driver(&name.to_string_lossy()) {
            command.arg("--ro-bind-try").arg(path).arg(Path::new(DRIVER_FOLDER).join(name));
        }
    }
}

pub fn is_of_the_driver(library: &str) -> bool {
    ["libcuda.so", "libcudadebugger.so", "libnvidia-"].iter().any(|it| library.starts_with(it))
}

/// The loader's cache: the paths of the machine's libraries, by name.
pub fn installed_libraries() -> BTreeMap<String, Vec<PathBuf>> {
    let listing = tool::answer(Command::new("/sbin/ldconfig").arg("-p"), TIME_LIMIT);
    let mut installed = BTreeMap::<_, Vec<_>>::new();
    for line in listing.unwrap_or_default().lines() {
        if let (Some(name), Some((_, path))) =
            (line.split_whitespace().next(), line.split_once(" => "))
        {
            installed.entry(name.to_owned()).or_default().push(path.into());
        }
    }
    installed
}

pub fn is_of_the_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

pub fn search_path(host: &Host) -> impl Iterator<Item = PathBuf> {
    host.path.iter().cloned().chain(SYSTEM_PATH.map(PathBuf::from))
}

pub(super) fn confined(bubblewrap: &Path, image: Option<&Image>) -> Command {
    let mut command = Command::new(bubblewrap);
    command.env_clear().args(["--unshare-all", "--die-with-parent", "--new-session"]);
    command.args(["--cap-drop", "ALL", "--hostname", "stablehand"]);
    if let Some(image) = image {
        command.arg("--bind").arg(&image.root).args(["/", "--tmpfs", "/run"]);
    }
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    let shown = if image.is_some() { &["/sys", "/etc/resolv.conf"][..] } else { &SYSTEM };
    for path in shown.iter().filter(|path| Path::new(path).exists()) {
        command.args(["--ro-bind", path, path]);
    }
    // The one place under /usr where people keep configuration, and so keys.
    if image.is_none() && Path::new("/usr/local/etc").is_dir() {
        command.args(["--tmpfs", "/usr/local/etc"]);
    }
    command
}

pub(super) fn run_true(command: &mut Command) -> Result<(), String> {
    let output = tool::output(command.args(["--", "/bin/true"]), TIME_LIMIT);
    let output = output.map_err(|error| error.to_string())?;
    let complaint = || String::from_utf8_lossy(&output.stderr).trim().to_owned();
    output.status.success().then_some(()).ok_or_else(complaint)
}
