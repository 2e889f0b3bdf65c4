//! What the real `ctest` lists, prints and reports.

mod console;
mod listing;
mod report;

pub use console::Console;
pub use listing::{Test, groups, parse};
pub use report::{Judgement, Record, read_report};
