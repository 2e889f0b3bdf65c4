//! Backports and the gate on a plain clone, with no GitHub.

pub mod sample;
