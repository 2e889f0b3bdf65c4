//! What the App did earlier, for a daemon whose own records of it are lost.

use serde::Deserialize;

use super::{Client, Error, User, segment};
use crate::clock::Time;
use crate::ids::{AppId, CommentId, Sha};

impl Client {
    /// Those who gave a comment the reaction that stands for acceptance.
    pub(crate) fn accepted_by(&self, comment: CommentId) -> Result<Vec<User>, Error> {
        #[derive(Deserialize)]
        struct Given {
            content: String,
            user: Option<User>,
        }
        let given: Vec<Given> = self.list(&format!("issues/comments/{comment}/reactions"))?;
        Ok(given.into_iter().filter(|it| it.content == "+1").filter_map(|it| it.user).collect())
    }

    /// When the App first showed the check `name` on a commit.
    pub(crate) fn first_checked_at(
        &self,
        app: AppId,
        head: Sha,
        name: &str,
    ) -> Result<Option<Time>, Error> {
        #[derive(Deserialize)]
        struct Attempt {
            started_at: Option<Time>,
        }
        let name = segment(name);
        let route = format!("commits/{head}/check-runs?filter=all&app_id={app}&check_name={name}");
        let attempts: Vec<Attempt> = self.list_in(&route, "check_runs")?;
        Ok(attempts.into_iter().filter_map(|attempt| attempt.started_at).min())
    }
}
