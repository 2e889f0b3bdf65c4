//! Whether GitHub holds a merge to the gate's verdict.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Doctor;
use super::app::TRY_AGAIN;
use crate::config::Config;
use crate::gate::CHECK;
use crate::github::{Client, Error, segment};

const NAME: &str = "protection";

/// What a branch's rulesets and its classic protection demand together.
#[derive(Debug, Default)]
struct Demands {
    /// For each demand of the gate's check, the App that it must come from.
    gate_from: Vec<Option<i64>>,
    up_to_date: bool,
    signatures: bool,
    classic_is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Hidden,
    NoGate,
    GateInShadow,
    OtherApp,
    AnyApp,
    Behind,
    Unsigned,
}

impl Doctor<'_> {
    pub(super) fn check_protection(&mut self, github: &Client, name: &str, branches: &[String]) {
        let mut found = BTreeMap::<Option<Gap>, Vec<&str>>::new();
        for branch in branches {
            let Some(demands) = self.need(NAME, Demands::read(github, branch), TRY_AGAIN) else {
                return;
            };
            let gaps = demands.gaps(self.config);
            for gap in gaps.iter().copied().map(Some).chain(gaps.is_empty().then_some(None)) {
                found.entry(gap).or_default().push(branch);
            }
        }
        for (gap, branches) in found {
            self.report_gap(gap, &format!("{name}: {}", branches.join(", ")));
        }
    }

    fn report_gap(&mut self, gap: Option<Gap>, place: &str) {
        let on = |finding: &str| format!("{place}: {finding}");
        let pin = format!("choose this App as the source of the required check {CHECK}");
        match gap {
            None if self.config.shadow => self.ok(NAME, on("no merge waits for a daemon in shadow mode")),
            None => self.ok(NAME, on("a merge needs the gate and an up-to-date branch")),
            Some(Gap::Hidden) => self.warn(
                NAME,
                on("no ruleset requires the gate, and classic protection cannot be read"),
                "grant administration=read, or use a ruleset",
            ),
            Some(Gap::NoGate) => self.fail(
                NAME,
                on("a backport can merge without the gate"),
                format!("under Settings > Rules, require the status check {CHECK} from this App, and up-to-date branches"),
            ),
            Some(Gap::GateInShadow) => self.fail(
                NAME,
                on("the gate is required, but shadow mode never reports it"),
                "set `shadow = false`, or stop requiring the check",
            ),
            Some(Gap::OtherApp) => self.fail(NAME, on("the check must come from another App"), pin),
            Some(Gap::AnyApp) => self.warn(NAME, on("anyone who can write can set the check"), pin),
            Some(Gap::Behind) => self.fail(
                NAME,
                on("a backport can merge on a verdict about an older tip"),
                "turn on \"Require branches to be up to date before merging\"",
            ),
            Some(Gap::Unsigned) => self.fail(
                NAME,
                on("commits must be signed, and Stablehand's are not"),
                "set `commits.signing_key_file`",
            ),
        }
    }
}

impl Demands {
    fn read(github: &Client, branch: &str) -> Result<Self, Error> {
        let (branch, mut demands) = (segment(branch), Self::default());
        for rule in github.list::<Value>(&format!("rules/branches/{branch}"))? {
            let parameters = &rule["parameters"];
            demands.add_checks(&parameters["required_status_checks"], "integration_id");
            demands.up_to_date |= parameters["strict_required_status_checks_policy"] == true;
            demands.signatures |= rule["type"] == "required_signatures";
        }
        match github.find::<Value>(&format!("branches/{branch}/protection")) {
            Err(Error::MissingPermission { .. }) => demands.classic_is_hidden = true,
            classic => {
                let classic = classic?.unwrap_or_default();
                demands.add_checks(&classic["required_status_checks"]["checks"], "app_id");
                demands.up_to_date |= classic["required_status_checks"]["strict"] == true;
                demands.signatures |= classic["required_signatures"]["enabled"] == true;
            }
        }
        Ok(demands)
    }

    fn add_checks(&mut self, checks: &Value, app_field: &str) {
        let gates =
            checks.as_array().into_iter().flatten().filter(|check| check["context"] == CHECK);
        // -1 stands for any App.
        self.gate_from.extend(gates.map(|check| check[app_field].as_i64().filter(|&app| app > 0)));
    }

    fn gaps(&self, config: &Config) -> Vec<Gap> {
        let mut apps = self.gate_from.iter().flatten().peekable();
        let is_required = !self.gate_from.is_empty();
        let gate = match (config.shadow, is_required) {
            (true, _) => is_required.then_some(Gap::GateInShadow),
            (false, false) if self.classic_is_hidden => Some(Gap::Hidden),
            (false, false) => Some(Gap::NoGate),
            (false, true) if apps.peek().is_none() => Some(Gap::AnyApp),
            (false, true) => {
                apps.any(|&app| app != config.github.app_id.0).then_some(Gap::OtherApp)
            }
        };
        let behind = is_required && !self.up_to_date;
        let unsigned = self.signatures && config.commits.signing_key_file.is_none();
        [gate, behind.then_some(Gap::Behind), unsigned.then_some(Gap::Unsigned)]
            .into_iter()
            .flatten()
            .collect()
    }
}
