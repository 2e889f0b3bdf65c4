//! Whether GitHub holds a merge to the gate's verdict.

use std::collections::BTreeMap;

use super::Doctor;
use super::app::TRY_AGAIN;
use crate::config::Config;
use crate::gate::CHECK;
use crate::github::{BranchRules, Client};

const NAME: &str = "protection";
const SIGNER_FIX: &str = "add the key to a machine user's account as a signing key, and set `commits.email` to a verified address of that account";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    NeedsUpgrade,
    Hidden,
    NoGate,
    GateInShadow,
    OtherApp,
    AnyApp,
    Behind,
    Unsigned,
    Unverified,
    ChecksOnCreation,
}

impl Doctor<'_> {
    pub(super) fn check_protection(&mut self, github: &Client, name: &str, branches: &[String]) {
        let mut found = BTreeMap::<Option<Gap>, Vec<&str>>::new();
        for branch in branches {
            let Some(rules) = self.need(NAME, github.branch_rules(branch), TRY_AGAIN) else {
                return;
            };
            let gaps = gaps(&rules, self.config);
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
            Some(Gap::NeedsUpgrade) => self.warn(
                NAME,
                on("GitHub's plan protects no branch of a private repository, so a backport can merge without the gate"),
                "upgrade the owner's plan, or make the repository public",
            ),
            Some(Gap::Hidden) => self.warn(
                NAME,
                on("no ruleset requires the gate, and classic protection cannot be read"),
                "grant administration=read, or use a ruleset",
            ),
            Some(Gap::NoGate) => self.fail(
                NAME,
                on("a backport can merge without the gate"),
                format!("under Settings > Rules, require the status check {CHECK} from this App, but not on creation, and up-to-date branches"),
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
                "set `commits.signing_key_file`, and `commits.email` to an address of the key's owner",
            ),
            Some(Gap::Unverified) => self.fail(
                NAME,
                on("commits must be verified, and `commits.email` is no account's address"),
                SIGNER_FIX,
            ),
            Some(Gap::ChecksOnCreation) => self.warn(
                NAME,
                on("a ruleset requires checks of a new branch too, so GitHub refuses `/release cut`"),
                "in the ruleset, turn on \"Do not require status checks on creation\"",
            ),
        }
    }

    pub(super) fn check_signer(&mut self) {
        if signs_as_nobody(self.config) {
            let detail =
                "`commits.email` is no account's address, so GitHub shows picks as Unverified";
            self.warn("signing", detail, SIGNER_FIX);
        }
    }
}

/// GitHub looks for the key in the account of the committer's address, and an App has no keys.
fn signs_as_nobody(Config { commits, .. }: &Config) -> bool {
    commits.signing_key_file.is_some()
        && (commits.email.ends_with(".invalid") || commits.email.contains("[bot]@"))
}

fn gaps(rules: &BranchRules, config: &Config) -> Vec<Gap> {
    let gates: Vec<_> = rules.checks.iter().filter(|(name, _)| name == CHECK).collect();
    let mut apps = gates.iter().filter_map(|(_, app)| *app).peekable();
    let is_required = !gates.is_empty();
    let gate = match (config.shadow, is_required) {
        (true, _) => is_required.then_some(Gap::GateInShadow),
        (false, false) if rules.needs_upgrade => Some(Gap::NeedsUpgrade),
        (false, false) if rules.classic_is_hidden => Some(Gap::Hidden),
        (false, false) => Some(Gap::NoGate),
        (false, true) if apps.peek().is_none() => Some(Gap::AnyApp),
        (false, true) => apps.any(|app| app != config.github.app_id.0).then_some(Gap::OtherApp),
    };
    let others = [
        (is_required && !rules.up_to_date, Gap::Behind),
        (rules.signatures && config.commits.signing_key_file.is_none(), Gap::Unsigned),
        (rules.signatures && signs_as_nobody(config), Gap::Unverified),
        (rules.checks_on_creation && !config.shadow, Gap::ChecksOnCreation),
    ];
    gate.into_iter()
        .chain(others.into_iter().filter_map(|(found, gap)| found.then_some(gap)))
        .collect()
}
