//! Repositories, and what was last seen of their branches and pull requests.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Json, RepositoryStore, Result, Store};
use crate::clock::Time;
use crate::github;
use crate::ids::{InstallationId, Number, RepositoryId, Sha};
use crate::records::Tip;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub id: RepositoryId,
    /// `owner/name`.
    pub name: String,
    pub url: String,
    pub default_branch: String,
    pub installation: InstallationId,
    /// Merges and commands from before this are the repository's past, and are left alone.
    pub adopted_at: Time,
    pub active: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownPull {
    pub number: Number,
    pub title: String,
    pub author: String,
    pub base: String,
    /// Where the base stood when GitHub last looked, which is not its tip.
    pub base_commit: Sha,
    pub head: Sha,
    pub state: PullState,
    /// The last commit that its merge put on the base.
    pub landed_as: Option<Sha>,
    pub closed_at: Option<Time>,
    pub updated_at: Time,
    pub seen_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

impl KnownPull {
    pub fn new(pull: &github::Pull, now: Time) -> Self {
        let unmerged = if pull.is_open() { PullState::Open } else { PullState::Closed };
        Self {
            number: pull.number,
            title: pull.title.clone(),
            author: pull.author().into(),
            base: pull.base.branch.clone(),
            base_commit: pull.base.sha,
            head: pull.head.sha,
            state: pull.merged_at.map_or(unmerged, |_| PullState::Merged),
            landed_as: pull.landed_as(),
            closed_at: pull.closed_at,
            updated_at: pull.updated_at,
            seen_at: now,
        }
    }
}

impl Store {
    pub fn repositories(&self) -> Result<Vec<Repository>> {
        self.records("SELECT record FROM repositories ORDER BY id", [])
    }

    pub fn save_repository(&self, repository: &Repository) -> Result<()> {
        let row = (repository.id, repository.active, Json(repository));
        self.execute("REPLACE INTO repositories VALUES (?, ?, ?)", row).map(drop)
    }
}

impl RepositoryStore<'_> {
    pub fn repository(self) -> Result<Option<Repository>> {
        self.store.record("SELECT record FROM repositories WHERE id = ?", [self.repository])
    }

    /// A single named value, such as when the last sweep began.
    pub fn mark<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT record FROM marks WHERE repository = ? AND name = ?";
        self.store.record(sql, (self.repository, name))
    }

    pub fn set_mark(self, name: &str, value: &impl Serialize) -> Result<()> {
        let row = (self.repository, name, Json(value));
        self.store.execute("REPLACE INTO marks VALUES (?, ?, ?)", row).map(drop)
    }

    pub fn tips(self) -> Result<Vec<Tip>> {
        let sql = "SELECT record FROM branches WHERE repository = ? ORDER BY name";
        self.store.records(sql, [self.repository])
    }

    pub fn tip(self, branch: &str) -> Result<Option<Tip>> {
        let sql = "SELECT record FROM branches WHERE repository = ? AND name = ?";
        self.store.record(sql, (self.repository, branch))
    }

    pub fn save_tip(self, tip: &Tip) -> Result<()> {
        let row = (self.repository, &tip.branch, Json(tip));
        self.store.execute("REPLACE INTO branches VALUES (?, ?, ?)", row).map(drop)
    }

    pub fn forget_tip(self, branch: &str) -> Result<()> {
        let sql = "DELETE FROM branches WHERE repository = ? AND name = ?";
        self.store.execute(sql, (self.repository, branch)).map(drop)
    }

    pub fn pull(self, number: Number) -> Result<Option<KnownPull>> {
        let sql = "SELECT record FROM pulls WHERE repository = ? AND number = ?";
        self.store.record(sql, (self.repository, number))
    }

    /// A landing is final, so an answer that lags and lacks its commit does not undo one.
    pub fn save_pull(self, pull: &KnownPull) -> Result<()> {
        let mut pull = pull.clone();
        if pull.state == PullState::Merged && pull.landed_as.is_none() {
            pull.landed_as = self.pull(pull.number)?.and_then(|known| known.landed_as);
        }
        let row = (self.repository, pull.number, Json(&pull));
        self.store.execute("REPLACE INTO pulls VALUES (?, ?, ?)", row).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lagging_answer_does_not_undo_a_landing() {
        let store = Store::open(":memory:".as_ref()).unwrap();
        let (scoped, commit) = (store.scoped(RepositoryId(1)), Sha(git2::Oid::ZERO_SHA1));
        let lagging = KnownPull {
            number: Number(1),
            title: "Fix it".into(),
            author: "contributor".into(),
            base: "main".into(),
            base_commit: commit,
            head: commit,
            state: PullState::Merged,
            landed_as: None,
            closed_at: Some(Time::UNIX_EPOCH),
            updated_at: Time::UNIX_EPOCH,
            seen_at: Time::UNIX_EPOCH,
        };
        let landed = KnownPull { landed_as: Some(commit), ..lagging.clone() };
        scoped.save_pull(&landed).unwrap();
        scoped.save_pull(&lagging).unwrap();
        assert_eq!(scoped.pull(landed.number).unwrap(), Some(landed));
    }
}
