//! Release checklists and the steps from branch cut to publication. `docs/releases.md` is the manual.
//!
//! A comment or a command stores an [`Order`]. The repository's one release task, [`reconcile`],
//! carries the orders out and then brings each open [`Release`] and its issue up to date.

mod announce;
mod artifacts;
mod assets;
mod checklist;
mod command;
mod evidence;
mod files;
mod follow;
mod notes;
mod order;
mod policy;
mod reconcile;
mod record;
mod steps;
mod version;
mod watch;

pub use announce::{announce, send_announcement};
pub use checklist::{Checklist, Finding, Item, ItemState, Question, Signature};
pub use command::{Command, Step};
pub use evidence::Line;
pub use files::{Bump, VersionFiles};
pub use notes::Notes;
pub use order::{Order, Outcome, OutcomeStatus, Refused, obey};
pub use policy::ReleasePolicy;
pub use reconcile::reconcile;
pub use record::{Ending, Page, Release, Seal, Stage};
pub use version::{Named, Tag, Tags, Version};
pub use watch::{notice_pull, notice_tags};
