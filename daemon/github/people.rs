//! Who people are and what they may do.

use serde::Deserialize;

use super::{Client, Error, segment};
use crate::ids::Sha;

#[derive(Clone, Debug, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }
}

/// GitHub folds maintain into write, and triage into read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Admin,
    Write,
    #[serde(other)]
    Less,
}

impl Client {
    pub fn permission(&self, login: &str) -> Result<Permission, Error> {
        #[derive(Deserialize)]
        struct Answer {
            permission: Permission,
        }
        let answer: Option<Answer> =
            self.find(&format!("collaborators/{}/permission", segment(login)))?;
        Ok(answer.map_or(Permission::Less, |answer| answer.permission))
    }

    /// Someone who was only invited is not a member.
    pub fn is_in_team(&self, organization: &str, team: &str, login: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Membership {
            state: String,
        }
        let [organization, team, login] = [organization, team, login].map(segment);
        let membership: Option<Membership> =
            self.find(&format!("/orgs/{organization}/teams/{team}/memberships/{login}"))?;
        Ok(membership.is_some_and(|membership| membership.state == "active"))
    }

    /// Who pushed `head` to `branch`, by GitHub's own log.
    pub fn pusher(&self, branch: &str, head: Sha) -> Result<Option<User>, Error> {
        #[derive(Deserialize)]
        struct Activity {
            after: String,
            actor: Option<User>,
        }
        // The log is newest first, and a branch's head is its last push: one page is enough.
        let name = segment(&format!("refs/heads/{branch}"));
        let log: Option<Vec<Activity>> = self.find(&format!("activity?ref={name}"))?;
        let push = log.into_iter().flatten().find(|push| push.after == head.to_string());
        Ok(push.and_then(|push| push.actor))
    }
}
