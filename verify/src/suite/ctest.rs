//! CTest's list of tests, and its rules for judging one.
//!
//! Jobs start each test themselves. CTest holds a test's whole output in memory, reports a missing
//! executable as a skip, and could not give each test a sandbox of its own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Ending;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    /// Empty when CTest cannot find the executable.
    pub command: Vec<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
pub struct Properties {
    pub working_directory: PathBuf,
    pub environment: Vec<String>,
    pub environment_modification: Vec<String>,
    pub required_files: Vec<String>,
    pub disabled: bool,
    pub timeout: Option<f64>,
    pub timeout_after_match: Option<AfterMatch>,
    pub will_fail: bool,
    pub skip_return_code: Option<i32>,
    pub pass_regular_expression: Vec<String>,
    pub fail_regular_expression: Vec<String>,
    pub skip_regular_expression: Vec<String>,
    pub depends: Vec<String>,
    pub fixtures_setup: Vec<String>,
    pub fixtures_required: Vec<String>,
    pub fixtures_cleanup: Vec<String>,
    pub resource_lock: Vec<String>,
    pub run_serial: bool,
    pub processors: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AfterMatch {
    timeout: f64,
}

/// Reads the output of `ctest --show-only=json-v1`.
pub fn parse(listing: &[u8]) -> serde_json::Result<Vec<Test>> {
    #[derive(Deserialize)]
    struct Listing {
        tests: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        #[serde(default)]
        command: Vec<String>,
        #[serde(default)]
        properties: Vec<Property>,
    }
    #[derive(Deserialize)]
    struct Property {
        name: String,
        value: Value,
    }

    let mut uses = HashMap::new();
    let listing: Listing = serde_json::from_slice(listing)?;
    let tests = listing.tests.into_iter().map(|Entry { name, command, properties }| {
        let properties = properties.into_iter().map(|property| (property.name, property.value));
        // Two folders may each have a test of one name, and neither may hide the other.
        let count = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let name = if count == 1 { name } else { format!("{name} ({count})") };
        Ok(Test { name, command, properties: serde_json::from_value(properties.collect())? })
    });
    tests.collect()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgement {
    Passed,
    /// With how it ended.
    Failed(String),
    Skipped(String),
    NotRun(String),
}

impl Properties {
    pub fn time_limit(&self, default: Duration) -> Duration {
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).ok();
        let own = self.timeout.filter(|&timeout| timeout > 0.0).and_then(seconds);
        let extra = self.timeout_after_match.as_ref().and_then(|after| seconds(after.timeout));
        own.unwrap_or(default).saturating_add(extra.unwrap_or_default())
    }

    /// Applies `ENVIRONMENT`, then `ENVIRONMENT_MODIFICATION`.
    pub fn apply_to(&self, environment: &mut BTreeMap<String, String>) {
        let pairs = self.environment.iter().filter_map(|pair| pair.split_once('='));
        environment.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let original = environment.clone();
        for change in &self.environment_modification {
            let Some((name, change)) = change.split_once('=') else { continue };
            let Some((operation, value)) = change.split_once(':') else { continue };
            let old = environment.remove(name).unwrap_or_default();
            let separator = match operation.split('_').next() {
                Some("path") if !old.is_empty() => ":",
                Some("cmake") if !old.is_empty() => ";",
                _ => "",
            };
            let new = match operation.rsplit('_').next() {
                Some("reset") => original.get(name).cloned(),
                Some("unset") => None,
                Some("append") => Some(format!("{old}{separator}{value}")),
                Some("prepend") => Some(format!("{value}{separator}{old}")),
                _ => Some(value.to_owned()),
            };
            environment.extend(new.map(|value| (name.to_owned(), value)));
        }
    }

    /// `output` is `None` when the test printed more than is kept.
    pub fn judge(&self, ending: &Ending, output: Option<&str>) -> Judgement {
        let status = match ending {
            Ending::Exited(status) => *status,
            Ending::NeverStarted(_) => return Judgement::NotRun(ending.to_string()),
            Ending::Signalled(_) | Ending::TimedOut(_) => {
                return Judgement::Failed(ending.to_string());
            }
        };
        self.judge_exit(status, output).unwrap_or_else(Judgement::Failed)
    }

    fn judge_exit(&self, status: i32, output: Option<&str>) -> Result<Judgement, String> {
        if self.skip_return_code == Some(status) {
            return Ok(Judgement::Skipped(format!("it exited with its skip status, {status}")));
        }
        if let Some(pattern) = first_match(&self.skip_regular_expression, output)? {
            return Ok(Judgement::Skipped(format!("its output matched {pattern}")));
        }
        let required = &self.pass_regular_expression;
        let fault = if let Some(pattern) = first_match(&self.fail_regular_expression, output)? {
            Some(format!("its output matched {pattern}"))
        } else if required.is_empty() {
            (status != 0).then(|| Ending::Exited(status).to_string())
        } else {
            let missed = first_match(required, output)?.is_none();
            missed.then(|| format!("its output did not match {}", required.join(" or ")))
        };
        match (fault, self.will_fail) {
            (None, false) | (Some(_), true) => Ok(Judgement::Passed),
            (Some(fault), false) => Err(fault),
            (None, true) => Err("it succeeded, and was expected to fail".into()),
        }
    }
}

fn first_match<'a>(
    patterns: &'a [String],
    output: Option<&str>,
) -> Result<Option<&'a str>, String> {
    for pattern in patterns {
        let output = output.ok_or("it printed too much for its output patterns to be checked")?;
        let regex = Regex::new(&translate(pattern))
            .map_err(|_| format!("its output pattern {pattern} is malformed"))?;
        if regex.is_match(output) {
            return Ok(Some(pattern));
        }
    }
    Ok(None)
}

/// Rewrites one of CMake's expressions. They have no counted repetition and no classes such as
/// `\d`; `.` matches a newline, and a backslash inside brackets is itself.
fn translate(pattern: &str) -> String {
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let mut translated = String::from("(?s)");
    let mut rest = pattern.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            '\\' => translated.extend(rest.next().map(literal)),
            '[' => {
                translated.push('[');
                translated.extend(rest.next_if_eq(&'^'));
                translated.extend(rest.next_if(|&c| c == ']' || c == '-').map(literal));
                while let Some(c) = rest.next_if(|&c| c != ']') {
                    let is_range = c == '-' && rest.peek() != Some(&']');
                    translated += &if is_range { c.into() } else { literal(c) };
                }
                translated.extend(rest.next());
            }
            '^' | '$' | '.' | '*' | '+' | '?' | '|' | '(' | ')' => translated.push(c),
            _ => translated += &literal(c),
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn properties(value: Value) -> Properties {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_listing_keeps_tests_without_an_executable_and_tests_of_one_name() {
        let listing = json!({"tests": [
            {"name": "a", "command": ["/a"], "properties": [{"name": "LABELS", "value": ["x"]}]},
            {"name": "a", "properties": [{"name": "TIMEOUT", "value": 3.0}]},
        ]});
        let tests = parse(listing.to_string().as_bytes()).unwrap();
        assert_eq!([&tests[0].name, &tests[1].name], ["a", "a (2)"]);
        assert!(tests[1].command.is_empty());
        assert_eq!(tests[1].properties.time_limit(Duration::MAX), Duration::from_secs(3));
    }

    #[test]
    fn a_crash_or_a_missing_program_is_not_the_failure_that_will_fail_expects() {
        let expected = properties(json!({"WILL_FAIL": true}));
        let judge = |ending| expected.judge(&ending, Some(""));
        assert_eq!(judge(Ending::Exited(1)), Judgement::Passed);
        assert_eq!(judge(Ending::Signalled(6)), Judgement::Failed("aborted".into()));
        assert!(matches!(judge(Ending::NeverStarted(String::new())), Judgement::NotRun(_)));
    }

    #[test]
    fn output_that_was_not_all_kept_cannot_satisfy_a_pattern() {
        let guarded = properties(json!({"FAIL_REGULAR_EXPRESSION": ["wrong"]}));
        assert!(matches!(guarded.judge(&Ending::SUCCESS, None), Judgement::Failed(_)));
        assert_eq!(Properties::default().judge(&Ending::SUCCESS, None), Judgement::Passed);
    }

    #[test]
    fn patterns_mean_what_they_mean_to_cmake() {
        for (pattern, text, expected) in [
            ("a.*b", "a\nb", true),
            ("x{2}", "xx", false),
            ("x{2}", "x{2}", true),
            (r"\d", "7", false),
            (r"a\.b", "axb", false),
            (r"[\]", r"\", true),
            ("[]a-c-]+$", "]b-", true),
            ("^[^0-9]", "7a", false),
        ] {
            let found = first_match(&[pattern.to_owned()], Some(text)).unwrap().is_some();
            assert_eq!(found, expected, "{pattern} against {text}");
        }
    }

    #[test]
    fn modifications_follow_the_environment() {
        let mut environment = BTreeMap::from([("GONE".into(), "1".into())]);
        properties(json!({
            "ENVIRONMENT": ["P=/a", "R=kept"],
            "ENVIRONMENT_MODIFICATION": ["P=path_list_prepend:/b", "L=cmake_list_append:x",
                "R=set:lost", "R=reset:", "R=string_append:!", "GONE=unset:"],
        }))
        .apply_to(&mut environment);
        assert_eq!(json!(environment), json!({"P": "/b:/a", "L": "x", "R": "kept!"}));
    }

    proptest! {
        #[test]
        fn any_text_matches_itself_once_escaped(text in ".{0,20}") {
            let pattern: String = text.chars().flat_map(|c| ['\\', c]).collect();
            let whole = [format!("^{pattern}$")];
            prop_assert!(first_match(&whole, Some(&text)).unwrap().is_some());
        }
    }
}
