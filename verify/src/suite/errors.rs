//! Finds the lines of a log that say what went wrong.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Ending, Failure};

/// How many distinct errors, and how many cases, one failure keeps.
const KEPT: usize = 200;
const OUTPUT_LIMIT: usize = 1 << 20;
const LINE_LIMIT: usize = 400;

type Lazy = LazyLock<Regex>;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static COLOUR: Lazy = Lazy::new(|| regex(r"\x1b\[[0-9;?]*[A-Za-z]"));

static ERROR: Lazy = Lazy::new(|| {
    regex(
        r"(?x) (^|[\s:]) (?i-u:error|fatal) (\ \#?[A-Z]*[0-9]+(-D)?|\[E[0-9]+\])? \ *:
        | ^CMake\ Error | undefined\ (reference|symbol) | multiple\ definition
        | (^|[\s:\[]) FAIL(ED|URE)? ($|[\s:\]]) | :\ Failure$ | (?i-u:assert|check).*\ failed
        | ^terminate\ called | ^\ +what\(\): | \ panicked\ at\ | ^[A-Za-z]*(Error|Exception):
        | (?-u:\b)(cudaError[A-Z]|CUDA_ERROR_) | CUDA\ error | Segmentation\ fault
        | ^=========\ (Invalid|Uninitialized|Leaked|Barrier|Program\ hit|Race)",
    )
});

/// Lines that only repeat that something failed.
static ECHO: Lazy = Lazy::new(|| {
    regex(
        r"(?x) ^collect2: | linker\ command\ failed | ^ninja:\ build\ stopped | ^g?make.*\*\*\*
        | ^\[\ +FAILED\ +\] | ^\[[0-9]+/[0-9]+\]\  | ^\ *[0-9]+\ \|\x20
        | ^(\[doctest\]\ )?assertions:\ +[0-9]+\ \|",
    )
});

/// Lines whose substance is in the lines after them.
static HEADING: Lazy = Lazy::new(|| regex(r": FAILED:$|: Failure$|^CMake Error.*:$| panicked at "));

static CASE: Lazy = Lazy::new(|| {
    regex(
        r"(?x) ^\[\ +FAILED\ +\]\ ([^\s,]+\.[^\s,]+)
        | ^not\ ok\ (?:[0-9]+\ )?(?:-\ )?([^\#]+)$
        | ^(?:---\ )?\[?FAIL(?:ED)?\]?:?\ +([^\s:]+(?:::[^\s:]+)*)
        | ^test\ (\S+)\ \.\.\.\ FAILED",
    )
});

static ABORT: Lazy = Lazy::new(|| {
    regex(
        r"(?x) ^terminate\ called | Subprocess\ (aborted|killed) | Segmentation\ fault
        | due\ to\ a\ fatal\ error\ condition | \(core\ dumped\) | ^Aborted | Assertion\ `",
    )
});

/// Explains the failure of a test.
pub fn of_test(log: &str, ending: &Ending) -> Failure {
    let log = COLOUR.replace_all(log, "");
    let lines: Vec<_> = log.lines().map(str::trim_end).collect();
    let aborted = ending.was_cut_short() || lines.iter().any(|line| ABORT.is_match(line));
    let output = (log.len() <= OUTPUT_LIMIT).then(|| log.to_string());
    Failure { aborted, output, ..explain(&lines, failing_cases(&lines), ending) }
}

/// Explains the failure of a build.
pub fn of_build(log: &str, ending: &Ending) -> Failure {
    let log = COLOUR.replace_all(log, "");
    let (mut all, mut lines) = (log.lines().map(str::trim_end), Vec::new());
    let mut targets = BTreeSet::new();
    while let Some(line) = all.next() {
        // Ninja names what failed, then repeats its command.
        if let Some(failed) = line.strip_prefix("FAILED: ") {
            let mut outputs = failed.split(' ').filter(|word| !word.starts_with("[code="));
            targets.extend(outputs.next().map(clip));
            all.next();
        } else {
            lines.push(line);
        }
    }
    explain(&lines, targets, ending)
}

pub fn sanitizer_objects(log: &str) -> bool {
    static SUMMARY: Lazy = Lazy::new(|| {
        let summary = r"(ERROR SUMMARY: |RACECHECK SUMMARY: [^(\n]*\()[1-9][0-9]* error";
        regex(&format!("========= (Error: |{summary})"))
    });
    SUMMARY.is_match(log)
}

pub fn ran_out_of_disk(log: &str) -> bool {
    log.contains("No space left on device") || log.contains("Disk quota exceeded")
}

fn explain(lines: &[&str], cases: BTreeSet<String>, ending: &Ending) -> Failure {
    let is_error = |&at: &usize| ERROR.is_match(lines[at]) && !ECHO.is_match(lines[at]);
    let found = (0..lines.len()).filter(is_error).map(|at| with_details(&lines[at..]));
    let mut seen = BTreeSet::new();
    let mut errors: Vec<_> =
        found.filter(|line| seen.insert(line.clone())).take(KEPT + 1).collect();
    // A wrapper's own complaint is the same whatever the test did, so it cannot stand alone.
    if errors.iter().all(|error| error.starts_with("CMake Error")) {
        let end = lines.iter().position(|line| line.starts_with("CMake Error"));
        let before = lines[..end.unwrap_or(lines.len())].iter().rev();
        let is_said = |line: &&&str| !line.is_empty() && !line.starts_with("-- ");
        for line in before.filter(is_said).filter(|line| !ECHO.is_match(line)).take(3) {
            errors.insert(0, clip(line.trim()));
        }
    }
    Failure {
        ending: ending.to_string(),
        truncated: errors.len() > KEPT || cases.len() > KEPT,
        errors: errors.into_iter().take(KEPT).collect(),
        cases: cases.into_iter().take(KEPT).collect(),
        aborted: ending.was_cut_short(),
        output: None,
    }
}

fn with_details(lines: &[&str]) -> String {
    let details = if HEADING.is_match(lines[0]) { 4 } else { 0 };
    let is_detail = |line: &&&str| !line.is_empty() && !line.starts_with(['[', '=']);
    let details = lines[1..].iter().take(details).take_while(is_detail);
    clip(&lines[..1].iter().chain(details).map(|line| line.trim()).collect::<Vec<_>>().join(" "))
}

fn failing_cases(lines: &[&str]) -> BTreeSet<String> {
    let is_rule = |line: &str| line.len() >= 40 && line.bytes().all(|byte| byte == b'-');
    let mut cases = BTreeSet::new();
    // Catch2 names a case between two rules, once, before whatever it has to say about it.
    let (mut heading, mut rule) = (None, None);
    for (at, line) in lines.iter().enumerate() {
        if is_rule(line) {
            match rule.take() {
                Some(opening) => heading = Some(&lines[opening + 1..at]),
                None => rule = Some(at),
            }
        } else if line.ends_with(": FAILED:") {
            let parts = heading.into_iter().flatten().map(|part| part.trim());
            cases.insert(clip(&parts.collect::<Vec<_>>().join(" ")));
        } else if let Some(found) = CASE.captures(line) {
            cases.extend(found.iter().skip(1).flatten().map(|case| clip(case.as_str())));
        }
    }
    cases.remove("");
    cases
}

pub fn clip(line: &str) -> String {
    line[..line.floor_char_boundary(LINE_LIMIT)].to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FAILED: Ending = Ending::Exited(1);

    #[test]
    fn a_build_keeps_the_compilers_errors_and_drops_their_echoes() {
        let log = "[1/4] Building a.o\nFAILED: a.o \nnvcc -Werror -c a.cu\n\
            scan.cuh(7): \x1b[31merror\x1b[0m: identifier \"x\" is undefined\n\
            scan.cuh(7): error: identifier \"x\" is undefined\n\
            a.cc:3:1: warning: unused\n    3 | log(\"no error: fine\");\n\
            ptxas fatal   : Unresolved extern function\n\
            b.cc:(.text+0x9): undefined reference to `f()'\n\
            collect2: error: ld returned 1 exit status\nninja: build stopped: subcommand failed.\n";
        assert_eq!(
            of_build(log, &FAILED).errors,
            [
                "scan.cuh(7): error: identifier \"x\" is undefined",
                "ptxas fatal   : Unresolved extern function",
                "b.cc:(.text+0x9): undefined reference to `f()'",
            ]
        );
    }

    #[test]
    fn catch2_gives_the_case_and_the_expanded_assertion() {
        let rule = "-".repeat(79);
        let log = format!(
            "{rule}\nskips\n{rule}\nt.cu:3: SKIPPED:\n\n{rule}\nsorts keys\n  descending\n{rule}\n\
            t.cu:10\n\nt.cu:14: FAILED:\n  REQUIRE( a == b )\nwith expansion:\n  1 == 2\n\n\
            assertions: 2 | 1 passed | 1 failed\n"
        );
        let failure = of_test(&log, &FAILED);
        assert_eq!(failure.cases, ["sorts keys descending"]);
        assert_eq!(failure.errors, ["t.cu:14: FAILED: REQUIRE( a == b ) with expansion: 1 == 2"]);
        assert!(!failure.aborted);
    }

    #[test]
    fn googletest_gives_each_case_once() {
        let log = "t.cc:5: Failure\nValue of: f()\n[  FAILED  ] Scan.Empty (0 ms)\n\
            [  FAILED  ] 1 test, listed below:\n[  FAILED  ] Scan.Empty\n";
        let failure = of_test(log, &FAILED);
        assert_eq!(failure.cases, ["Scan.Empty"]);
        assert_eq!(failure.errors, ["t.cc:5: Failure Value of: f()"]);
    }

    #[test]
    fn an_abort_shows_through_a_wrapper_with_the_tests_last_words() {
        let log = "-- Running\nsum is 3, not 4\nCMake Error at run.cmake:4 (message):\n  \
            Subprocess aborted\n";
        let failure = of_test(log, &FAILED);
        assert!(failure.aborted);
        assert_eq!(failure.errors[0], "sum is 3, not 4");
    }

    #[test]
    fn the_sanitizers_summary_tells_errors_from_warnings() {
        let objects = |summary: &str| sanitizer_objects(&format!("========= {summary}\n"));
        assert!(objects("ERROR SUMMARY: 10 errors"));
        assert!(objects("RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"));
        assert!(!objects("ERROR SUMMARY: 0 errors"));
        assert!(!objects("RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"));
    }

    #[test]
    fn a_flood_of_errors_is_cut_and_says_so() {
        let log: String = (0..1000).map(|line| format!("a.cc:{line}: error: no\n")).collect();
        let failure = of_build(&log, &FAILED);
        assert_eq!((failure.errors.len(), failure.truncated), (KEPT, true));
    }

    proptest! {
        #[test]
        fn any_log_gives_short_lines(log in "(-{40}\n|: FAILED:\n|error: |é{300}|\n|.){0,30}") {
            let failure = of_test(&log, &FAILED);
            let mut lines = failure.errors.iter().chain(&failure.cases);
            prop_assert!(lines.all(|line| line.len() <= LINE_LIMIT));
        }
    }
}
