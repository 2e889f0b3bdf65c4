//! Follows a path step by step, as the kernel does, and keeps what it depended on along the way.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use crate::job::folder::open_plain;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

pub struct Route {
    /// Each link on the way, with its text.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What it left again by `..`. Unless each is a folder, the path leads nowhere.
    pub left: Vec<PathBuf>,
    /// Free of links and `..`, unless the links go round in a circle.
    pub path: PathBuf,
}

impl Route {
    /// `read_link` is only asked about paths with no link before their last part.
    pub fn of(written: &Path, read_link: impl Fn(&Path) -> Option<PathBuf>) -> Self {
        let mut route = Self { links: Vec::new(), left: Vec::new(), path: "/".into() };
        let mut rest = written.to_owned();
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { return route };
            let mut next = components.as_path().to_owned();
            match component {
                Component::RootDir => route.path = "/".into(),
                Component::ParentDir => {
                    route.left.push(route.path.clone());
                    route.path.pop();
                }
                Component::Normal(name) => {
                    route.path.push(name);
                    if let Some(text) = read_link(&route.path) {
                        next = text.join(next);
                        route.links.push((route.path.clone(), text));
                        if route.links.len() > MOST_LINKS {
                            return route;
                        }
                        route.path.pop();
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
            rest = next;
        }
    }
}

/// The program that a script's first line names.
pub fn interpreter(script: &Path) -> io::Result<Option<PathBuf>> {
    let mut start = Vec::new();
    open_plain(script)?.take(256).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    Ok(start.strip_prefix("#!").and_then(|line| line.split_whitespace().next()).map(PathBuf::from))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_route_ends_where_the_kernels_does() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let scratch = tempfile::tempdir().unwrap();
            let top = scratch.path().canonicalize().unwrap();
            let mut path = || -> PathBuf {
                let start = if random.bool() { top.clone() } else { PathBuf::new() };
                let parts =
                    (0..random.usize(1..4)).map(|_| ["a", "b", "l", ".."][random.usize(..4)]);
                start.join(PathBuf::from_iter(parts))
            };
            for folder in ["", "a", "a/b", "b"].map(|folder| top.join(folder)) {
                fs::create_dir_all(&folder).unwrap();
                symlink(path(), folder.join("l")).unwrap();
            }
            let is_folder = |path: &PathBuf| path.is_dir() && !path.is_symlink();
            for written in (0..50).map(|_| top.join(path())) {
                let route = Route::of(&written, |path| fs::read_link(path).ok());
                let is_open = route.left.iter().chain([&route.path]).all(is_folder);
                let found = is_open.then_some(route.path);
                assert_eq!(found, written.canonicalize().ok(), "seed {seed}: {written:?}");
            }
        }
    }
}
