//! A request's way from being asked to its ending.

mod ask;
mod attempt;
mod conflict;
mod deliver;
mod furnish;
pub mod naming;
mod plan;
mod reconcile;
pub mod request;
mod status;
mod tidy;

pub use ask::{Ask, follow_source};
pub use attempt::{is_still_wanted, rank};
pub use conflict::{ConflictRecord, Offer, Resolution};
pub use reconcile::{follow_backport, reconcile};
pub use request::{Request, State};
pub use status::{show_status, status_text};
