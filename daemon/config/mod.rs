//! The two configuration files: the operator's, and each repository's policy.

mod branches;
mod file;
mod operator;
mod policy;

pub use branches::{Branches, LabelPattern, Patterns};
pub use file::{ConfigError, load, parse};
pub use operator::{
    Board, Config, GITHUB_API, GitHubConfig, address, load_fleet, read_secret, site_of,
};
pub use policy::{POLICY_PATH, Policy, Principal};
