//! `pick` and `audit`, compared with git.
