//! The report of `ctest -T Test`. Its JUnit report has no exit status, and calls a test that could
//! not start skipped.

use std::collections::HashMap;
use std::io::BufRead;
use std::sync::LazyLock;
use std::time::Duration;

use quick_xml::Reader;
use quick_xml::events::Event;
use regex::{Captures, Regex};

use crate::suite::Ending;
use crate::suite::junit::attribute;
use crate::suite::names::Names;

#[derive(Debug, Default)]
pub struct Record {
    pub name: String,
    pub output: String,
    status: String,
    measurements: HashMap<String, String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Passed,
    /// With how it ended, in words.
    Failed(String),
    Skipped(String),
    NotRun(String),
}

/// Calls `visit` with each test, in the order of CTest's list.
pub fn read_report(report: impl BufRead, mut visit: impl FnMut(Record)) -> quick_xml::Result<()> {
    let (mut reader, mut buffer) = (Reader::from_reader(report), Vec::new());
    let (mut names, mut record, mut text) = (Names::default(), Record::default(), String::new());
    let mut measured = None;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) => {
                text.clear();
                match element.name().as_ref() {
                    b"Test" => record.status = attribute(&element, "Status")?,
                    b"NamedMeasurement" => measured = Some(attribute(&element, "name")?),
                    b"Measurement" => measured = None,
                    _ => {}
                }
            }
            Event::Text(part) => text += &String::from_utf8_lossy(&part),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", String::from_utf8_lossy(&name));
                text += &quick_xml::escape::unescape(&reference).unwrap_or_default();
            }
            Event::End(element) => match (element.name().as_ref(), &measured) {
                (b"Name", _) => record.name = names.next(&restored(&text)),
                // CTest's own come first, before any that the test printed.
                (b"Value", Some(name)) => {
                    record.measurements.entry(name.clone()).or_insert_with(|| text.clone());
                }
                (b"Value", None) => record.output = restored(&text),
                (b"Test", _) if !record.status.is_empty() => visit(std::mem::take(&mut record)),
                _ => {}
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// CTest spells out the characters that XML cannot hold, such as those of colours.
fn restored(text: &str) -> String {
    static SPELLED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[NON-XML-CHAR-0x([0-9A-F]+)\]").expect("a valid pattern"));
    let character = |found: &Captures| {
        String::from_iter(u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32))
    };
    SPELLED.replace_all(text, character).into_owned()
}

impl Record {
    fn measured(&self, name: &str) -> &str {
        self.measurements.get(name).map_or("", String::as_str)
    }

    pub fn seconds(&self) -> f64 {
        let seconds = self.measured("Execution Time").parse().ok();
        seconds.filter(|seconds| (0.0..1e9).contains(seconds)).unwrap_or_default()
    }

    pub fn is_whole(&self) -> bool {
        !self.output.contains("of the test output was removed since it exceeds the threshold")
    }

    /// `limit` is the time that the test had.
    pub fn ending(&self, limit: Duration) -> Ending {
        match self.measured("Exit Code") {
            "Timeout" => Ending::TimedOut(limit),
            "SEGFAULT" => Ending::Signalled(libc::SIGSEGV),
            "Subprocess aborted" | "Child aborted" => Ending::Signalled(libc::SIGABRT),
            "Subprocess killed" | "Child killed" => Ending::Signalled(libc::SIGKILL),
            "" | "Failed" | "Completed" => {
                Ending::Exited(self.measured("Exit Value").parse().unwrap_or_default())
            }
            other => Ending::Crashed(other.to_lowercase()),
        }
    }

    pub fn judgement(&self, ending: &Ending) -> Judgement {
        match (self.status.as_str(), self.measured("Completion Status")) {
            ("passed", _) => Judgement::Passed,
            ("notrun", "Disabled") => Judgement::Skipped("it is disabled".into()),
            ("notrun", "SKIP_REGULAR_EXPRESSION_MATCHED") => {
                Judgement::Skipped("its output matched its skip pattern".into())
            }
            ("notrun", detail) => match detail.strip_prefix("SKIP_RETURN_CODE=") {
                Some(it) => Judgement::Skipped(format!("it exited with its skip status, {it}")),
                None => Judgement::NotRun(format!("CTest did not start it: {detail}")),
            },
            _ => Judgement::Failed(match (self.measured("Fail Reason").trim(), ending) {
                ("", &Ending::SUCCESS) => "it succeeded, and was expected to fail".into(),
                (reason, Ending::Exited(_)) if !reason.is_empty() => {
                    format!("{ending}; {}", reason.replace('\n', ""))
                }
                _ => ending.to_string(),
            }),
        }
    }
}
