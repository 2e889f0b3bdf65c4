//! Issues, and what pull requests share with them: comments, labels and events.

use http::Method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Client, Error, User};
use crate::clock::Time;
use crate::ids::{CommentId, Number};

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub number: Number,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub labels: Vec<Label>,
    pub updated_at: Time,
    pub closed_at: Option<Time>,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Milestone {
    pub number: u64,
    pub title: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    /// Absent once the account is deleted.
    pub user: Option<User>,
    #[serde(default)]
    pub body: String,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueEvent {
    pub id: u64,
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reaction {
    #[serde(rename = "+1")]
    Accepted,
    #[serde(rename = "confused")]
    Refused,
}

impl Client {
    /// Issues and pull requests. They are listed by age, because an order by update would shift
    /// under the paging and skip some.
    pub fn issues_updated_since(&self, since: Time) -> Result<Vec<Issue>, Error> {
        let since = since.format("%FT%TZ");
        self.list(&format!("issues?state=all&sort=created&direction=asc&since={since}"))
    }

    pub fn comments(&self, issue: Number) -> Result<Vec<Comment>, Error> {
        self.list(&format!("issues/{issue}/comments"))
    }

    pub fn create_comment(&self, issue: Number, body: &str) -> Result<Comment, Error> {
        self.post(&format!("issues/{issue}/comments"), &json!({ "body": body }))
    }

    pub fn edit_comment(&self, comment: CommentId, body: &str) -> Result<Comment, Error> {
        self.write(Method::PATCH, &format!("issues/comments/{comment}"), &json!({ "body": body }))
    }

    /// GitHub keeps one reaction of a kind for each account, so this is safe to repeat.
    pub fn react(&self, comment: CommentId, reaction: Reaction) -> Result<(), Error> {
        let route = format!("issues/comments/{comment}/reactions");
        self.post::<IgnoredAny>(&route, &json!({ "content": reaction })).map(drop)
    }

    pub fn events(&self, issue: Number) -> Result<Vec<IssueEvent>, Error> {
        self.list(&format!("issues/{issue}/events"))
    }

    pub fn add_labels(&self, issue: Number, labels: &[&str]) -> Result<(), Error> {
        let route = format!("issues/{issue}/labels");
        self.post::<IgnoredAny>(&route, &json!({ "labels": labels })).map(drop)
    }

    pub fn add_assignees(&self, issue: Number, logins: &[&str]) -> Result<(), Error> {
        let route = format!("issues/{issue}/assignees");
        self.post::<IgnoredAny>(&route, &json!({ "assignees": logins })).map(drop)
    }

    pub fn set_milestone(&self, issue: Number, milestone: u64) -> Result<(), Error> {
        let body = json!({ "milestone": milestone });
        self.write::<IgnoredAny>(Method::PATCH, &format!("issues/{issue}"), &body).map(drop)
    }
}
