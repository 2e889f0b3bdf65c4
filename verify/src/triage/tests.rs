use super::blame::{Case, OnTip, Ruling, rule};
use super::*;
use crate::matrix::{GatePolicy, Scope, plan};

fn failure(error: &str) -> job::Failure {
    job::Failure {
        errors: vec![error.into()],
        output: Some(error.into()),
        ..job::Failure::default()
    }
}

fn seen(word: &str) -> Option<Seen> {
    Some(match word {
        "pass" => Seen::Passed,
        "fail" => Seen::Failed(failure("wrong")),
        "other" => Seen::Failed(failure("wrong in another way")),
        "flood" => Seen::Failed(job::Failure { output: None, ..failure("wrong") }),
        "mixed" => Seen::Intermittent(failure("wrong")),
        "skip" => Seen::Skipped(String::new()),
        "unrun" => Seen::NotRun(String::new()),
        _ => return None,
    })
}

fn ruling(head: &str, tip: &str, past: &str) -> Ruling {
    let (head, on_tip) = (seen(head), seen(tip));
    let prior =
        PriorFailure { failure: failure("wrong"), log: None, proven: past.contains("proven") };
    let here = head.as_ref().and_then(Seen::failure).unwrap_or(&prior.failure);
    let there = Vec::from_iter(on_tip.as_ref().and_then(Seen::failure));
    let likeness = compare::compare(&[here], &there, &MovedLines::default());
    rule(Case {
        head: head.as_ref(),
        tip: match (tip, &on_tip) {
            (_, Some(seen)) => OnTip::Seen(seen),
            ("absent", _) => OnTip::Absent,
            ("unknown", _) => OnTip::Unknown,
            _ => OnTip::NotAsked,
        },
        flaky: past.contains("flaky"),
        likeness: &likeness,
        spot_checked: past.contains("spot_checked"),
        prior: Some(&prior).filter(|prior| prior.proven || past.contains("charged")),
    })
}

#[test]
fn each_result_has_its_class_and_effect() {
    let table = "
        head   | tip     | past         | ruling
        pass   | fail    |              | fine
        fail   | pass    |              | regression Fails
        fail   | absent  |              | regression Fails
        fail   | other   |              | regression Fails
        fail   | skip    |              | regression Fails
        fail   | mixed   | flaky        | regression Fails
        fail   | fail    |              | already failing Excused
        flood  | flood   |              | failing LeavesIncomplete
        fail   | unknown |              | failing LeavesIncomplete
        fail   | unrun   |              | failing Fails
        fail   | none    |              | failing Fails
        mixed  | pass    |              | regression Fails
        mixed  | absent  |              | regression Fails
        mixed  | none    |              | failing Fails
        mixed  | pass    | flaky        | flaky Excused
        pass   | pass    | charged      | regression Fails
        pass   | fail    | charged      | already failing Excused
        pass   | unknown | charged      | failing LeavesIncomplete
        pass   | pass    | proven       | regression Fails
        fail   | fail    | proven       | regression Fails
        skip   | absent  | proven       | regression Fails
        pass   | pass    | proven flaky | flaky Excused
        absent | pass    |              | vanished Fails
        absent | fail    |              | vanished Fails
        absent | skip    |              | fine
        absent | unknown |              | failing LeavesIncomplete
        skip   | pass    | flaky        | vanished Fails
        skip   | skip    |              | skip
        skip   | absent  |              | skip
        skip   | unknown |              | failing LeavesIncomplete
        unrun  | pass    |              | vanished Fails
        unrun  | absent  |              | regression Fails
        unrun  | unrun   |              | already failing LeavesIncomplete
        unrun  | none    |              | failing Fails
        pass   | pass    | spot_checked      | fine
        fail   | fail    | spot_checked      | audit disagreement Fails
        skip   | skip    | spot_checked      | audit disagreement Fails";
    for row in table.lines().skip(2) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let found = match ruling(cells[0], cells[1], cells[2]) {
            Ruling::Fine => "fine".into(),
            Ruling::Skip(_) => "skip".into(),
            Ruling::Fault((class, effect, _)) => format!("{class} {effect:?}"),
        };
        assert_eq!(found, cells[3], "{row}");
    }
}

#[test]
fn a_test_that_never_passed_is_excused_only_by_the_same_failure_on_the_tip() {
    for tip in ["pass", "fail", "other", "mixed", "skip", "unrun", "absent", "unknown", "none"] {
        for past in ["", "flaky", "charged", "charged flaky", "proven", "proven flaky"] {
            for head in ["fail", "unrun"] {
                let Ruling::Fault((_, effect, _)) = ruling(head, tip, past) else {
                    panic!("{head}, {tip}, {past}");
                };
                assert!(effect != Effect::Excused || (head, tip) == ("fail", "fail"));
            }
        }
    }
}

#[test]
fn only_one_tree_that_both_fails_and_passes_shows_a_test_flaky() {
    let results = |word| TreeResults {
        listed: None,
        tests: seen(word).map(|seen| ("a".into(), seen)).into_iter().collect(),
        ..TreeResults::default()
    };
    for (earlier, later, flaky) in [
        ("none", "mixed", true),
        ("pass", "fail", true),
        ("fail", "pass", true),
        ("none", "fail", false),
        ("fail", "other", false),
        ("skip", "pass", false),
    ] {
        assert_eq!(
            results(earlier).update(results(later)).len(),
            usize::from(flaky),
            "{earlier}, {later}"
        );
    }
}

/// A head and a tip with these tests, each with the same result on both.
fn unchanged(tests: &[(&str, &str)]) -> Evidence {
    let results = || tests.iter().filter_map(|(name, word)| Some((name.to_string(), seen(word)?)));
    let listed = Some(tests.iter().map(|(name, _)| name.to_string()).collect());
    Evidence {
        tests: results().map(|(name, seen)| (name, seen.into())).collect(),
        tip: Tip::Known(TreeResults {
            listed: Option::clone(&listed),
            tests: results().collect(),
            ..TreeResults::default()
        }),
        listed,
        ..Evidence::default()
    }
}

fn passes(evidence: &Evidence, waived: &str) -> bool {
    let policy: GatePolicy = toml::from_str("[suites.unit]").unwrap();
    let found = findings(&plan(&policy, "rel", Scope::Full).unwrap().lanes[0], evidence, false);
    let waiver =
        crate::verdict::Waiver { test: waived.into(), by: String::new(), reason: String::new() };
    found.lane.passes(&found.failures, &[waiver])
}

#[test]
fn a_lane_needs_a_pass_of_its_own() {
    assert!(passes(&unchanged(&[("a", "pass"), ("b", "fail"), ("c", "skip")]), ""));
    assert!(!passes(&unchanged(&[]), ""));
    assert!(!passes(&unchanged(&[("c", "skip")]), "c"));
    assert!(!passes(&unchanged(&[("b", "fail"), ("c", "skip")]), ""));
    assert!(passes(&unchanged(&[("b", "fail")]), "b"));

    let tip = unchanged(&[("a", "pass")]).tip;
    for head in [unchanged(&[("a", "skip")]), unchanged(&[("a", "unrun")]), unchanged(&[])] {
        assert!(!passes(&Evidence { tip: tip.clone(), ..head }, "a"));
    }
}

#[test]
fn tests_that_an_old_build_failure_left_out_need_a_waiver() {
    let log = LogRef { job: crate::verdict::JobId("0".into()), name: job::LogName::build() };
    let tip = Tip::Known(Some(failure("no x")));
    let build = BrokenBuild { failure: failure("no x"), log, tip };
    let evidence = Evidence {
        build: Some(build),
        unbuilt: ["b".into()].into(),
        ..unchanged(&[("a", "pass"), ("b", "unbuilt")])
    };
    assert_eq!(
        ["", "a", "b", "build"].map(|name| passes(&evidence, name)),
        [false, false, false, true]
    );
}

#[test]
fn a_tip_that_gives_no_list_needs_a_waiver_and_a_gap_takes_none() {
    let evidence = Evidence { tip: Tip::Unavailable("lost".into()), ..unchanged(&[("a", "pass")]) };
    assert_eq!(["", "baseline"].map(|name| passes(&evidence, name)), [false, true]);
    assert!(!passes(&Evidence { gaps: vec!["lost".into()], ..evidence }, "baseline"));
}
