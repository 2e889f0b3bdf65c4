//! The operator's `stablehand.toml`. `config/stablehand.toml` explains each setting.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use secrecy::SecretString;
use serde::Deserialize;
use stablehand_verify::fleet::FleetConfig;

use super::{ConfigError, load};
use crate::ids::{AppId, RepositoryId};

const ENTERPRISE_API_PATH: &str = "/api/v3";
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub data: PathBuf,
    #[serde(default)]
    pub shadow: bool,
    pub templates: Option<PathBuf>,
    pub github: GitHubConfig,
    #[serde(default)]
    pub webhooks: Webhooks,
    #[serde(default)]
    pub board: Board,
    #[serde(default)]
    pub commits: Commits,
    #[serde(default)]
    pub announce: Announce,
    #[serde(default)]
    pub timing: Timing,
    #[serde(default)]
    pub retention: Retention,
    #[serde(default)]
    pub fleet: FleetConfig,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHubConfig {
    pub app_id: AppId,
    pub private_key_file: PathBuf,
    pub webhook_secret_file: PathBuf,
    #[serde(default = "github_api")]
    pub api_url: String,
    git_url: Option<String>,
    #[serde(default = "one_second", with = "humantime_serde")]
    pub write_interval: Duration,
    #[serde(default = "hourly_creations")]
    pub creations_per_hour: NonZero<usize>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhooks {
    pub listen: SocketAddr,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Board {
    pub listen: SocketAddr,
    pub public_url: Option<String>,
    pub password_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commits {
    pub name: String,
    pub email: String,
    pub signing_key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Announce {
    /// Holds the address, which is itself the credential.
    pub webhook_url_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    #[serde(with = "humantime_serde")]
    pub sweep: Duration,
    #[serde(with = "humantime_serde")]
    pub poll: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(with = "humantime_serde")]
    pub logs: Duration,
    #[serde(with = "humantime_serde")]
    pub deliveries: Duration,
}

impl Config {
    /// Relative paths count from the file's folder, so that the working directory does not matter.
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        let fault = |message: &dyn ToString| {
            ConfigError::new(&file.display().to_string(), message.to_string())
        };
        let mut config: Self = load(file)?;
        let absolute = std::path::absolute(file).map_err(|error| fault(&error))?;
        let required = [
            &mut config.data,
            &mut config.github.private_key_file,
            &mut config.github.webhook_secret_file,
        ];
        let optional = [
            &mut config.templates,
            &mut config.board.password_file,
            &mut config.commits.signing_key_file,
            &mut config.announce.webhook_url_file,
        ];
        for path in required.into_iter().chain(optional.into_iter().flatten()) {
            if path.starts_with("~") {
                return Err(fault(&format!(
                    "{}: write the home folder out in full",
                    path.display()
                )));
            }
            *path = absolute.with_file_name(&*path);
        }
        let addresses = [
            ("github.api_url", Some(&mut config.github.api_url)),
            ("github.git_url", config.github.git_url.as_mut()),
            ("board.public_url", config.board.public_url.as_mut()),
        ];
        for (key, address) in addresses {
            let Some(address) = address else { continue };
            *address = address.trim().trim_end_matches('/').to_owned();
            let parsed = address.parse::<http::Uri>().ok();
            if !parsed.is_some_and(|uri| matches!(uri.scheme_str(), Some("http" | "https"))) {
                return Err(fault(&format!(
                    "`{key}` must be an address that starts with https://"
                )));
            }
        }
        if config.timing.sweep.is_zero() || config.timing.poll.is_zero() {
            return Err(fault(&"`timing.sweep` and `timing.poll` must be longer than zero"));
        }
        Ok(config)
    }

    pub fn database(&self) -> PathBuf {
        self.data.join("stablehand.db")
    }

    pub fn mirrors(&self) -> PathBuf {
        self.data.join("mirrors")
    }

    pub fn mirror(&self, repository: RepositoryId) -> PathBuf {
        self.mirrors().join(format!("{repository}.git"))
    }

    /// The gate's own state: its history, jobs and builds.
    pub fn gate_folder(&self) -> PathBuf {
        self.data.join("gate")
    }
}

impl GitHubConfig {
    /// Follows the API's address unless given, so that changing only that one can never send a
    /// token to github.com.
    pub fn git_url(&self) -> String {
        let site = || match self.api_url.strip_suffix(ENTERPRISE_API_PATH) {
            Some(site) => site.to_owned(),
            None => self.api_url.replacen("://api.", "://", 1),
        };
        self.git_url.clone().unwrap_or_else(site)
    }

    pub fn upload_url(&self) -> String {
        self.api_url.replacen("://api.", "://uploads.", 1)
    }
}

/// Reads a file that holds one secret, less the line ending that editors add.
pub fn read_secret(file: &Path) -> anyhow::Result<SecretString> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    anyhow::ensure!(!secret.is_empty(), "{} is empty", file.display());
    Ok(secret.into())
}

fn github_api() -> String {
    "https://api.github.com".into()
}

fn one_second() -> Duration {
    Duration::from_secs(1)
}

fn hourly_creations() -> NonZero<usize> {
    NonZero::new(500).expect("not zero")
}

impl Default for Webhooks {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8470).into() }
    }
}

impl Default for Board {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8471).into(), public_url: None, password_file: None }
    }
}

impl Default for Commits {
    fn default() -> Self {
        let (name, email) = ("Stablehand".into(), "stablehand@noreply.invalid".into());
        Self { name, email, signing_key_file: None }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self { sweep: Duration::from_secs(300), poll: Duration::from_secs(2) }
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self { logs: DAY * 30, deliveries: DAY * 3 }
    }
}
