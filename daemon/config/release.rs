//! The policy's `[release]` table. `docs/releases.md` explains each setting.

use std::time::Duration;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::json;
use stablehand_verify::suite::{Pattern, Words};

use super::{ComputedItem, Patterns};
use crate::text::template::render_setting;
use crate::version::Version;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReleasePolicy {
    pub branch: Template,
    pub label: Label,
    pub milestone: Template,
    pub blocker_label: Label,
    pub manual: Vec<ManualItem>,
    pub versions: Vec<VersionRule>,
    pub notes: NotesPolicy,
    /// The source archives' name. By default, the repository's name and the version.
    pub archive: Option<Template>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ManualItem {
    pub key: String,
    pub title: String,
}

/// One place where files state the version.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VersionRule {
    pub files: Vec<String>,
    pub pattern: Capture,
    pub value: Template,
    /// The branches that have these files. All, when empty.
    #[serde(default)]
    pub branches: Patterns,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotesPolicy {
    /// A change goes into the first that has one of its labels.
    pub groups: Vec<NotesGroup>,
    pub exclude_labels: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotesGroup {
    pub title: String,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    pub configure: Option<Words>,
    pub build: Words,
    /// Whether `configure` may use the network.
    #[serde(default)]
    pub network: bool,
    /// What to attach, as globs under `$BUILD`.
    pub files: Vec<Pattern>,
    #[serde(default, with = "humantime_serde")]
    pub time_limit: Option<Duration>,
}

/// Text made from `version`, `major`, `minor` and `patch`. It has been tried, so that a fault in
/// it is found with its line.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(pub Template);

/// A regular expression whose one group is the text to replace.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Capture(pub Regex);

impl ReleasePolicy {
    pub fn branch_of(&self, version: Version) -> anyhow::Result<String> {
        self.branch.render(version.line())
    }

    /// Checks what no single setting shows.
    pub fn validate(&self) -> Result<(), String> {
        let mut keys: Vec<_> = ComputedItem::ALL.iter().map(|question| question.key()).collect();
        for ManualItem { key, .. } in &self.manual {
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
            if !key.starts_with(|c: char| c.is_ascii_lowercase()) || !key.chars().all(plain) {
                return Err(format!("`release.manual`: the key {key:?} must be a lower-case word"));
            }
            if keys.contains(&key.as_str()) {
                return Err(format!("`release.manual`: another item is called {key:?} already"));
            }
            keys.push(key);
        }
        if self.versions.iter().any(|rule| rule.files.is_empty()) {
            return Err("`release.versions`: each entry needs at least one file".into());
        }
        if self.artifacts.iter().any(|artifact| artifact.files.is_empty()) {
            return Err("`release.artifacts`: each entry needs at least one file".into());
        }
        let branch = self.branch_of(SAMPLE).map_err(|error| format!("{error:#}"))?;
        if !git2::Branch::name_is_valid(&branch).unwrap_or(false) {
            return Err(format!("`release.branch` gives {branch:?}, which cannot name a branch"));
        }
        Ok(())
    }
}

impl Default for ReleasePolicy {
    fn default() -> Self {
        Self {
            branch: Template("branch/{{ major }}.{{ minor }}.x".into()),
            label: Label(Template("{{ version }}".into())),
            milestone: Template("{{ version }}".into()),
            blocker_label: Label(Template("release blocker".into())),
            manual: Vec::new(),
            versions: Vec::new(),
            notes: NotesPolicy::default(),
            archive: None,
            artifacts: Vec::new(),
        }
    }
}

const SAMPLE: Version = Version { major: 1, minor: 2, patch: 3 };

impl Template {
    pub fn render(&self, version: Version) -> anyhow::Result<String> {
        let Version { major, minor, patch } = version;
        let values = json!({ "version": version, "major": major, "minor": minor, "patch": patch });
        render_setting(&self.0, &values)
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let template = Self(source);
        match template.render(SAMPLE) {
            Ok(text) if text.trim().is_empty() => Err("this cannot be empty".into()),
            Ok(_) => Ok(template),
            Err(error) => Err(format!("{error:#}")),
        }
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let template = Template::try_from(source)?;
        if template.render(SAMPLE).is_ok_and(|label| label.contains(',')) {
            return Err("GitHub cannot search for a label with a comma in it".into());
        }
        Ok(Self(template))
    }
}

impl TryFrom<String> for Capture {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let pattern = RegexBuilder::new(&source).multi_line(true).crlf(true).build();
        let pattern = pattern.map_err(|error| error.to_string())?;
        if (pattern.captures_len(), pattern.static_captures_len()) != (2, Some(2)) {
            return Err("a pattern has one group, around the text to replace, as in \
                        'VERSION (\\d+)'; write any other group as (?:…)"
                .into());
        }
        Ok(Self(pattern))
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Policy;

    #[test]
    fn a_faulty_setting_is_named() {
        let rule = |pattern: &str, value: &str| {
            format!("[[release.versions]]\nfiles = ['v']\npattern = '{pattern}'\nvalue = '{value}'")
        };
        for (policy, complaint) in [
            (rule(r"\d+", "{{ major }}"), "a pattern has one group"),
            (rule(r"(\d+)?", "{{ major }}"), "a pattern has one group"),
            (rule(r"(\d+)", "{{ mayor }}"), "mayor"),
            ("[release]\nblocker_label = 'a,b'".into(), "comma"),
            ("[release]\nbranch = 'a b {{ major }}'".into(), "cannot name a branch"),
            ("[[release.manual]]\nkey = 'gate'\ntitle = 'Mine'".into(), "called \"gate\" already"),
        ] {
            let error = Policy::parse("policy", policy.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
