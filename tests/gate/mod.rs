//! The gate: verdicts, isolation, blame and reuse.
