//! Stablehand looks after a repository's maintenance branches: it backports merged pull requests,
//! gates them on a GPU fleet and keeps release checklists. `docs/architecture.md` has the map.

pub mod cli;
pub mod config;
pub mod gate;
pub mod git;
pub mod local;
pub mod templates;
pub mod text;
