//! Which lanes a change needs.
