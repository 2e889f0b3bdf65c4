//! The App, its installations and their repositories.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Context as _;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::client::{Client, Shared};
use super::error::Error;
use super::pace::Pace;
use super::transport::{Session, Transport};
use crate::clock::{Clock, Time};
use crate::config::{Config, GitHubConfig, read_secret};
use crate::ids::{InstallationId, RepositoryId};
use crate::metrics::Metrics;

#[derive(Clone, Debug, Deserialize)]
pub struct Identity {
    pub slug: String,
    #[serde(default)]
    pub events: Vec<String>,
}

impl Identity {
    /// The author of all that the App writes.
    pub fn login(&self) -> String {
        format!("{}[bot]", self.slug)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Installation {
    pub id: InstallationId,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<Time>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub id: RepositoryId,
    pub full_name: String,
    pub default_branch: String,
    pub html_url: String,
    #[serde(default)]
    pub archived: bool,
}

pub struct App {
    client: Client,
    config: GitHubConfig,
    identity: OnceLock<Identity>,
    /// Kept, because each holds its token and its pace.
    installations: Mutex<HashMap<InstallationId, Client>>,
}

impl App {
    pub fn new(
        config: &Config,
        clock: Arc<dyn Clock>,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let github = &config.github;
        let key = read_secret(&github.private_key_file)?;
        let transport =
            Transport::new(&github.api_url, github.app_id, key.expose_secret(), Arc::clone(&clock));
        let transport = transport.with_context(|| {
            let file = github.private_key_file.display();
            format!("{file} is not the RSA private key, in PEM form, that GitHub gives an App")
        })?;
        let client = Client {
            shared: Arc::new(Shared { transport, clock, metrics, shadow: config.shadow }),
            session: None,
            pace: pace(github),
            repository: None,
            has_reserve: false,
        };
        let (identity, installations) = Default::default();
        Ok(Self { client, config: github.clone(), identity, installations })
    }

    /// Calls signed by the App itself, such as those under `/app`.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn identity(&self) -> Result<&Identity, Error> {
        if let Some(known) = self.identity.get() {
            return Ok(known);
        }
        let identity = self.client.get("/app")?;
        Ok(self.identity.get_or_init(|| identity))
    }

    pub fn installations(&self) -> Result<Vec<Installation>, Error> {
        self.client.list("/app/installations")
    }

    pub fn repositories(&self, installation: InstallationId) -> Result<Vec<Repository>, Error> {
        self.installation(installation).list_in("/installation/repositories", "repositories")
    }

    pub fn repository(&self, installation: InstallationId, id: RepositoryId, name: &str) -> Client {
        Client { repository: Some((id, name.to_owned())), ..self.installation(installation) }
    }

    fn installation(&self, id: InstallationId) -> Client {
        let mut known = self.installations.lock().unwrap_or_else(PoisonError::into_inner);
        let client = known.entry(id).or_insert_with(|| {
            let session = Some(Arc::new(Session::new(id)));
            Client { session, pace: pace(&self.config), ..self.client.clone() }
        });
        client.clone()
    }
}

fn pace(config: &GitHubConfig) -> Arc<Mutex<Pace>> {
    Arc::new(Mutex::new(Pace::new(config.write_interval, config.creations_per_hour.get())))
}
