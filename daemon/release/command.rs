//! The steps, and how they are typed in a comment.

use serde::{Deserialize, Serialize};

use super::{Named, Version};
use crate::commands::{Refusal, nearest, split_waiver};
use crate::text::markdown::code;

const DRY_RUN: &str = "--dry-run";
const VERBS: [&str; 13] = [
    "start", "status", "cut", "bump", "rc", "finalize", "publish", "notes", "tick", "untick",
    "override", "waive", "help",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub step: Step,
    /// Without it, the release is the one whose checklist was commented on, or the only open one.
    pub release: Option<Named>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Step {
    Start,
    Status,
    Cut { next: Option<Version> },
    Bump,
    Rc,
    Finalize,
    Publish,
    Notes,
    Tick { item: String },
    Untick { item: String },
    Override { item: String, reason: String },
    Waive { test: String, reason: String },
}

impl Command {
    pub fn changes_anything(&self) -> bool {
        !self.dry_run && !matches!(self.step, Step::Status | Step::Notes)
    }

    /// Reads what follows `/release`. `None` asks for help.
    pub fn parse(arguments: &str) -> Result<Option<Self>, Refusal> {
        // Phones turn two hyphens into a dash.
        let is_dry_run =
            |word: &&str| bare(word).replace(['—', '–'], "--").eq_ignore_ascii_case(DRY_RUN);
        let dry_run = arguments.split_whitespace().any(|word| is_dry_run(&word));
        let words: Vec<_> = arguments.split_whitespace().filter(|word| !is_dry_run(word)).collect();
        let Some((verb, mut rest)) = words.split_first() else { return Ok(None) };
        let release = rest.first().and_then(|word| bare(word).parse().ok());
        if release.is_some() {
            rest = &rest[1..];
        }
        let verb = bare(verb).to_lowercase();
        let step = match (verb.as_str(), rest) {
            ("help" | "--help", _) => return Ok(None),
            ("start", []) => Step::Start,
            ("status", []) => Step::Status,
            ("cut", []) => Step::Cut { next: None },
            ("cut", [option, next]) if option.eq_ignore_ascii_case("--next") => {
                let next = bare(next).parse::<Named>().map_err(|_| misused("cut"))?;
                Step::Cut { next: Some(next.version()) }
            }
            ("bump", []) => Step::Bump,
            ("rc", []) => Step::Rc,
            ("finalize" | "finalise", []) => Step::Finalize,
            ("publish", []) => Step::Publish,
            ("notes", []) => Step::Notes,
            ("tick", [item]) => Step::Tick { item: bare(item).into() },
            ("untick", [item]) => Step::Untick { item: bare(item).into() },
            ("override", [item, reason @ ..]) if !reason.is_empty() => {
                Step::Override { item: bare(item).into(), reason: reason.join(" ") }
            }
            ("waive", words) => {
                let (test, reason) =
                    split_waiver(&words.join(" ")).ok_or_else(|| misused("waive"))?;
                Step::Waive { test, reason }
            }
            (verb, _) if VERBS.contains(&verb) => return Err(misused(verb)),
            (verb, _) => {
                let meant = nearest(verb, VERBS).unwrap_or("help");
                let refusal = Refusal::new(format!("{} is not a step.", code(verb)));
                return Err(refusal.instead(format!("/release {meant}")));
            }
        };
        Ok(Some(Self { step, release, dry_run }))
    }
}

fn bare(word: &str) -> &str {
    word.trim_end_matches([',', '.', ':']).trim_matches(['`', '"', '\'', '“', '”'])
}

fn misused(verb: &str) -> Refusal {
    let rest = match verb {
        "cut" => "<X.Y> [--next <X.Y.Z>]",
        "start" | "bump" => "<X.Y.Z>",
        "tick" | "untick" => "[X.Y.Z] <item>",
        "override" => "[X.Y.Z] <item> <reason>",
        "waive" => "[X.Y.Z] <test> <reason>",
        _ => "[X.Y.Z]",
    };
    Refusal::new(format!("That is not how `{verb}` is used."))
        .instead(format!("/release {verb} {rest} [{DRY_RUN}]"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parsed(text: &str) -> Command {
        Command::parse(text).unwrap().unwrap()
    }

    #[test]
    fn steps_are_read_as_people_type_them() {
        assert_eq!(parsed("RC  `v3.4.1`, —dry-run"), parsed("--dry-run rc 3.4.1"));
        assert_eq!(
            parsed("cut branch/3.4.x --next 4.0").step,
            Step::Cut { next: "4.0.0".parse().ok() }
        );
        let (test, reason) = ("sort by key".into(), "it's the driver".into());
        assert_eq!(
            parsed("waive 3.4 \"sort by key\" it's the driver").step,
            Step::Waive { test, reason }
        );
        assert_eq!(parsed("waive scan: the driver"), parsed("waive scan the driver"));
    }

    #[test]
    fn a_mistyped_dry_run_runs_nothing() {
        for text in ["publish --dryrun", "finalize 3.4.1 dry run", "rc 3.4.1-rc2", "override gate"]
        {
            assert!(Command::parse(text).is_err(), "{text}");
        }
        assert_eq!(Command::parse("finalze").unwrap_err().instead.unwrap(), "/release finalize");
    }

    proptest! {
        #[test]
        fn a_dry_run_changes_nothing(verb in prop::sample::select(&VERBS[..]), rest in r#"[ 3.a"`é]{0,12}"#) {
            let command = Command::parse(&format!("{verb} {rest} --dry-run")).ok().flatten();
            prop_assert!(command.is_none_or(|command| !command.changes_anything()));
        }
    }
}
