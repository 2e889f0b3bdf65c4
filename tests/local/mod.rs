//! The commands that gate a local clone: `plan`, `backport`, `gpu` and `demo`.
