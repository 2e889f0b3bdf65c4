//! Lets sandboxed jobs use the build tools that the person at the terminal uses.

use std::path::{Path, PathBuf};

use stablehand_verify::fleet::FleetConfig;

const TOOLS: [&str; 6] = ["cmake", "ninja", "nvcc", "compute-sanitizer", "ccache", "sccache"];

/// Jobs see all of it already, and a link in it, such as `/usr/local/cuda`, cannot be mounted over.
const SYSTEM: &str = "/usr";

/// This machine as a fleet. Its jobs see each of `prefixes`, and the prefix of each build tool on
/// `PATH` unless that is in the home folder, where a prefix such as `~/.local` holds credentials.
pub fn local_fleet(prefixes: &[PathBuf]) -> FleetConfig {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    fleet_with(
        prefixes,
        &Vec::from_iter(TOOLS.into_iter().filter_map(find_program)),
        home.as_deref(),
    )
}

fn fleet_with(prefixes: &[PathBuf], programs: &[PathBuf], home: Option<&Path>) -> FleetConfig {
    let is_public = |prefix: &PathBuf| {
        let real = prefix.canonicalize().unwrap_or_else(|_| prefix.clone());
        real != Path::new(SYSTEM)
            && real.parent().is_some()
            && home.is_none_or(|home| !real.starts_with(home) && !home.starts_with(&real))
    };
    let found = programs.iter().filter_map(|program| prefix_of(program)).filter(is_public);
    let mut fleet = FleetConfig::default();
    for prefix in prefixes.iter().cloned().chain(found) {
        let bin = prefix.join("bin");
        if !fleet.path.contains(&bin) {
            fleet.path.push(bin);
            let real = prefix.canonicalize().ok().filter(|real| *real != prefix);
            let folders = real.into_iter().chain(interpreter_of(&prefix)).chain([prefix]);
            fleet.read_only.extend(folders.filter(|folder| !folder.starts_with(SYSTEM)));
        }
    }
    fleet
}

fn prefix_of(program: &Path) -> Option<PathBuf> {
    Some(program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?.to_owned())
}

/// The Python that a virtual environment borrows. pip's `cmake` is a script that needs it.
fn interpreter_of(prefix: &Path) -> Vec<PathBuf> {
    let settings = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
    let named = settings.lines().find_map(|line| line.strip_prefix("home = "));
    let Some(named) = named.map(|bin| Path::new(bin).join("python")) else { return Vec::new() };
    let Some(real) = prefix.join("bin/python").canonicalize().ok().and_then(|it| prefix_of(&it))
    else {
        return Vec::new();
    };
    // Some installers name it through a link to its whole folder.
    let alias =
        prefix_of(&named).filter(|it| *it != real && it.canonicalize().is_ok_and(|it| it == real));
    alias.into_iter().chain([real]).collect()
}

/// Looks on `PATH`, and then where CUDA's installer puts its programs.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/local/cuda/bin".into()]);
    folders.map(|folder| folder.join(name)).find(|file| file.is_absolute() && file.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_system_and_the_home_folder_are_never_granted() {
        let programs = [
            "/usr/local/cuda/bin/nvcc",
            "/usr/bin/cmake",
            "/bin/ninja",
            "/h/me/.cargo/bin/sccache",
            "/h/bin/cmake",
        ];
        let fleet = fleet_with(&[], &programs.map(PathBuf::from), Some(Path::new("/h/me")));
        assert_eq!(fleet.path, [Path::new("/usr/local/cuda/bin")]);
        assert!(fleet.read_only.is_empty(), "{:?}", fleet.read_only);
    }

    #[test]
    fn a_virtual_environment_brings_its_interpreter() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().canonicalize().unwrap().join(path);
        for folder in ["venv/bin", "python-3.12.1/bin"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("python-3.12.1/bin/python"), "").unwrap();
        symlink(at("python-3.12.1"), at("python-3.12")).unwrap();
        symlink(at("python-3.12/bin/python"), at("venv/bin/python")).unwrap();
        fs::write(at("venv/pyvenv.cfg"), format!("home = {}", at("python-3.12/bin").display()))
            .unwrap();

        let fleet = fleet_with(&[], &[at("venv/bin/cmake"), at("venv/bin/ninja")], None);
        assert_eq!(fleet.read_only, ["python-3.12", "python-3.12.1", "venv"].map(at));
    }
}
