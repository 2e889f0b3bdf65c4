//! Releases and their files, and the issues and labels that a release's checklist needs.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::transport::Call;
use super::{Client, Error, Issue, Milestone, User, segment};
use crate::clock::Time;
use crate::ids::Number;
use crate::text::clip;

/// Covers a clock that differs from GitHub's.
const CLOCK_MARGIN: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, Deserialize)]
pub struct Release {
    pub id: u64,
    pub tag_name: String,
    pub html_url: String,
    pub draft: bool,
    upload_url: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub state: String,
    pub size: u64,
    pub digest: Option<String>,
    pub uploader: Option<User>,
}

impl Client {
    pub fn release(&self, id: u64) -> Result<Option<Release>, Error> {
        self.find(&format!("releases/{id}"))
    }

    /// The public release of `tag`, or else its oldest draft. Only the list shows drafts.
    pub fn release_of(&self, tag: &str) -> Result<Option<Release>, Error> {
        let all: Vec<Release> = self.list("releases")?;
        let of_tag = all.into_iter().filter(|release| release.tag_name == tag);
        Ok(of_tag.min_by_key(|release| (release.draft, release.id)))
    }

    /// The tag must exist. Naming a commit instead could need the permission for workflows.
    pub fn draft_release(&self, tag: &str, notes: &str) -> Result<Release, Error> {
        self.post(
            "releases",
            &json!({ "tag_name": tag, "name": tag, "body": notes, "draft": true }),
        )
    }

    pub fn publish_release(&self, id: u64, tag: &str, is_latest: bool) -> Result<Release, Error> {
        let body = json!({ "tag_name": tag, "draft": false, "make_latest": is_latest.to_string() });
        self.write(Method::PATCH, &format!("releases/{id}"), &body)
    }

    pub fn assets(&self, release: u64) -> Result<Vec<Asset>, Error> {
        self.list(&format!("releases/{release}/assets"))
    }

    pub fn delete_asset(&self, id: u64) -> Result<(), Error> {
        self.send(Method::DELETE, &format!("releases/assets/{id}"), None).map(drop)
    }

    pub fn upload_asset(&self, to: &Release, name: &str, content: Vec<u8>) -> Result<(), Error> {
        let address = to.upload_url.split('{').next().unwrap_or_default();
        let call = Call {
            name: &format!("POST {address}"),
            method: &Method::POST,
            url: &format!("{address}?name={}", segment(name)),
            body: Some(("application/octet-stream", &content)),
            is_upload: true,
        };
        self.call(&call).map(drop)
    }

    pub fn issue(&self, number: Number) -> Result<Option<Issue>, Error> {
        self.find(&format!("issues/{number}"))
    }

    pub fn create_issue(&self, title: &str, body: &str) -> Result<Issue, Error> {
        self.post("issues", &json!({ "title": title, "body": body }))
    }

    pub fn edit_issue(&self, number: Number, change: &Value) -> Result<(), Error> {
        self.write::<IgnoredAny>(Method::PATCH, &format!("issues/{number}"), change).map(drop)
    }

    /// At least those that `author` has opened since then.
    pub fn issues_by(&self, author: &str, since: Time) -> Result<Vec<Issue>, Error> {
        let (author, since) = (segment(author), (since - CLOCK_MARGIN).format("%FT%TZ"));
        self.list(&format!("issues?state=all&direction=asc&creator={author}&since={since}"))
    }

    /// Pull requests too. `state` is `open` or `all`.
    pub fn issues_labelled(&self, label: &str, state: &str) -> Result<Vec<Issue>, Error> {
        self.list(&format!("issues?state={state}&direction=asc&labels={}", segment(label)))
    }

    /// Pull requests too, open and closed.
    pub fn issues_in_milestone(&self, title: &str) -> Result<Vec<Issue>, Error> {
        let milestones: Vec<Milestone> = self.list("milestones?state=all")?;
        match milestones.iter().find(|milestone| milestone.title.eq_ignore_ascii_case(title)) {
            Some(Milestone { number, .. }) => {
                self.list(&format!("issues?state=all&direction=asc&milestone={number}"))
            }
            None => Ok(Vec::new()),
        }
    }

    pub fn ensure_label(&self, name: &str, description: &str) -> Result<(), Error> {
        if self.find::<IgnoredAny>(&format!("labels/{}", segment(name)))?.is_some() {
            return Ok(());
        }
        let label = json!({ "name": name, "description": clip(description, 100) });
        self.post::<IgnoredAny>("labels", &label).map(drop)
    }
}
