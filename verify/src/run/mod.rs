//! One verification of one tree.
