//! Comments and reactions go through an outbox: a task stores them with the change that they
//! report, and a task of their own sends them.

use super::{Context, Result, WakeAt};
use crate::github::{self, BODY_LIMIT, Comment, Reaction};
use crate::ids::{CommentId, Number};
use crate::records::{Priority, Subject};
use crate::store::OutgoingComment;
use crate::text::{clip, digest};

impl Context<'_> {
    /// Has the comment called `key` say `body`: it is posted once and edited from then on.
    pub fn post(&self, issue: Number, key: &str, body: &str) -> Result<()> {
        let known = self.store.comment(key)?;
        if known.as_ref().is_some_and(|known| {
            known.body.trim_end() == body.trim_end() && (known.id.is_some() || self.is_shadow())
        }) {
            return Ok(());
        }
        let comment =
            OutgoingComment { issue, body: body.into(), id: known.and_then(|known| known.id) };
        self.store.atomically(|| {
            self.store.save_comment(key, &comment)?;
            self.wake(&Subject::Comment(key.into()))
        })
    }

    /// For what a person is waiting to hear. Later edits take their turn.
    pub(crate) fn post_urgently(&self, issue: Number, key: &str, body: &str) -> Result<()> {
        self.store.atomically(|| {
            let is_new = self.store.comment(key)?.is_none();
            self.post(issue, key, body)?;
            if is_new {
                self.wake_as(&Subject::Comment(key.into()), Priority::Urgent)?;
            }
            Ok(())
        })
    }

    /// Posts `body` unless the comment called `key` was ever posted.
    pub fn post_once(&self, issue: Number, key: &str, body: &str) -> Result<()> {
        if self.store.comment(key)?.is_some() { Ok(()) } else { self.post(issue, key, body) }
    }

    pub fn react(&self, comment: CommentId, reaction: Reaction) -> Result<()> {
        self.wake(&Subject::Reaction(comment, reaction))
    }

    /// Whether the App wrote something whose author is `user`.
    pub fn is_own(&self, user: Option<&github::User>) -> Result<bool> {
        let login = self.daemon.app.identity()?.login();
        Ok(user.is_some_and(|user| user.login == login))
    }

    /// The comment called `key` as GitHub has it, if it is among `comments`.
    pub(crate) fn find_comment(
        &self,
        (issue, comments): (Number, &[Comment]),
        key: &str,
    ) -> Result<Option<OutgoingComment>> {
        let (own, marker) = (self.daemon.app.identity()?.login(), marker(key));
        Ok(comments.iter().find(|found| is_marked(found, &own, &marker)).map(|found| {
            let body = found.body.trim_end().trim_end_matches(&marker).into();
            OutgoingComment { issue, body, id: Some(found.id) }
        }))
    }

    pub(crate) fn send_comment(&self, key: &str) -> Result<WakeAt> {
        let Some(mut comment) = self.store.comment(key)?.filter(|_| !self.is_shadow()) else {
            return Ok(None);
        };
        let marker = marker(key);
        let body =
            format!("{}\n\n{marker}", clip(comment.body.trim_end(), BODY_LIMIT - marker.len() - 2));
        let own = self.daemon.app.identity()?.login();
        let is_it = |found: &Comment| is_marked(found, &own, &marker);
        let sent = || {
            if let Some(id) = comment.id {
                match self.github.edit_comment(id, &body) {
                    Err(error) if error.is_not_found() => {}
                    edited => return edited,
                }
            }
            match self.github.comments(comment.issue)?.into_iter().find(is_it) {
                Some(found) if found.body == body => Ok(found),
                Some(found) => self.github.edit_comment(found.id, &body),
                None => self.github.create_comment(comment.issue, &body),
            }
        };
        if let Some(sent) = unless_refused(sent())? {
            comment.id = Some(sent.id);
            self.store.save_comment(key, &comment)?;
        }
        Ok(None)
    }

    pub(crate) fn send_reaction(&self, comment: CommentId, reaction: Reaction) -> Result<WakeAt> {
        if !self.is_shadow() {
            unless_refused(self.github.react(comment, reaction))?;
        }
        Ok(None)
    }
}

fn marker(key: &str) -> String {
    format!("<!-- stablehand:{} -->", digest(key))
}

fn is_marked(comment: &Comment, author: &str, marker: &str) -> bool {
    comment.user.as_ref().is_some_and(|user| user.login == author)
        && comment.body.trim_end().ends_with(marker)
}

/// For a courtesy that GitHub may refuse for good, as on a locked or deleted thread.
pub fn unless_refused<T>(outcome: Result<T, github::Error>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.objection().is_some() => {
            tracing::warn!("{error}");
            Ok(None)
        }
        outcome => Ok(Some(outcome?)),
    }
}
