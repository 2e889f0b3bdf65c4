//! OCI images, as the root of a sandbox. skopeo fetches them and umoci unpacks them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Fault;
use super::disk::{self, At};
use super::folder::read_json;
use crate::tool;

const PIN_LIMIT: Duration = Duration::from_secs(60);
const PULL_LIMIT: Duration = Duration::from_secs(60 * 60);

/// Where NVIDIA's own images expect the host's driver.
pub const DRIVER_FOLDER: &str = "/usr/local/nvidia/lib64";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub root: PathBuf,
    pub environment: BTreeMap<String, String>,
}

/// Asks the registry which image `name` means now, and returns a name that always will.
pub fn pin(name: &str) -> io::Result<String> {
    if is_pinned(name) {
        return Ok(name.to_owned());
    }
    let manifest =
        tool::answer(&mut skopeo(&["inspect", "--raw"], "--tls-verify", name), PIN_LIMIT);
    Ok(format!("{}@sha256:{}", repository(name), hex::encode(Sha256::digest(manifest?))))
}

pub fn is_pinned(name: &str) -> bool {
    name.contains("@sha256:")
}

/// Unpacks the image into `folder`, unless an earlier job has.
pub fn unpack(name: &str, folder: &Path) -> Result<Image, Fault> {
    let Some((tagged, digest)) = name.split_once('@') else {
        return Err(Fault::Refused(format!("the image {name} was not pinned to a digest")));
    };
    let bundle = folder.join(format!("image-{}", crate::digest::digest(&digest)));
    let lock = File::create(bundle.with_extension("lock")).at(folder)?;
    lock.lock().at(folder)?;
    if !bundle.exists() {
        let partial = bundle.with_extension("partial");
        disk::empty_folder(&partial).at(&partial)?;
        pull(&format!("{}@{digest}", repository(tagged)), &partial).map_err(|error| {
            Fault::Machine(format!("the image {name} could not be fetched: {error}"))
        })?;
        fs::rename(partial.join("bundle"), &bundle)
            .and_then(|()| disk::remove(&partial))
            .at(folder)?;
    }
    let config: serde_json::Value = read_json(&bundle.join("config.json")).at(&bundle)?;
    let pairs = config["process"]["env"].as_array().into_iter().flatten();
    let pairs = pairs.filter_map(|pair| pair.as_str()?.split_once('='));
    // umoci adds these two of its own.
    let pairs = pairs.filter(|(name, _)| !["HOME", "TERM"].contains(name));
    let environment = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    Ok(Image { root: bundle.join("rootfs"), environment })
}

fn pull(name: &str, folder: &Path) -> io::Result<()> {
    let mut copy = skopeo(&["--insecure-policy", "copy", "--quiet"], "--src-tls-verify", name);
    tool::answer(copy.arg("oci:layout:pulled").current_dir(folder), PULL_LIMIT)?;
    let unpack = ["unpack", "--rootless", "--image", "layout:pulled", "bundle"];
    tool::answer(Command::new("umoci").args(unpack).current_dir(folder), PULL_LIMIT)?;

    // The loader then finds the driver even for a test that replaces `LD_LIBRARY_PATH`.
    let own = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let root = folder.join("bundle/rootfs");
    let folders = [own.as_str(), "usr/lib64"].map(|it| disk::beneath(&root, Path::new(it)));
    if let Some(folder) = folders.into_iter().flatten().find(|folder| folder.is_dir()) {
        let link = folder.join("libcuda.so.1");
        disk::remove(&link)?;
        std::os::unix::fs::symlink(Path::new(DRIVER_FOLDER).join("libcuda.so.1"), link)?;
    }
    Ok(())
}

fn skopeo(words: &[&str], tls_option: &str, name: &str) -> Command {
    let mut command = Command::new("skopeo");
    command.args(words);
    // As Docker does, a registry on this machine may speak plain HTTP.
    if matches!(name.split([':', '/']).next(), Some("localhost" | "127.0.0.1")) {
        command.arg(format!("{tls_option}=false"));
    }
    command.arg(format!("docker://{name}"));
    command
}

/// The name without its tag.
fn repository(name: &str) -> &str {
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(rest, _)| rest)
}
