//! The gate: verdicts, blame, reuse and the fleet, with real jobs in the real sandbox.

mod blame;
mod cluster;
mod gpu;
mod local;
mod reuse;
mod rig;
mod slurm;
