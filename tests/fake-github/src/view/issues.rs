//! Issues, pull requests and what hangs on them.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{ASSOCIATION, View, extend, links, unless_empty};
use crate::model::State;
use crate::model::issue::{
    Comment, Event, Issue, Label, Milestone, Pull, REACTIONS, Reaction, Submitted,
};

impl View<'_> {
    /// The fields that an issue and a pull request have in common.
    fn conversation(self, issue: &Issue) -> Value {
        let milestone = issue.milestone.and_then(|number| self.repo.milestone(number));
        json!({
            "number": issue.number, "title": issue.title, "body": unless_empty(&issue.body),
            "user": self.site.user(&issue.author), "author_association": ASSOCIATION,
            "state": issue.state, "locked": false, "active_lock_reason": null,
            "labels": self.labels(issue), "milestone": milestone.map(|m| self.milestone(m)),
            "assignee": issue.assignees.first().map(|login| self.site.user(login)),
            "assignees": self.site.users(&issue.assignees),
            "created_at": issue.created_at, "updated_at": issue.updated_at,
            "closed_at": issue.closed_at, "html_url": self.page(issue.number),
            "comments_url": format!("{}/issues/{}/comments", self.api(), issue.number),
        })
    }

    fn page(self, number: u64) -> String {
        let kind = if self.repo.pulls.contains_key(&number) { "pull" } else { "issues" };
        format!("{}/{kind}/{number}", self.web())
    }

    fn comment_count(self, number: u64) -> usize {
        self.repo.comments.iter().filter(|comment| comment.issue == number).count()
    }

    pub fn issue(self, issue: &Issue) -> Value {
        let url = format!("{}/issues/{}", self.api(), issue.number);
        let mut fields = json!({
            "id": issue.id, "node_id": format!("I_{}", issue.id), "url": url,
            "repository_url": self.api(), "labels_url": format!("{url}/labels{{/name}}"),
            "events_url": format!("{url}/events"), "comments": self.comment_count(issue.number),
            "reactions": reaction_counts(&url, &[]),
        });
        if let Some(pull) = self.repo.pulls.get(&issue.number) {
            let page = self.page(pull.number);
            fields["draft"] = json!(pull.draft);
            fields["pull_request"] = json!({
                "url": format!("{}/pulls/{}", self.api(), pull.number), "html_url": page,
                "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
                "merged_at": pull.merged.as_ref().map(|merged| merged.at),
            });
        }
        extend(self.conversation(issue), fields)
    }

    /// A pull request as lists give it: without `merged`, `mergeable` or any count.
    pub fn listed_pull(self, pull: &Pull) -> Value {
        let (api, number, page) = (self.api(), pull.number, self.page(pull.number));
        let url = format!("{api}/pulls/{number}");
        let urls = links(
            &api,
            &[
                ("issue", &format!("/issues/{number}")),
                ("comments", &format!("/issues/{number}/comments")),
                ("commits", &format!("/pulls/{number}/commits")),
                ("review_comments", &format!("/pulls/{number}/comments")),
                ("review_comment", "/pulls/comments{/number}"),
                ("statuses", &format!("/statuses/{}", pull.head_sha)),
            ],
        );
        let hrefs = (urls.as_object().into_iter().flatten())
            .map(|(name, url)| (name.trim_end_matches("_url"), json!({"href": url})))
            .chain([("self", json!({"href": url})), ("html", json!({"href": page}))]);
        let merge_commit = match &pull.merged {
            Some(merged) => Some(&merged.commit).filter(|_| !self.site.withhold_merge_commit),
            None => pull.trial.as_ref().and_then(|trial| trial.commit.as_ref()),
        };
        let teams = pull.team_reviewers.iter().map(|slug| self.site.team(&self.repo.owner, slug));
        let fields = json!({
            "id": pull.id, "node_id": format!("PR_{}", pull.id), "url": url, "draft": pull.draft,
            "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
            "head": self.side(&pull.head, &pull.head_sha, pull.fork_deleted),
            "base": self.side(&pull.base, &pull.base_sha, false),
            "merged_at": pull.merged.as_ref().map(|merged| merged.at),
            "merge_commit_sha": merge_commit, "auto_merge": null,
            "requested_reviewers": self.site.users(&pull.reviewers),
            "requested_teams": teams.collect::<Value>(), "_links": hrefs.collect::<Value>(),
        });
        extend(extend(self.conversation(&self.repo.issues[&number]), urls), fields)
    }

    pub fn pull(self, pull: &Pull) -> Value {
        let open = self.repo.issues[&pull.number].state == State::Open;
        let mergeable = pull.trial.as_ref().filter(|_| open).map(|trial| trial.commit.is_some());
        let mergeable_state = match mergeable {
            None => "unknown",
            Some(false) => "dirty",
            Some(true) if pull.draft => "draft",
            Some(true) if self.repo.objection(&pull.base, &pull.head_sha).is_some() => "blocked",
            Some(true) => "clean",
        };
        let fields = json!({
            "merged": pull.merged.is_some(),
            "merged_by": pull.merged.as_ref().map(|merged| self.site.user(&merged.by)),
            "mergeable": mergeable, "mergeable_state": mergeable_state,
            "commits": pull.commits.len(), "comments": self.comment_count(pull.number),
            "maintainer_can_modify": false, "review_comments": 0,
            "additions": 0, "deletions": 0, "changed_files": 0,
        });
        extend(self.listed_pull(pull), fields)
    }

    fn side(self, branch: &str, sha: &str, deleted: bool) -> Value {
        let (owner, name) = branch.split_once(':').unwrap_or((&self.repo.owner, branch));
        json!({
            "label": self.branch_label(branch), "ref": name, "sha": sha,
            "user": self.site.user(owner), "repo": (!deleted).then(|| self.repository_of(owner)),
        })
    }

    pub fn review(self, number: u64, submitted: &Submitted) -> Value {
        let page = format!("{}#pullrequestreview-{}", self.page(number), submitted.id);
        let pull = format!("{}/pulls/{number}", self.api());
        json!({
            "id": submitted.id, "node_id": format!("PRR_{}", submitted.id), "body": "",
            "user": self.site.user(&submitted.author), "author_association": ASSOCIATION,
            "state": submitted.review, "commit_id": submitted.commit, "submitted_at": submitted.at,
            "html_url": page, "pull_request_url": pull,
            "_links": {"html": {"href": page}, "pull_request": {"href": pull}},
        })
    }

    pub fn comment(self, comment: &Comment) -> Value {
        let (id, api) = (comment.id, self.api());
        let url = format!("{api}/issues/comments/{id}");
        json!({
            "id": id, "node_id": format!("IC_{id}"), "url": url, "body": comment.body,
            "html_url": format!("{}#issuecomment-{id}", self.page(comment.issue)),
            "issue_url": format!("{api}/issues/{}", comment.issue),
            "user": self.site.user(&comment.author), "author_association": ASSOCIATION,
            "performed_via_github_app": self.site.app_behind(&comment.author),
            "created_at": comment.created_at, "updated_at": comment.updated_at,
            "reactions": reaction_counts(&url, &comment.reactions),
        })
    }

    pub fn reaction(self, reaction: &Reaction) -> Value {
        json!({
            "id": reaction.id, "node_id": format!("RE_{}", reaction.id),
            "user": self.site.user(&reaction.author), "content": reaction.content,
            "created_at": reaction.created_at,
        })
    }

    pub fn event(self, event: &Event) -> Value {
        let fields = json!({
            "id": event.id, "node_id": format!("E_{}", event.id), "event": event.name,
            "url": format!("{}/issues/events/{}", self.api(), event.id),
            "actor": self.site.user(&event.actor), "created_at": event.at,
            "commit_id": null, "commit_url": null, "performed_via_github_app": null,
        });
        extend(fields, event.detail.clone())
    }

    pub fn labels(self, issue: &Issue) -> Value {
        issue
            .labels
            .iter()
            .filter_map(|name| self.repo.label(name))
            .map(|l| self.label(l))
            .collect()
    }

    pub fn label(self, label: &Label) -> Value {
        let name = utf8_percent_encode(&label.name, NON_ALPHANUMERIC);
        json!({
            "id": label.id, "node_id": format!("LA_{}", label.id), "name": label.name,
            "url": format!("{}/labels/{name}", self.api()), "color": label.color,
            "description": label.description, "default": false,
            "archived_at": null, "archived_by": null,
        })
    }

    pub fn milestone(self, milestone: &Milestone) -> Value {
        let number = milestone.number;
        let url = format!("{}/milestones/{number}", self.api());
        let count = |state| {
            let issues = self.repo.issues.values();
            issues.filter(|issue| issue.milestone == Some(number) && issue.state == state).count()
        };
        json!({
            "id": milestone.id, "node_id": format!("MI_{}", milestone.id), "number": number,
            "title": milestone.title, "description": null, "state": "open", "url": url,
            "html_url": format!("{}/milestone/{number}", self.web()),
            "labels_url": format!("{url}/labels"), "creator": self.site.user(&milestone.creator),
            "open_issues": count(State::Open), "closed_issues": count(State::Closed),
            "created_at": milestone.created_at, "updated_at": milestone.created_at,
            "closed_at": null, "due_on": null,
        })
    }
}

fn reaction_counts(url: &str, reactions: &[Reaction]) -> Value {
    let count = |content| reactions.iter().filter(|reaction| reaction.content == content).count();
    let counts = REACTIONS.into_iter().map(|content| (content, count(content))).collect();
    extend(counts, json!({"url": format!("{url}/reactions"), "total_count": reactions.len()}))
}
