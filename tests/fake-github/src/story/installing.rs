//! Installing the App in a repository, and removing it.

use serde_json::{Value, json};

use super::Repo;
use crate::act::Act;
use crate::model::app::Installation;
use crate::view::extend;

impl Repo {
    /// New repositories have the App already. This brings it back after `uninstall`.
    pub fn install(&self) {
        self.act(&self.owner(), |act| {
            let all = &act.site.app.installations;
            let existing = all.iter().find(|other| other.account == act.repo.owner).cloned();
            let names = json!([act.view().repository_name()]);
            let installation = match existing {
                Some(installation) => {
                    announce_change(act, &installation, "added", [names, json!([])]);
                    installation
                }
                None => {
                    let account = act.repo.owner.clone();
                    let installation = Installation { id: act.site.next_id(), account };
                    act.site.app.installations.push(installation.clone());
                    let detail = json!({"action": "created", "repositories": names});
                    announce(act, "installation", &installation, detail);
                    installation
                }
            };
            act.repo.installation = Some(installation.id);
            Ok(())
        });
    }

    /// Takes the repository out of its installation, and deletes that if it was the last one.
    #[track_caller]
    pub fn uninstall(&self) {
        let (id, owner) = (self.installation_id(), self.owner());
        let mut world = self.world();
        world.repositories[self.index].installation = None;
        let last = world.repositories.iter().all(|repo| repo.installation != Some(id));
        let act = world.act(self.index, &owner);
        let installation = Installation { id, account: owner.clone() };
        let names = json!([act.view().repository_name()]);
        if last {
            act.site.app.installations.retain(|other| other.id != id);
            act.site.app.tokens.retain(|_, token| token.installation != id);
            let detail = json!({"action": "deleted", "repositories": names});
            announce(&act, "installation", &installation, detail);
        } else {
            announce_change(&act, &installation, "removed", [json!([]), names]);
        }
    }

    #[track_caller]
    pub fn installation_id(&self) -> u64 {
        self.read(|repo| repo.installation).expect("the App is installed here")
    }
}

fn announce_change(act: &Act, installation: &Installation, action: &str, lists: [Value; 2]) {
    let detail = json!({
        "action": action, "repositories_added": lists[0], "repositories_removed": lists[1],
        "repository_selection": "selected", "requester": null,
    });
    announce(act, "installation_repositories", installation, detail);
}

/// Every App gets these events, with no subscription.
fn announce(act: &Act, event: &'static str, installation: &Installation, detail: Value) {
    let (installation, sender) = (act.site.installation(installation), act.site.user(act.actor));
    let common = json!({"installation": installation, "sender": sender});
    act.site.webhooks.publish(event, &extend(common, detail));
}
