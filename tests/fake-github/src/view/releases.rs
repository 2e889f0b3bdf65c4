//! Releases and their files.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{View, unless_empty};
use crate::model::release::{Asset, Release};

/// A draft's addresses do not have its tag, so they change when it is published.
fn slug(release: &Release) -> String {
    if release.draft { format!("untagged-{:x}", release.id) } else { release.tag.clone() }
}

impl View<'_> {
    pub fn release(self, release: &Release) -> Value {
        let (id, api) = (release.id, self.api());
        let archive = |kind| (!release.draft).then(|| format!("{api}/{kind}/{}", release.tag));
        let uploads = format!("{}/api/uploads/repos/{}", self.site.web, self.repo.full_name());
        json!({
            "id": id, "node_id": format!("RE_{id}"), "url": format!("{api}/releases/{id}"),
            "html_url": format!("{}/releases/tag/{}", self.web(), slug(release)),
            "assets_url": format!("{api}/releases/{id}/assets"),
            "upload_url": format!("{uploads}/releases/{id}/assets{{?name,label}}"),
            "tarball_url": archive("tarball"), "zipball_url": archive("zipball"),
            "tag_name": release.tag, "target_commitish": release.target, "name": release.name,
            "body": unless_empty(&release.body), "author": self.site.user(&release.author),
            "draft": release.draft, "prerelease": release.prerelease, "immutable": false,
            "created_at": release.created_at, "published_at": release.published_at,
            "updated_at": release.published_at.unwrap_or(release.created_at),
            "assets": release.assets.iter().map(|asset| self.asset(release, asset)).collect::<Value>(),
        })
    }

    pub fn asset(self, release: &Release, asset: &Asset) -> Value {
        let download = format!("{}/releases/download/{}/{}", self.web(), slug(release), asset.name);
        json!({
            "id": asset.id, "node_id": format!("RA_{}", asset.id), "name": asset.name,
            "url": format!("{}/releases/assets/{}", self.api(), asset.id),
            "browser_download_url": download, "label": asset.label,
            "state": if asset.content.is_empty() { "starter" } else { "uploaded" },
            "content_type": asset.content_type, "size": asset.content.len(), "download_count": 0,
            "digest": format!("sha256:{}", hex::encode(Sha256::digest(&asset.content))),
            "uploader": self.site.user(&asset.uploader),
            "created_at": asset.created_at, "updated_at": asset.created_at,
        })
    }
}
