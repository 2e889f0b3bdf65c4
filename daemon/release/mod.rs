//! Release checklists and the steps from branch cut to publication.

mod checklist;
mod record;
mod version;

pub use checklist::{Checklist, Finding, Item, ItemState, Question, Signature};
pub use record::{Ending, Page, Release, Seal, Stage};
pub use version::{Named, Tag, Tags, Version};

use crate::commands::{Refusal, Said};
use crate::engine::{Again, Context, Result};

/// Brings every open release up to date.
pub fn reconcile(_cx: &Context<'_>) -> Result<Again> {
    Ok(None)
}

/// Stores what a `/release` comment asks for. It runs in a transaction, so it calls no one.
pub fn obey(
    _cx: &Context<'_>,
    _said: &Said,
    _by_owner: bool,
    _arguments: &str,
) -> Result<Result<(), Refusal>> {
    Ok(Err(Refusal::new("This build has no release commands.")))
}

/// Stores an announcement, once for each key.
pub fn announce(_cx: &Context<'_>, _key: &str, _text: &str) -> Result<()> {
    Ok(())
}

pub fn send_announcement(_cx: &Context<'_>, _key: &str) -> Result<Again> {
    Ok(None)
}
