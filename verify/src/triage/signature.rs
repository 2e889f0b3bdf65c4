//! Whether two failures are the same one.

use std::sync::LazyLock;

use regex::Regex;

use crate::job::Failure;

/// Whether `head` shows nothing that `tip` does not. Mending some of the tip's cases is fine.
/// In doubt they differ, because "the same" is an excuse.
pub(super) fn is_covered_by(head: &Failure, tip: &Failure) -> bool {
    // What was cut off may hide anything.
    !head.truncated
        && head.ending == tip.ending
        && head.aborted == tip.aborted
        && is_part_of(head.cases.clone(), tip.cases.clone())
        && is_part_of(steady(&head.errors), steady(&tip.errors))
}

/// The failure with every number in its errors masked.
pub(super) fn without_numbers(failure: &Failure) -> Failure {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-?\b\d[\w.]*(?:[-+]\d+)?").expect("the pattern is fixed"));
    let masked =
        steady(&failure.errors).into_iter().map(|line| NUMBER.replace_all(&line, "#").into());
    Failure { errors: masked.collect(), ..failure.clone() }
}

/// Counts repeats, since two lines may differ only in what [`steady`] removes. Saying nothing is
/// not a part of saying something: it is another failure.
fn is_part_of(mut part: Vec<String>, mut whole: Vec<String>) -> bool {
    part.sort();
    whole.sort();
    let mut rest = whole.iter();
    part.is_empty() == whole.is_empty() && part.iter().all(|line| rest.any(|other| other == line))
}

/// Removes what differs between two runs of one fault, or moves when lines are added above it.
/// Other numbers stay: a result that is wrong by another amount is another failure.
fn steady(lines: &[String]) -> Vec<String> {
    static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = [
            r"(?<file>\.[A-Za-z+]+)(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\))",
            r"\bline \d+",
            r"\b0x[0-9a-fA-F]{9,}",
            r"\+0x[0-9a-fA-F]+",
            r"\b\d+(?:\.\d+)? ?(?:ns|us|µs|ms|s|secs?|seconds)\b",
            r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?",
            r"==\d+==|\b(?i:pid)[ :=]+\d+",
            r"/tmp/[\w.-]+",
            r"\b(?:block|thread):? [\[(]\d+, ?\d+, ?\d+[\])]",
        ];
        Regex::new(&kinds.join("|")).expect("the patterns are fixed")
    });
    lines.iter().map(|line| CHANGING.replace_all(line, "$file#").into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(errors: &[&str]) -> Failure {
        let errors = errors.iter().map(ToString::to_string).collect();
        Failure { ending: "exit status 1".into(), errors, ..Failure::default() }
    }

    #[test]
    fn only_what_a_run_or_a_moved_line_changes_is_ignored() {
        let rows: &[(&[&str], &[&str], bool)] = &[
            (&["scan.cu:12: FAILED: a == b"], &["scan.cu:90: FAILED: a == b"], true),
            (&["scan.cu(12): error: no x"], &["scan.cu(14): error: no x"], true),
            (&["bad read at 0x7f3a00001000"], &["bad read at 0x7f99a0002000"], true),
            (&["[ FAILED ] Scan.Big (12 ms)"], &["[ FAILED ] Scan.Big (7 ms)"], true),
            (&["==41==ERROR: leak"], &["==977==ERROR: leak"], true),
            (&["block: [1,0,0] assert x"], &["block: [7,0,0] assert x"], true),
            (&["one"], &["one", "two"], true),
            (&[], &[], true),
            (&["scan.cu:12: FAILED"], &["sort.cu:12: FAILED"], false),
            (&["expected 4, got 5"], &["expected 4, got 7"], false),
            (&["got 0xdeadbeef"], &["got 0xfeedface"], false),
            (&["one", "two"], &["one"], false),
            (&["a.cu:1: FAILED", "a.cu:9: FAILED"], &["a.cu:1: FAILED"], false),
            (&[], &["one"], false),
        ];
        for (head, tip, same) in rows {
            assert_eq!(is_covered_by(&failure(head), &failure(tip)), *same, "{head:?}, {tip:?}");
        }
    }

    #[test]
    fn the_same_errors_do_not_excuse_another_ending_or_case() {
        let tip = Failure { cases: vec!["small".into()], ..failure(&["wrong"]) };
        assert!(is_covered_by(&tip, &tip));
        for head in [
            Failure { ending: "SIGSEGV".into(), ..tip.clone() },
            Failure { aborted: true, ..tip.clone() },
            Failure { truncated: true, ..tip.clone() },
            Failure { cases: vec!["large".into(), "small".into()], ..tip.clone() },
        ] {
            assert!(!is_covered_by(&head, &tip), "{head:?}");
        }
    }
}
