//! Tells maintenance branches from the rest by their names.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use git2::{BranchType, Repository};
use regex::Regex;

use crate::clock::Time;

const YEAR: Duration = Duration::from_hours(365 * 24);
const USUAL_PATTERN: &str = "branch/*";
const TELLING_WORDS: [&str; 11] = [
    "branch",
    "lts",
    "maint",
    "maintenance",
    "rel",
    "release",
    "releases",
    "series",
    "stable",
    "support",
    "v",
];

static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z/_-]*)([0-9]+(?:[._-](?:[0-9]+|x|y))*)([/_-][A-Za-z/_-]+)?$")
        .expect("a valid pattern")
});

#[derive(Debug, Default)]
pub struct Survey {
    pub patterns: Vec<String>,
    pub found: Vec<String>,
    /// Those with no commit for a year.
    pub idle: Vec<String>,
}

/// Every branch, here or on a remote, with the time of its newest commit.
pub fn list(repo: &Repository) -> Result<BTreeMap<String, Time>, git2::Error> {
    let mut branches = BTreeMap::new();
    for entry in repo.branches(None)? {
        let (branch, kind) = entry?;
        let name = String::from_utf8_lossy(branch.name_bytes()?);
        let on_remote = name.split_once('/').filter(|_| kind == BranchType::Remote);
        let Ok(tip) = branch.get().peel_to_commit() else { continue };
        let time = Time::from_timestamp_secs(tip.time().seconds()).unwrap_or_default();
        let name = on_remote.map_or(&*name, |(_, name)| name);
        let newest = branches.entry(name.to_owned()).or_insert(time);
        *newest = time.max(*newest);
    }
    Ok(branches)
}

/// A family is the branches that differ only in a version number.
pub fn survey(branches: &BTreeMap<String, Time>, now: Time, notes: &mut Vec<String>) -> Survey {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for name in branches.keys() {
        let Some(parts) = VERSIONED.captures(name) else { continue };
        let [before, version, after] =
            [1, 2, 3].map(|at| parts.get(at).map_or("", |it| it.as_str()));
        // A bare number is more often an issue's than a version.
        if !before.is_empty() || version.contains(['.', '_', '-']) {
            families.entry((before, after)).or_default().push(name.clone());
        }
    }
    let mut survey = Survey::default();
    for ((before, after), members) in families {
        let is_bare = before.is_empty() && after.is_empty();
        let pattern = format!("{before}[0-9]*{}{after}", if is_bare { ".[0-9x]*" } else { "" });
        if is_telling(before) && is_telling(after) {
            survey.patterns.push(pattern);
            survey.found.extend(members);
        } else if members.len() > 2 && members.iter().all(|name| name.contains('.')) {
            let count = members.len();
            notes.push(format!("{count} branches match `{pattern}`. If they take backports, add it to `branches.maintained`."));
        }
    }
    if survey.patterns.is_empty() {
        survey.patterns.push(USUAL_PATTERN.into());
        notes.push(
            "No branch looks like a maintenance branch. Fetch them, or set `branches.maintained`."
                .into(),
        );
    }
    survey.idle =
        survey.found.iter().filter(|name| branches[*name] + YEAR < now).cloned().collect();
    survey
}

fn is_telling(text: &str) -> bool {
    let mut words = text.split(['/', '_', '-']).filter(|word| !word.is_empty());
    words.all(|word| TELLING_WORDS.iter().any(|telling| word.eq_ignore_ascii_case(telling)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Patterns;

    #[test]
    fn the_patterns_match_the_maintenance_branches_and_no_others() {
        let maintained =
            ["1.2.x", "2-1-stable", "REL_16_STABLE", "branch/3.4.x", "release/v2", "v1.9"];
        let others = ["123", "123-fix", "branch/testing", "fix/3.4.x", "main", "v1.9_mine"];
        let branches = maintained.iter().chain(&others).map(|&name| (name.into(), Time::default()));
        let survey = survey(&branches.collect(), Time::default(), &mut Vec::new());
        let mut found = survey.found;
        found.sort();
        assert_eq!(found, maintained);
        let patterns = Patterns::try_from(survey.patterns).unwrap();
        assert!(maintained.iter().all(|name| patterns.matches(name)));
        assert!(!others[..5].iter().any(|name| patterns.matches(name)));
    }
}
