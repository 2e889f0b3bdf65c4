//! The sample's kernels on this machine's real devices.

use std::fs;

use stablehand::local::{local_fleet, sample};
use stablehand_verify::run::{Gate, Revision};
use stablehand_verify::verdict::Verdict;

use super::rig::{Rig, expect};
use crate::support::binary;

fn sample(policy: &str) -> Rig {
    let suite = "[suites.kernels.cmake]\noptions = ['-DPRIMS_HOST=OFF', '-DPRIMS_CUDA=ON']\n";
    let mut rig = Rig::new(&format!("{suite}{policy}"));
    rig.gate = Gate::open(local_fleet(&[]), &rig.path("state"), &binary()).unwrap();
    sample::write(rig.repository.path()).unwrap();
    rig
}

fn plant(rig: &Rig, header: &str, right: &str, wrong: &str) -> Revision {
    let path = format!("include/prims/{header}");
    let text = fs::read_to_string(rig.repository.path().join(&path)).unwrap();
    assert_eq!(text.matches(right).count(), 1, "{header} has changed");
    rig.repository.write(&path, text.replace(right, wrong));
    rig.commit(&[])
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_a_regression_and_an_old_failure_are_told_apart() {
    let rig = sample("");
    let base = plant(&rig, "warp_match.cuh", "__all_sync", "__any_sync");
    expect(
        &rig.run(&rig.backport(&base, &rig.commit(&[]))),
        "pass; gpu.warp_match: already failing",
    );

    let head = plant(&rig, "bits.h", "(1u << width) - 1", "(1u << width)");
    let report = rig.run(&rig.backport(&base, &head));
    expect(&report, "fail; gpu.radix_sort: regression; gpu.warp_match: already failing");
    assert!(report.lanes[0].hardware[0].model.contains("NVIDIA"));
    assert!(report.tests.reused > 0, "three kernels are unchanged: {:?}", report.warnings);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_the_sanitizer_lane_catches_a_planted_race() {
    let rig = sample("tests = 'block_scan|warp_match'\n[[matrix]]\nsanitizer = 'racecheck'");
    let base = rig.commit(&[]);
    assert_eq!(rig.run(&rig.backport(&base, &rig.commit(&[]))).verdict, Verdict::Pass);

    let head = plant(&rig, "block_scan.cuh", "__syncthreads();  // The next call", "//");
    let report = rig.run(&rig.backport(&base, &head));
    expect(&report, "fail; gpu.block_scan: regression");
    let errors = &report.failures[0].errors;
    assert!(errors.iter().any(|line| line.contains("Race reported")), "{errors:#?}");
}
