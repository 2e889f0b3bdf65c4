//! A request that has found its route: its arguments, and the paging of its answer.

use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Answer;
use crate::clock::Time;
use crate::model::State;
use crate::model::issue::Issue;
use crate::refusal::{Outcome, Refusal};
use crate::server::auth::Caller;
use crate::server::http::{Reply, Request};
use crate::server::limits::Meter;

pub struct Call<'a> {
    pub request: &'a Request,
    pub body: &'a Value,
    pub captures: Vec<(String, String)>,
    pub caller: Caller,
    pub list_url: String,
    pub meter: &'a Mutex<Meter>,
}

/// One page of a list, and the links to its neighbours.
pub struct Page {
    pub items: Value,
    pub total: usize,
    links: Vec<String>,
}

impl Page {
    /// Answers with a body made around the items.
    pub fn wrapped(self, body: impl FnOnce(Value, usize) -> Value) -> Answer {
        let reply = Reply::json(200, &body(self.items, self.total));
        Ok(if self.links.is_empty() {
            reply
        } else {
            reply.with_header("link", self.links.join(", "))
        })
    }

    pub fn answer(self) -> Answer {
        self.wrapped(|items, _| items)
    }
}

impl Call<'_> {
    /// A part of the path.
    pub fn text(&self, name: &str) -> &str {
        let capture = self.captures.iter().find(|(key, _)| key == name);
        &capture.expect("a name from the route's template").1
    }

    pub fn number(&self, name: &str) -> Outcome<u64> {
        self.text(name).parse().map_err(|_| Refusal::not_found())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.request.parameter(name)
    }

    pub fn body<T: DeserializeOwned>(&self) -> Outcome<T> {
        let nothing = serde_json::json!({});
        let body = match self.body {
            Value::Null if self.request.body.is_empty() => &nothing,
            Value::Null => return Err(Refusal::new(400, "Problems parsing JSON")),
            body => body,
        };
        T::deserialize(body)
            .map_err(|error| Refusal::new(422, format!("Invalid request.\n\n{error}")))
    }

    /// The `since` argument, or the beginning of time.
    pub fn since(&self) -> Outcome<Time> {
        let Some(since) = self.query("since") else { return Ok(Time::MIN_UTC) };
        let message = "The since parameter needs to be in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ";
        since.parse().map_err(|_| Refusal::new(422, message))
    }

    pub fn wants_state(&self, issue: &Issue) -> bool {
        match self.query("state").as_deref() {
            Some("all") => true,
            Some("closed") => issue.state == State::Closed,
            _ => issue.state == State::Open,
        }
    }

    /// Puts a list that is oldest first in the order of `sort` and `direction`.
    pub fn order<T>(&self, items: &mut [T], updated: impl Fn(&T) -> Time, default_direction: &str) {
        if self.query("sort").as_deref() == Some("updated") {
            items.sort_by_key(updated);
        }
        if self.query("direction").as_deref().unwrap_or(default_direction) == "desc" {
            items.reverse();
        }
    }

    fn page_size(&self) -> usize {
        self.query("per_page").and_then(|size| size.parse().ok()).unwrap_or(30).clamp(1, 100)
    }

    /// Numbered pages.
    pub fn page<T>(&self, items: impl IntoIterator<Item = T>, show: impl Fn(T) -> Value) -> Page {
        let items: Vec<T> = items.into_iter().collect();
        let (size, total) = (self.page_size(), items.len());
        let page = self.query("page").and_then(|page| page.parse().ok()).unwrap_or(1_usize).max(1);
        let last = total.div_ceil(size);
        let neighbours = [
            ("prev", page - 1, page > 1),
            ("next", page.saturating_add(1), page < last),
            ("last", last, page < last),
            ("first", 1, page > 1),
        ];
        let links = neighbours.into_iter().filter(|&(.., exists)| exists);
        Page {
            links: links.map(|(relation, to, _)| self.link(relation, "page", to as u64)).collect(),
            items: items
                .into_iter()
                .skip(size.saturating_mul(page - 1))
                .take(size)
                .map(show)
                .collect(),
            total,
        }
    }

    /// Pages that continue after an item's id, given in the argument `cursor`. `page` is ignored.
    pub fn cursor_page<T>(
        &self,
        cursor: &str,
        items: Vec<(u64, T)>,
        show: impl Fn(&T) -> Value,
    ) -> Page {
        let after = self.query(cursor).and_then(|id| id.parse().ok());
        let start = items.iter().position(|(id, _)| Some(*id) == after).map_or(0, |at| at + 1);
        let (shown, rest) = items[start..].split_at(self.page_size().min(items.len() - start));
        let last = shown.last().filter(|_| !rest.is_empty());
        Page {
            links: last.map(|(id, _)| self.link("next", cursor, *id)).into_iter().collect(),
            items: shown.iter().map(|(_, item)| show(item)).collect(),
            total: items.len(),
        }
    }

    fn link(&self, relation: &str, argument: &str, value: u64) -> String {
        let kept = self.request.query.split('&');
        let kept =
            kept.filter(|pair| pair.split_once('=').is_some_and(|(name, _)| name != argument));
        let kept: String = kept.map(|pair| format!("{pair}&")).collect();
        format!("<{}?{kept}{argument}={value}>; rel=\"{relation}\"", self.list_url)
    }
}
