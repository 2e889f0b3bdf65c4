//! Accounts, Apps and installations.

use serde_json::{Value, json};

use super::{extend, links};
use crate::model::Site;
use crate::model::app::{self, Installation};

const USER_LINKS: &[(&str, &str)] = &[
    ("events", "/events{/privacy}"),
    ("followers", "/followers"),
    ("following", "/following{/other_user}"),
    ("gists", "/gists{/gist_id}"),
    ("organizations", "/orgs"),
    ("received_events", "/received_events"),
    ("repos", "/repos"),
    ("starred", "/starred{/owner}{/repo}"),
    ("subscriptions", "/subscriptions"),
];

impl Site {
    pub fn user(&self, login: &str) -> Value {
        let account = &self.accounts[login];
        let path = login.replace("[bot]", "%5Bbot%5D");
        let url = format!("{}/users/{path}", self.api);
        let fields = json!({
            "login": login, "id": account.id, "node_id": format!("U_{}", account.id),
            "type": account.kind, "site_admin": false, "gravatar_id": "", "url": url,
            "avatar_url": format!("{}/avatars/u/{}", self.web, account.id),
            "html_url": format!("{}/{path}", self.web),
        });
        extend(fields, links(&url, USER_LINKS))
    }

    pub fn users(&self, logins: &[String]) -> Value {
        logins.iter().map(|login| self.user(login)).collect()
    }

    pub fn team(&self, organization: &str, slug: &str) -> Value {
        let key = (organization.to_owned(), slug.to_owned());
        let id = self.teams.keys().take_while(|other| **other != key).count() + 1;
        let url = format!("{}/orgs/{organization}/teams/{slug}", self.api);
        json!({
            "id": id, "node_id": format!("T_{id}"), "name": slug, "slug": slug, "url": url,
            "description": null, "privacy": "closed", "permission": "pull", "parent": null,
            "type": "organization", "members_url": format!("{url}/members{{/member}}"),
            "repositories_url": format!("{url}/repos"),
            "html_url": format!("{}/orgs/{organization}/teams/{slug}", self.web),
        })
    }

    pub fn integration(&self, id: u64) -> Value {
        let slug = if id == app::ID { app::SLUG } else { "github-actions" };
        let page = format!("{}/apps/{slug}", self.web);
        json!({
            "id": id, "node_id": format!("A_{id}"), "slug": slug, "name": slug,
            "client_id": format!("Iv1.{id}"), "owner": self.user(app::OWNER), "description": "",
            "external_url": page, "html_url": page,
            "created_at": self.started_at, "updated_at": self.started_at,
            "permissions": self.app.permissions, "events": self.app.events,
        })
    }

    /// What `performed_via_github_app` holds for something that `login` did.
    pub fn app_behind(&self, login: &str) -> Value {
        if login == app::BOT { self.integration(app::ID) } else { Value::Null }
    }

    pub fn installation(&self, installation: &Installation) -> Value {
        let (id, account) = (installation.id, &self.accounts[&installation.account]);
        json!({
            "id": id, "account": self.user(&installation.account),
            "app_id": app::ID, "app_slug": app::SLUG,
            "target_id": account.id, "target_type": account.kind,
            "repository_selection": "selected", "single_file_name": null,
            "access_tokens_url": format!("{}/app/installations/{id}/access_tokens", self.api),
            "repositories_url": format!("{}/installation/repositories", self.api),
            "html_url": format!("{}/settings/installations/{id}", self.web),
            "permissions": self.app.permissions, "events": self.app.events,
            "created_at": self.started_at, "updated_at": self.started_at,
            "suspended_by": null, "suspended_at": null,
        })
    }
}
