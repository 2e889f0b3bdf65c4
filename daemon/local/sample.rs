//! The sample CUDA project, compiled in so that the demo needs no checkout.

use std::io;
use std::path::Path;

use include_dir::{Dir, include_dir};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/tests/sample");

/// The policy that the sample carries: its host tests, which need only CMake, Ninja and C++.
pub const POLICY: &str = include_str!("../../tests/sample/.github/stablehand.toml");

/// Appended to [`POLICY`], adds the kernels' tests, which need nvcc and a GPU.
pub const GPU_LANES: &str = include_str!("../../tests/sample/.github/gpu-lanes.toml");

/// Writes the project's files into `folder`, making it if need be.
pub fn write(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    FILES.extract(folder)
}
