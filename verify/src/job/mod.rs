//! One build or one batch of tests, run from a spec file.
