//! What a branch's log says: which commits a pull request left, what a branch carries, and
//! what has been reverted.

mod audit;
mod commits;
mod evidence;
mod merged;
mod patch_index;
mod presence;
mod reverts;

pub use audit::{Audit, Backport, Link, audit, audit_range};
pub(super) use commits::{Log, LogEntry};
pub use evidence::Evidence;
pub use merged::{MergeMethod, Merged, find_merged, merged_commits, oldest_first};
pub use presence::{Counterpart, Original, Presence, presence};
pub use reverts::Reverts;
