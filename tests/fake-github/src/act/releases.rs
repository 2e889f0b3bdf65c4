//! Releases and their files.

use serde::Deserialize;
use serde_json::json;

use super::Act;
use crate::model::release::{Asset, Release};
use crate::refusal::{Outcome, Refusal, at_most};

#[derive(Default, Deserialize)]
pub struct ReleaseChange {
    pub tag_name: Option<String>,
    pub target_commitish: Option<String>,
    pub name: Option<String>,
    pub body: Option<String>,
    pub draft: Option<bool>,
    pub prerelease: Option<bool>,
}

impl Act<'_> {
    /// Any number of drafts can share a tag, so repeating this makes a second one.
    pub fn create_release(&mut self, change: ReleaseChange) -> Outcome<u64> {
        let missing = || Refusal::field("Release", "tag_name", "missing_field");
        let blank = Release {
            id: self.site.next_id(),
            tag: change.tag_name.clone().ok_or_else(missing)?,
            target: self.repo.default_branch.clone(),
            name: None,
            body: String::new(),
            draft: false,
            prerelease: false,
            author: self.actor.to_owned(),
            assets: Vec::new(),
            created_at: self.now(),
            published_at: None,
        };
        self.store_release(blank, change, "created")
    }

    pub fn update_release(&mut self, id: u64, change: ReleaseChange) -> Outcome<u64> {
        self.store_release(self.repo.release(id)?.clone(), change, "edited")
    }

    fn store_release(&mut self, old: Release, change: ReleaseChange, action: &str) -> Outcome<u64> {
        let mut release = Release {
            tag: change.tag_name.unwrap_or(old.tag),
            target: change.target_commitish.unwrap_or(old.target),
            name: change.name.or(old.name),
            body: change.body.unwrap_or(old.body),
            draft: change.draft.unwrap_or(old.draft),
            prerelease: change.prerelease.unwrap_or(old.prerelease),
            ..old
        };
        at_most(125_000, "Release", "body", &release.body)?;
        let publishing = !release.draft && release.published_at.is_none();
        if publishing {
            self.claim_tag(&release)?;
            release.published_at = Some(self.now());
        }
        self.repo.releases.retain(|other| other.id != release.id);
        self.repo.releases.push(release.clone());
        self.repo.releases.sort_by_key(|release| release.id);
        for action in [Some(action), publishing.then_some("published")].into_iter().flatten() {
            self.announce("release", |view| {
                let mut payload = json!({"action": action, "release": view.release(&release)});
                if action == "edited" {
                    payload["changes"] = json!({});
                }
                payload
            });
        }
        Ok(release.id)
    }

    /// Publishing makes a lightweight tag at the target if there is no tag yet.
    fn claim_tag(&mut self, release: &Release) -> Outcome {
        if self.repo.releases.iter().any(|other| !other.draft && other.tag == release.tag) {
            return Err(Refusal::field("Release", "tag_name", "already_exists"));
        }
        let tag = format!("refs/tags/{}", release.tag);
        if self.repo.git.reference(&tag).is_some() {
            return Ok(());
        }
        let unknown = || Refusal::field("Release", "target_commitish", "invalid");
        let target = self.repo.git.resolve(&release.target).ok_or_else(unknown)?;
        self.move_ref(&tag, Some(&target))
    }

    pub fn add_asset(&mut self, release: u64, asset: Asset) -> Outcome {
        let release = self.repo.releases.iter_mut().find(|other| other.id == release);
        let assets = &mut release.ok_or_else(Refusal::not_found)?.assets;
        if assets.iter().any(|other| other.name == asset.name) {
            return Err(Refusal::field("ReleaseAsset", "name", "already_exists"));
        }
        if asset.content.is_empty() {
            return Err(Refusal::custom("ReleaseAsset", "size must be greater than or equal to 1"));
        }
        assets.push(asset);
        Ok(())
    }

    pub fn delete_asset(&mut self, id: u64) -> Outcome {
        let mut lists = self.repo.releases.iter_mut().map(|release| &mut release.assets);
        let assets = lists.find(|assets| assets.iter().any(|asset| asset.id == id));
        assets.ok_or_else(Refusal::not_found)?.retain(|asset| asset.id != id);
        Ok(())
    }
}
