//! Whether the head's failure is the tip's. In doubt they differ, because "the same" is an excuse.

use std::sync::LazyLock;

use regex::Regex;

use super::MovedLines;
use crate::suite::{Failure, errors};

/// How many lines of each side are shown.
const SHOWN: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Likeness {
    Same,
    /// One of them printed more than is kept.
    Unknown,
    Different {
        /// The tip's lines after `-`, and the head's after `+`.
        lines: Vec<String>,
        /// Only numbers differ, which more runs may show to vary by themselves.
        is_near: bool,
    },
}

/// Takes every failed attempt on each side. Each of the head's must match one of the tip's.
pub(super) fn compare(head: &[&Failure], tip: &[&Failure], moved: &MovedLines) -> Likeness {
    fn outputs<'a>(failures: &[&'a Failure]) -> Option<Vec<Output<'a>>> {
        failures.iter().map(|failure| Some(Output::new(failure.output.as_deref()?))).collect()
    }

    let ends_alike = |a: &Failure, b: &Failure| a.ending == b.ending && a.cases == b.cases;
    if let Some(new) = head.iter().find(|here| !tip.iter().any(|there| ends_alike(here, there))) {
        let summary = |it: &Failure| [std::slice::from_ref(&it.ending), &it.cases].concat();
        let (old, new) = (tip.iter().take(1).flat_map(|it| summary(it)).collect(), summary(new));
        return Likeness::Different { lines: lacking(old, new), is_near: false };
    }
    let (Some(heads), Some(tips)) = (outputs(head), outputs(tip)) else { return Likeness::Unknown };
    let comparison = Comparison { heads: &heads, tips: &tips, moved };
    let differences = head.iter().zip(&heads).filter_map(|(failure, here)| {
        let fitting = tip.iter().zip(&tips).filter(|(there, _)| ends_alike(failure, there));
        let found: Option<Vec<_>> =
            fitting.map(|(_, there)| comparison.difference(here, there)).collect();
        found?.into_iter().max_by_key(|it| matches!(it, Likeness::Different { is_near: true, .. }))
    });
    differences.into_iter().next().unwrap_or(Likeness::Same)
}

/// The lines that only one side has.
fn lacking(old: Vec<String>, new: Vec<String>) -> Vec<String> {
    let only = |sign: char, these: &[String], those: &[String]| {
        let those: std::collections::HashSet<_> = those.iter().collect();
        let own = these.iter().filter(|line| !those.contains(line)).take(SHOWN);
        own.map(|line| errors::clip(&format!("{sign} {line}"))).collect::<Vec<_>>()
    };
    [only('-', &old, &new), only('+', &new, &old)].concat()
}

struct Output<'a>(Vec<Line<'a>>);

struct Line<'a> {
    text: &'a str,
    tokens: Vec<regex::Match<'a>>,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

impl<'a> Output<'a> {
    fn new(text: &'a str) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let clock =
                r"([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?";
            regex(&format!(r"{clock}|-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?\w*|\w+|\S"))
        });
        // GoogleTest's own stopwatch mostly reads 0, so no few runs would show that it varies.
        static STOPWATCH: LazyLock<Regex> =
            LazyLock::new(|| regex(r"^(\[[ A-Z=-]{10}\] .*) \([0-9]+ ms( total)?\)$"));
        let lines = text.lines().filter(|line| !line.trim().is_empty()).map(|line| {
            let text =
                STOPWATCH.captures(line).and_then(|it| it.get(1)).map_or(line, |it| it.as_str());
            Line { text, tokens: TOKEN.find_iter(text).collect() }
        });
        Self(lines.collect())
    }

    /// Its token in the place where `like` has one, if it has the same shape.
    fn token(&self, like: &Self, row: usize, column: usize) -> Option<&str> {
        let line = self.0.get(row).filter(|_| self.0.len() == like.0.len())?;
        (line.tokens.len() == like.0[row].tokens.len()).then(|| line.tokens[column].as_str())
    }
}

struct Comparison<'a> {
    heads: &'a [Output<'a>],
    tips: &'a [Output<'a>],
    moved: &'a MovedLines,
}

impl Comparison<'_> {
    fn difference(&self, here: &Output, there: &Output) -> Option<Likeness> {
        if here.0.len() != there.0.len() {
            let texts = |it: &Output| it.0.iter().map(|line| line.text.to_owned()).collect();
            let mut lines = lacking(texts(there), texts(here));
            lines.push(format!("{} lines, and {} on the tip", here.0.len(), there.0.len()));
            return Some(Likeness::Different { lines, is_near: false });
        }
        let (mut lines, mut is_near) = (Vec::new(), true);
        for (row, (new, old)) in here.0.iter().zip(&there.0).enumerate() {
            let has_same_shape = new.tokens.len() == old.tokens.len();
            let columns = (0..new.tokens.len()).filter(|_| has_same_shape);
            let differing: Vec<_> =
                columns.filter(|&at| !self.is_explained(here, there, row, at)).collect();
            if has_same_shape && differing.is_empty() {
                continue;
            }
            let is_number =
                |&at: &usize| new.tokens[at].as_str().contains(|c: char| c.is_ascii_digit());
            is_near &= has_same_shape && differing.iter().all(is_number);
            if lines.len() < 2 * SHOWN {
                lines.extend(
                    [format!("- {}", old.text), format!("+ {}", new.text)]
                        .map(|it| errors::clip(&it)),
                );
            }
        }
        (!lines.is_empty()).then_some(Likeness::Different { lines, is_near })
    }

    fn is_explained(&self, here: &Output, there: &Output, row: usize, column: usize) -> bool {
        let (line, old) = (&here.0[row], there.0[row].tokens[column].as_str());
        let new = line.tokens[column];
        let varies = |runs: &[Output], from: &str| {
            runs.iter().any(|run| run.token(here, row, column).is_some_and(|token| token != from))
        };
        let (before, rest) = line.text.split_at(new.start());
        new.as_str() == old
            || varies(self.tips, old)
            || is_incidental(before, rest) && varies(self.heads, new.as_str())
            || self.has_moved(before, old, new.as_str())
    }

    fn has_moved(&self, before: &str, old: &str, new: &str) -> bool {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            regex(r#"(?<file>[\w.+-]+\.[A-Za-z+]+)(["',: ]*[Ll]ine:? *|[:(] ?)$|\b[Ll]ine:? *$"#)
        });
        let (Ok(old), Ok(new), Some(place)) = (old.parse(), new.parse(), PLACE.captures(before))
        else {
            return false;
        };
        self.moved.explains(place.name("file").map(|name| name.as_str()), old, new)
    }
}

/// Whether `rest` starts with a duration, a time or a process id. A count that varies on the head
/// alone is a new race, but these may be the same in two runs of the tip by chance.
fn is_incidental(before: &str, rest: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^[0-9][0-9.eE+-]* ?([nuµm]?s|secs?|[a-z-]*seconds?)\b|^[0-9T /-]+:[0-9]{2}:")
    });
    static PROCESS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(==|(?i:pid|process)[ :=]+|: line [0-9]+: +)$"));
    TIME.is_match(rest) || PROCESS.is_match(before)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(output: &str) -> Failure {
        Failure {
            ending: "exit status 1".into(),
            output: Some(output.into()),
            ..Failure::default()
        }
    }

    /// `|` separates runs. The change added three lines to `scan.cu` after its tenth.
    fn likeness(head: &str, tip: &str) -> Likeness {
        let [head, tip] = [head, tip].map(|runs| runs.split('|').map(failure).collect::<Vec<_>>());
        let moved = MovedLines([("scan.cu".into(), vec![vec![(11..11, 11..14)]])].into());
        compare(&Vec::from_iter(&head), &Vec::from_iter(&tip), &moved)
    }

    #[test]
    fn outputs_may_differ_only_where_runs_do_or_lines_moved() {
        for (head, tip, same) in [
            ("took 9, 1 failed", "took 7, 1 failed|took 8, 1 failed", true),
            ("took 9, 40 failed", "took 7, 1 failed|took 8, 1 failed", false),
            ("in /tmp/x1Yz", "in /tmp/9abc|in /tmp/Qrs", true),
            ("2026-02-01 00:00:01 no", "2026-01-31 23:59:58 no|2026-01-31 23:59:59 no", true),
            ("took 5000 ms|took 5000 ms", "took 5 ms|took 5 ms", false),
            ("took 6 ms|took 5 ms", "took 5 ms|took 5 ms", true),
            ("40 failed|1 failed", "1 failed|1 failed", false),
            ("==41==ERROR|==9==ERROR", "==9==ERROR|==9==ERROR", true),
            ("[  FAILED  ] Scan.Big (1 ms)", "[  FAILED  ] Scan.Big (0 ms)", true),
            ("test/scan.cu:15: no", "test/scan.cu:12: no", true),
            ("File \"scan.cu\", line 15", "File \"scan.cu\", line 12", true),
            ("scan.cu(16): no", "scan.cu(12): no", false),
            ("scan.cu:8: no", "scan.cu:5: no", false),
            ("sort.cu:15: no", "sort.cu:12: no", false),
            ("scan.cu:15: got 15", "scan.cu:12: got 12", false),
            ("one\ntwo", "one", false),
            ("one", "one\ntwo", false),
            ("", "", true),
        ] {
            assert_eq!(likeness(head, tip) == Likeness::Same, same, "{head:?} against {tip:?}");
        }
    }

    #[test]
    fn the_difference_is_shown() {
        let lines = vec!["- Fail 1".into(), "+ Fail 40".into()];
        assert_eq!(
            likeness("a\nFail 40", "a\nFail 1"),
            Likeness::Different { lines, is_near: true }
        );
    }

    #[test]
    fn the_same_output_does_not_excuse_another_ending_or_case() {
        let tip = failure("wrong");
        for head in [
            Failure { ending: "aborted".into(), ..tip.clone() },
            Failure { cases: vec!["large".into()], ..tip.clone() },
            Failure { output: None, ..tip.clone() },
        ] {
            assert_ne!(
                compare(&[&head], &[&tip], &MovedLines::default()),
                Likeness::Same,
                "{head:?}"
            );
        }
    }
}
