//! A backup is a `.tar.gz` of the two databases. The rest of the data folder can be made again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use stablehand_verify::run::Records;
use tempfile::{NamedTempFile, TempDir};

use crate::clock::Time;
use crate::config::Config;
use crate::engine;
use crate::store::{Snapshot, Store};

const DAEMON: &str = "stablehand.db";
const GATE: &str = "gate.sqlite";
const STAMP: &str = "%Y%m%dT%H%M%SZ";

/// Each database's name in a backup, and its place in the data folder. The daemon's comes first,
/// so that the gate's, taken a moment later, has every run that the daemon believes it has.
fn databases(config: &Config) -> [(&'static str, PathBuf); 2] {
    [(DAEMON, config.database()), (GATE, config.gate_folder().join(GATE))]
}

/// Writes a new file, which is `to` or, if that is a folder, is in it. Returns its path.
pub fn back_up(config: &Config, to: &Path, now: Time) -> anyhow::Result<PathBuf> {
    let dated = format!("stablehand-{}.tar.gz", now.format(STAMP));
    let is_folder = to.is_dir() || to.as_os_str().as_encoded_bytes().ends_with(b"/");
    let file = std::path::absolute(if is_folder { to.join(dated) } else { to.to_owned() })?;
    anyhow::ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let snapshots = databases(config).map(|(name, path)| (name, Snapshot::take(&path)));

    let folder = file.with_file_name("");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let staging = staging(&folder)?;
    let partial = NamedTempFile::new_in(staging.path())?;
    let mut archive = tar::Builder::new(GzEncoder::new(partial, Compression::fast()));
    for (name, snapshot) in snapshots {
        let copy = staging.path().join(name);
        snapshot?.save(&copy).with_context(|| format!("cannot copy {name}"))?;
        expect_whole(&copy)?;
        archive.append_path_with_name(&copy, name)?;
    }
    let whole = archive.into_inner()?.finish()?;
    whole.as_file().sync_all()?;
    whole.persist_noclobber(&file)?;
    File::open(folder)?.sync_all()?;
    Ok(file)
}

/// Puts a backup's databases in place, once both are known to be good. Returns the folder that
/// those they replace were moved to, if there were any.
pub fn restore(config: &Config, backup: &Path, now: Time) -> anyhow::Result<Option<PathBuf>> {
    let archive =
        File::open(backup).with_context(|| format!("cannot read {}", backup.display()))?;
    expect_ownership(&config.data)?;
    let _lock = engine::lock(&config.data).context("cannot restore")?;
    let staging = staging(&config.data)?;
    unpack(archive, staging.path())
        .with_context(|| format!("cannot use {}, so nothing was changed", backup.display()))?;

    Store::open(&staging.path().join(DAEMON))?.note_restore(now)?;
    fs::create_dir_all(config.gate_folder())?;
    let replaced = set_aside(config, now)?;
    for (name, path) in databases(config) {
        fs::rename(staging.path().join(name), &path)?;
        File::open(path.with_file_name(""))?.sync_all()?;
    }
    Ok(replaced)
}

/// Files made by another user, even by root, would be closed to the daemon.
pub(super) fn expect_ownership(data: &Path) -> anyhow::Result<()> {
    let own = rustix::process::geteuid().as_raw();
    match fs::metadata(data).map(|folder| folder.uid()) {
        Ok(owner) if owner != own => anyhow::bail!(
            "{} belongs to another user; run this as that user, with `sudo -u '#{owner}'`",
            data.display()
        ),
        _ => Ok(()),
    }
}

fn staging(folder: &Path) -> anyhow::Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    (tempfile::Builder::new().prefix(".stablehand-").permissions(private).tempdir_in(folder))
        .with_context(|| format!("cannot write in {}", folder.display()))
}

fn unpack(archive: File, folder: &Path) -> anyhow::Result<()> {
    extract(archive, folder).context("it is damaged, or was not made by `stablehand backup`")?;
    for name in [DAEMON, GATE] {
        anyhow::ensure!(folder.join(name).exists(), "it has no {name}");
        expect_whole(&folder.join(name))?;
    }
    // Both refuse a database from a newer version, and migrate one from an older.
    Store::open(&folder.join(DAEMON))?.repositories()?;
    Records::open(folder)?;
    Ok(())
}

fn extract(archive: File, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(name) = [DAEMON, GATE].into_iter().find(|name| path.ends_with(name)) {
            let mut file = File::create_new(folder.join(name))?;
            io::copy(&mut entry, &mut file)?;
            file.sync_all()?;
        }
    }
    // The checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

fn expect_whole(database: &Path) -> anyhow::Result<()> {
    let name = database.file_name().unwrap_or_default().display();
    (Snapshot::take(database).and_then(|snapshot| snapshot.expect_whole()))
        .with_context(|| format!("{name} is damaged"))
}

/// A database's log goes with it: SQLite would apply it to whichever file took its place.
fn set_aside(config: &Config, now: Time) -> anyhow::Result<Option<PathBuf>> {
    let files = databases(config).into_iter().flat_map(|(name, path)| {
        ["", "-wal", "-shm"].map(|suffix| path.with_file_name(format!("{name}{suffix}")))
    });
    let files: Vec<_> = files.filter(|file| file.exists()).collect();
    if files.is_empty() {
        return Ok(None);
    }
    let prefix = format!("replaced-{}-", now.format(STAMP));
    let folder = TempDir::with_prefix_in(prefix, &config.data)?.keep();
    for file in files {
        fs::rename(&file, folder.join(file.file_name().unwrap_or_default()))?;
    }
    Ok(Some(folder))
}
