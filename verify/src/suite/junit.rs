//! Reads JUnit reports, in the dialects that test runners really write.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// `classname.name`, or just the name where the class adds nothing.
    pub id: String,
    pub name: String,
    pub seconds: f64,
    pub status: Status,
    /// Why it failed or was skipped.
    pub message: String,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Passed,
    Skipped,
    Failed,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not well-formed XML: {0}")]
    Xml(#[from] quick_xml::Error),
    #[error("it is not a JUnit report in UTF-8: it has no <testsuite> or <testsuites>")]
    NotJunit,
    #[error("it stops in the middle, as if its writer had been killed")]
    CutShort,
    #[error("it has a <testcase> without a name")]
    Nameless,
    #[error("it reports a failure that belongs to none of its cases")]
    StrayFailure,
}

pub fn parse(report: &[u8]) -> Result<Vec<Case>, Error> {
    Ok(parse_with_suites(report)?.into_iter().map(|(_, case)| case).collect())
}

/// Each case with the names of the suites around it.
pub(crate) fn parse_with_suites(report: &[u8]) -> Result<Vec<(String, Case)>, Error> {
    let text = String::from_utf8_lossy(report);
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report::default();
    loop {
        match reader.read_event()? {
            Event::Start(element) => report.open(&element)?,
            Event::End(element) => report.close(element.local_name().as_ref()),
            Event::Text(text) => report.say(&String::from_utf8_lossy(&text)),
            Event::CData(text) => report.say(&String::from_utf8_lossy(&text)),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", String::from_utf8_lossy(&name));
                report.say(&quick_xml::escape::unescape(&reference).unwrap_or_default());
            }
            Event::Eof => return report.finish(),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Report {
    cases: Vec<Case>,
    suites: Vec<String>,
    open_suites: Vec<String>,
    depth: usize,
    has_suite: bool,
    claims_failures: bool,
    in_case: bool,
    in_message: bool,
}

impl Report {
    fn open(&mut self, element: &BytesStart) -> Result<(), Error> {
        self.depth += 1;
        let attribute = |name| attribute(element, name);
        let status = match element.local_name().as_ref() {
            b"testsuites" | b"testsuite" => {
                self.has_suite = true;
                self.open_suites.push(attribute("name")?);
                for count in [attribute("failures")?, attribute("errors")?] {
                    self.claims_failures |= count.parse().is_ok_and(|count: u64| count > 0);
                }
                return Ok(());
            }
            b"testcase" => {
                self.cases.push(case(element)?);
                self.suites.push(self.open_suites.join(" ").trim().to_owned());
                self.in_case = true;
                return Ok(());
            }
            // A runner's own retry must not hide a failure: that is how a new race looks.
            b"failure" | b"error" | b"flakyFailure" | b"flakyError" => Status::Failed,
            b"skipped" => Status::Skipped,
            _ => return Ok(()),
        };
        match self.cases.last_mut().filter(|_| self.in_case) {
            Some(case) => case.status = case.status.max(status),
            None if status == Status::Failed => return Err(Error::StrayFailure),
            None => return Ok(()),
        }
        self.in_message = true;
        self.say(&format!("\n{}\n", attribute("message")?));
        Ok(())
    }

    fn close(&mut self, name: &[u8]) {
        self.depth = self.depth.saturating_sub(1);
        self.in_message = false;
        self.in_case &= name != b"testcase";
        self.open_suites.pop_if(|_| matches!(name, b"testsuite" | b"testsuites"));
    }

    fn say(&mut self, text: &str) {
        if let Some(case) = self.cases.last_mut().filter(|_| self.in_message) {
            case.message += text;
        }
    }

    fn finish(self) -> Result<Vec<(String, Case)>, Error> {
        let has_failure = self.cases.iter().any(|case| case.status == Status::Failed);
        match self {
            Self { has_suite: false, .. } => Err(Error::NotJunit),
            Self { depth: 1.., .. } => Err(Error::CutShort),
            Self { claims_failures: true, .. } if !has_failure => Err(Error::StrayFailure),
            Self { suites, cases, .. } => Ok(suites.into_iter().zip(cases).collect()),
        }
    }
}

fn case(element: &BytesStart) -> Result<Case, Error> {
    let (class, name) = (attribute(element, "classname")?, attribute(element, "name")?);
    if name.is_empty() {
        return Err(Error::Nameless);
    }
    let id =
        if class.is_empty() || class == name { name.clone() } else { format!("{class}.{name}") };
    // CTest and GoogleTest say some things only in an attribute.
    let status = match attribute(element, "status")?.as_str() {
        "fail" | "failed" => Status::Failed,
        "notrun" | "disabled" | "skipped" => Status::Skipped,
        _ => Status::Passed,
    };
    let seconds = attribute(element, "time")?.parse().ok();
    let seconds = seconds.filter(|seconds| (0.0..1e9).contains(seconds)).unwrap_or_default();
    Ok(Case { id, name, seconds, status, message: String::new() })
}

/// Empty when absent.
pub(super) fn attribute(element: &BytesStart, name: &str) -> quick_xml::Result<String> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(String::new()) };
    Ok(found.normalized_value(XmlVersion::Implicit1_0)?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Status::{Failed, Passed, Skipped};
    use super::*;

    const REPORT: &str = r#"<testsuites><testsuite failures="1" timestamp="2026-01-02T03:04:05">
        <testcase classname="scan" name="empty" time="0.5"><system-out>ok</system-out></testcase>
        <testsuite name="nested">
          <testcase classname="sort" name="sort"><failure message="no">1 &lt; 0</failure></testcase>
        </testsuite>
        <testcase name="off" status="disabled" time="NaN"/>
        <testcase name="racy"><flakyFailure/></testcase>
        </testsuite></testsuites>"#;

    #[test]
    fn nested_suites_attributes_and_retries_all_count() {
        let cases = parse(REPORT.as_bytes()).unwrap();
        let found: Vec<_> = cases.iter().map(|c| (c.id.as_str(), c.status, c.seconds)).collect();
        let expected = [
            ("scan.empty", Passed, 0.5),
            ("sort", Failed, 0.0),
            ("off", Skipped, 0.0),
            ("racy", Failed, 0.0),
        ];
        assert_eq!(found, expected);
        assert_eq!(cases[1].message.trim(), "no\n1 < 0");
    }

    #[test]
    fn a_bare_suite_with_a_byte_order_mark_and_raw_output_is_read() {
        let report = b"\xef\xbb\xbf<testsuite>\r\n<testcase name='a'>\
            <system-out>\xff\x1b</system-out></testcase></testsuite>";
        assert_eq!(parse(report).unwrap()[0].status, Passed);
    }

    #[test]
    fn a_failure_outside_the_cases_is_not_lost() {
        for report in [
            r#"<testsuite errors="1"><testcase name="a"/></testsuite>"#,
            r#"<testsuite><testcase name="a"/><error message="teardown"/></testsuite>"#,
        ] {
            assert!(matches!(parse(report.as_bytes()), Err(Error::StrayFailure)), "{report}");
        }
    }

    #[test]
    fn no_truncated_report_is_accepted() {
        for length in 0..REPORT.len() {
            assert!(parse(&REPORT.as_bytes()[..length]).is_err(), "{length}");
        }
    }

    proptest! {
        #[test]
        fn any_name_survives(name in "[!-~é]([ -~é]{0,20}[!-~])?") {
            let escaped = quick_xml::escape::escape(&name);
            let report = format!("<testsuite><testcase name=\"{escaped}\"/></testsuite>");
            prop_assert_eq!(&parse(report.as_bytes()).unwrap()[0].id, &name);
        }

        #[test]
        fn damage_never_panics(at in 0..REPORT.len(), byte: u8) {
            let mut report = REPORT.as_bytes().to_vec();
            report[at] = byte;
            let _ = parse(&report);
        }
    }
}
