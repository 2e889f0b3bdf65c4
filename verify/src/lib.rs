//! Builds a source tree and runs its tests on a GPU fleet.
