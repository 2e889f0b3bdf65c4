//! Builds and tests as `stablehand job` runs them.
