//! CTest's list of tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::suite::names::{Names, steady};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    /// The name as CTest has it.
    pub written: String,
    /// Empty when CTest cannot find the executable.
    pub command: Vec<String>,
    pub properties: BTreeMap<String, Value>,
}

impl Test {
    /// The texts that a property holds.
    pub fn texts(&self, property: &str) -> impl Iterator<Item = &str> {
        let values = self.properties.get(property).into_iter();
        let values =
            values.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        values.filter_map(Value::as_str)
    }

    pub fn folder(&self) -> PathBuf {
        self.texts("WORKING_DIRECTORY").collect()
    }

    /// CTest lists a relative folder as it was written, and enters it from the build folder.
    pub fn make_folder_absolute(&mut self, build: &Path) {
        let folder = build.join(self.folder()).to_string_lossy().into_owned();
        self.properties.insert("WORKING_DIRECTORY".into(), folder.into());
    }

    pub fn is_disabled(&self) -> bool {
        self.properties.get("DISABLED") == Some(&Value::Bool(true))
    }

    pub fn timeout(&self) -> Option<f64> {
        self.properties.get("TIMEOUT")?.as_f64().filter(|seconds| *seconds > 0.0)
    }
}

/// Reads the output of `ctest --show-only=json-v1`.
pub fn parse(printed: &str) -> serde_json::Result<Vec<Test>> {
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

    // A verbose preset, or a script that finds tests, prints its own lines first.
    let key = printed.find("\"backtraceGraph\"").unwrap_or(printed.len());
    let json = &printed[printed[..key].rfind('{').unwrap_or_default()..];
    let listing = Listing::deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let mut names = Names::default();
    let tests = listing.tests.into_iter().map(|Entry { name, command, properties }| Test {
        name: names.next(&name),
        written: name,
        command,
        properties: properties.into_iter().map(|it| (it.name, it.value)).collect(),
    });
    Ok(tests.collect())
}

/// Groups the tests that fixtures or dependencies tie together, and those that share a name.
pub fn groups(tests: &[Test]) -> Vec<Option<usize>> {
    crate::suite::groups(tests.iter().map(|test| {
        let names = test.texts("DEPENDS").chain([test.written.as_str()]);
        let fixtures = ["FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP"];
        let fixtures = fixtures.into_iter().flat_map(|property| test.texts(property));
        names.map(|it| ("test", steady(it))).chain(fixtures.map(|it| ("fixture", it.to_owned())))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_found_among_other_lines_and_its_ties_make_groups() {
        let tests = parse(
            r#"Finding {tests}
            {"backtraceGraph": {}, "tests": [
              {"name": "a", "command": ["/a"], "properties": [{"name": "TIMEOUT", "value": 3.0}]},
              {"name": "a"},
              {"name": "up", "properties": [{"name": "FIXTURES_SETUP", "value": ["a"]}]},
              {"name": "use", "properties": [{"name": "FIXTURES_REQUIRED", "value": ["a"]}]},
              {"name": "alone"}
            ]} Done"#,
        )
        .unwrap();
        assert_eq!((tests[0].timeout(), tests[1].name.as_str()), (Some(3.0), "a (2)"));
        assert_eq!(groups(&tests), [Some(0), Some(0), Some(2), Some(2), None]);
    }
}
