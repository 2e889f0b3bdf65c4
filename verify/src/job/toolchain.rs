//! A digest of the compilers and libraries that a build can use.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use regex::Regex;
use walkdir::WalkDir;

use super::Host;
use super::folder::{read_json, write_json};
use super::reuse::digest_of_bytes;
use super::sandbox::search_path;

/// These change when a package is installed, removed or upgraded.
const PACKAGE_LISTS: [&str; 5] = [
    "/var/lib/dpkg/status",
    "/var/lib/rpm/rpmdb.sqlite",
    "/var/lib/rpm/Packages",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/lib/apk/db/installed",
];

/// Where software is installed without a package. Too large to read, so sizes and times stand in.
const UNPACKAGED: [&str; 6] = [
    "/usr/local/bin",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/cuda",
    "/opt/cuda",
    "/opt/nvidia",
];

static BUILD_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"cc|c\+\+|gcc|g\+\+|clang(\+\+)?|nvcc|nvc(\+\+)?|ptxas|cicc|cudafe\+\+|fatbinary|
                  nvlink|gfortran|as|ld(\.[a-z]+)?|cmake|ctest|ninja|make|compute-sanitizer";
    Regex::new(&format!(r"(?x)(^|-)({names})(-[0-9.]+)?$")).expect("a valid pattern")
});

/// `image` is pinned. `folder` remembers the digests of files, which are slow to read again.
pub fn digest(host: &Host, image: Option<&str>, folder: &Path) -> String {
    let own = host.read_only.iter().chain(&host.path).map(PathBuf::as_path);
    let mut read: BTreeMap<_, _> = own.flat_map(entries).collect();
    let mut stamps = Vec::new();
    if image.is_none() {
        let programs = search_path(host).chain(["/usr/local/cuda/nvvm/bin".into()]);
        let programs = programs.flat_map(fs::read_dir).flatten().flatten();
        let tools = programs.filter(|it| BUILD_TOOL.is_match(&it.file_name().to_string_lossy()));
        let files = tools.map(|tool| tool.path()).chain(PACKAGE_LISTS.map(PathBuf::from));
        read.extend(files.filter_map(|path| fs::metadata(&path).ok().map(|found| (path, found))));
        let unpackaged = UNPACKAGED.iter().map(Path::new).flat_map(entries);
        stamps.extend(unpackaged.map(|(path, it)| format!("{path:?} {} {}", it.len(), it.mtime())));
    }

    let file = folder.join("digests.json");
    let known: HashMap<String, String> = read_json(&file).unwrap_or_default();
    let contents = read.par_iter().map(|(path, metadata)| {
        let version = version(metadata);
        let remembered = version.as_ref().and_then(|version| known.get(version).cloned());
        (version, remembered.unwrap_or_else(|| content(path, metadata)))
    });
    let contents: Vec<_> = contents.collect();
    let named =
        read.keys().zip(&contents).map(|(path, (_, content))| (path.to_string_lossy(), content));
    let digest = crate::digest::digest(&(image, stamps, Vec::from_iter(named)));
    let memory: HashMap<_, _> =
        contents.into_iter().filter_map(|(it, to)| Some((it?, to))).collect();
    if memory != known {
        // Without it, the next job only takes longer.
        let _ = fs::create_dir_all(folder).and_then(|()| write_json(&file, &memory));
    }
    digest
}

/// The files and links below `folder`, in order. A link to a file counts as that file.
fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    // Python writes these whenever it runs.
    let walk = walk.filter_entry(|entry| entry.file_name() != "__pycache__").flatten();
    walk.filter_map(|entry| {
        let file = fs::metadata(entry.path()).ok().filter(Metadata::is_file);
        let metadata =
            file.or_else(|| fs::symlink_metadata(entry.path()).ok().filter(Metadata::is_symlink))?;
        Some((entry.into_path(), metadata))
    })
}

/// Tells this content of a file from any other. No program can set the time of change, but a
/// file that has only just changed could change again within the clock's tick.
fn version(file: &Metadata) -> Option<String> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs() as i64;
    let (inode, changed) = (file.ino(), file.ctime());
    (now - changed > 2).then(|| format!("{inode} {} {changed}.{}", file.len(), file.ctime_nsec()))
}

fn content(path: &Path, metadata: &Metadata) -> String {
    let content = if metadata.is_symlink() {
        fs::read_link(path).map(|target| target.display().to_string())
    } else {
        File::open(path).and_then(|file| digest_of_bytes(&file))
    };
    format!("{:o} {}", metadata.mode() & 0o111, content.unwrap_or_default())
}
