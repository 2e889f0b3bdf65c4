//! Lets sandboxed jobs use the build tools that the person at the terminal uses.

use std::path::{Path, PathBuf};

use stablehand_verify::fleet::FleetConfig;

const TOOLS: [&str; 5] = ["cmake", "ninja", "nvcc", "compute-sanitizer", "sccache"];

/// This machine as a fleet. Its jobs see each of `prefixes`, and the prefix of each build tool on
/// `PATH` unless that is in the home folder, where a prefix such as `~/.local` holds credentials.
pub fn local_fleet(prefixes: &[PathBuf]) -> FleetConfig {
    let home = std::env::home_dir();
    let is_private = |prefix: &Path| {
        home.iter().any(|home| prefix.starts_with(home) || home.starts_with(prefix))
    };
    let found = TOOLS.into_iter().filter_map(|tool| {
        let program = find_program(tool)?;
        let folder = program.parent().filter(|folder| folder.ends_with("bin"))?;
        folder
            .parent()
            .filter(|&prefix| prefix != "/usr" && !is_private(prefix))
            .map(Path::to_owned)
    });
    let mut fleet = FleetConfig::default();
    for prefix in prefixes.iter().cloned().chain(found) {
        if !fleet.read_only.contains(&prefix) {
            fleet.path.push(prefix.join("bin"));
            fleet.read_only.push(prefix);
        }
    }
    fleet
}

/// Looks on `PATH`, and then where CUDA's installer puts its programs.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/local/cuda/bin".into()]);
    folders.map(|folder| folder.join(name)).find(|file| file.is_absolute() && file.is_file())
}
