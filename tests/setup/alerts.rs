//! A rule about a metric that does not exist would never fire.

use crate::stories::harness::{Story, assert_contains};

#[test]
fn the_daemon_has_every_metric_that_the_alert_rules_use() {
    let mut story = Story::begin("");
    story.backported("Fix the race", &[("fix.txt", "fixed\n")]);
    let board = story.daemon.as_mut().unwrap().address("serving the board at ");
    let mut answer = super::browser().get(format!("{board}/metrics")).call().unwrap();
    let metrics = answer.body_mut().read_to_string().unwrap();

    let names = regex::Regex::new(r"stablehand_\w+").unwrap();
    let used: Vec<_> = names.find_iter(include_str!("../../ops/alerts.yml")).collect();
    assert!(!used.is_empty());
    for name in used {
        let mut samples = metrics.lines().filter_map(|line| line.split(['{', ' ']).next());
        assert!(samples.any(|sample| sample == name.as_str()), "{name:?} is not in:\n{metrics}");
    }
    assert_contains(&metrics, r#"stablehand_deliveries_total{outcome="stored"}"#);
}
