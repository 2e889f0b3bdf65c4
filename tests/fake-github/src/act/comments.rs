//! Comments and reactions to them.

use serde_json::{Value, json};

use super::{Act, BODY_LIMIT};
use crate::model::issue::{Comment, REACTIONS, Reaction};
use crate::refusal::{Outcome, Refusal, at_most};
use crate::view::extend;

fn check_body(body: &str) -> Outcome {
    if body.trim().is_empty() {
        return Err(Refusal::custom("IssueComment", "Body cannot be blank"));
    }
    at_most(BODY_LIMIT, "IssueComment", "Body", body)
}

impl Act<'_> {
    pub fn comment(&mut self, issue: u64, body: &str) -> Outcome<u64> {
        self.repo.issue(issue)?;
        check_body(body)?;
        let comment = Comment {
            id: self.site.next_id(),
            issue,
            author: self.actor.to_owned(),
            body: body.to_owned(),
            reactions: Vec::new(),
            created_at: self.now(),
            updated_at: self.now(),
        };
        self.repo.comments.push(comment.clone());
        self.touch(issue);
        self.announce_comment(&comment, json!({"action": "created"}));
        Ok(comment.id)
    }

    /// The comment keeps its author, whoever edits it.
    pub fn edit_comment(&mut self, id: u64, body: &str) -> Outcome {
        check_body(body)?;
        let now = self.now();
        let comment = self.comment_mut(id)?;
        let from = std::mem::replace(&mut comment.body, body.to_owned());
        comment.updated_at = now;
        let detail = json!({"action": "edited", "changes": {"body": {"from": from}}});
        self.announce_comment(self.repo.comment(id)?, detail);
        Ok(())
    }

    pub fn delete_comment(&mut self, id: u64) -> Outcome {
        let comment = self.repo.comment(id)?.clone();
        self.repo.comments.retain(|comment| comment.id != id);
        self.announce_comment(&comment, json!({"action": "deleted"}));
        Ok(())
    }

    /// Returns the reaction, and whether it is new.
    pub fn react(&mut self, comment: u64, content: &str) -> Outcome<(Reaction, bool)> {
        if !REACTIONS.contains(&content) {
            return Err(Refusal::field("Reaction", "content", "invalid"));
        }
        let new = Reaction {
            id: self.site.next_id(),
            author: self.actor.to_owned(),
            content: content.to_owned(),
            created_at: self.now(),
        };
        let reactions = &mut self.comment_mut(comment)?.reactions;
        let same = |old: &&Reaction| old.author == new.author && old.content == new.content;
        if let Some(old) = reactions.iter().find(same) {
            return Ok((old.clone(), false));
        }
        reactions.push(new.clone());
        Ok((new, true))
    }

    fn comment_mut(&mut self, id: u64) -> Outcome<&mut Comment> {
        let found = self.repo.comments.iter_mut().find(|comment| comment.id == id);
        found.ok_or_else(Refusal::not_found)
    }

    fn announce_comment(&self, comment: &Comment, detail: Value) {
        self.announce("issue_comment", |view| {
            let issue = view.issue(&self.repo.issues[&comment.issue]);
            extend(detail, json!({"issue": issue, "comment": view.comment(comment)}))
        });
    }
}
