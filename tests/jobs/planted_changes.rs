//! The benchmark's planted changes that need no GPU.

#[path = "../../benches/gate/planted.rs"]
#[expect(dead_code, reason = "the changes to device code are for the benchmark")]
mod planted;
#[path = "../../benches/gate/trial.rs"]
#[expect(dead_code, reason = "the timings are for the benchmark")]
mod trial;

#[test]
fn each_planted_change_gets_from_the_gate_what_it_gets_from_ctest() {
    let scratch = tempfile::tempdir().unwrap();
    let trial = trial::Trial {
        program: crate::support::binary(),
        repository: scratch.path().join("repository"),
        cache: scratch.path().join("cache"),
        options: Vec::new(),
    };
    planted::plot(&trial.repository, false).unwrap();
    trial.gate("main", &[]).unwrap();
    let mut reused = 0;
    for plant in planted::HOST {
        let gated =
            trial.gate(&plant.commit(&trial.repository).unwrap(), &["--base=main"]).unwrap();
        let plain = trial.plain(&gated, 2).unwrap().answer;
        assert_eq!(plain.failed, plant.breaks, "{}", plant.new);
        assert_eq!(gated.answer(), plain, "{}", plant.new);
        reused += gated.report.tests.reused;
    }
    assert!(reused > 3 * planted::HOST.len(), "only {reused} passes were reused");
}
