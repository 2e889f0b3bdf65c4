//! From changed paths to the projects that they reach.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::policy::{GatePolicy, unknown};
use super::{PolicyError, Scope, paths};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub project: String,
    pub depth: Depth,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// Only the rows marked `lite`.
    Lite,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    /// The whole matrix was asked for.
    Everything,
    /// The first of its `files` that changed.
    Changed { path: String, files: usize },
    /// Nobody knows what this file affects.
    Unowned { path: String },
    /// It depends on a changed project, directly or `through` one of its dependencies.
    Depends { on: String, through: Option<String> },
    /// It is a suite that no project uses, so nothing says which changes spare it.
    Always,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => write!(formatter, "the full matrix was asked for"),
            Self::Changed { path, files: 1 } => write!(formatter, "{path} changed"),
            Self::Changed { path, files } => {
                write!(formatter, "{path} and {} more changed", files - 1)
            }
            Self::Unowned { path } => write!(formatter, "{path} changed, and no project owns it"),
            Self::Depends { on, through: None } => write!(formatter, "depends on {on}"),
            Self::Depends { on, through: Some(through) } => {
                write!(formatter, "depends on {on} through {through}")
            }
            Self::Always => write!(formatter, "runs on every change"),
        }
    }
}

pub(super) struct Reach {
    /// By name.
    pub projects: Vec<Selection>,
    pub all_ignored: bool,
}

type Chosen<'a> = BTreeMap<&'a str, (Depth, Reason)>;

pub(super) fn projects(policy: &GatePolicy, scope: Scope<'_>) -> Result<Reach, PolicyError> {
    let ignored = paths::matcher("gate.ignore", &policy.ignore)?;
    let owners = Owners::new(policy)?;
    let mut names: BTreeSet<&str> = policy.testable()?.into_keys().collect();
    names.extend(policy.projects.keys().map(String::as_str));
    let everything = |reason: Reason| -> Chosen {
        names.iter().map(|&name| (name, (Depth::Full, reason.clone()))).collect()
    };
    let chosen = match scope {
        Scope::Full => everything(Reason::Everything),
        Scope::Changed(paths) => {
            let paths: Vec<_> = paths.iter().filter(|path| !ignored.is_match(path)).collect();
            if paths.is_empty() {
                return Ok(Reach { projects: Vec::new(), all_ignored: true });
            }
            let mut chosen = match paths.iter().find(|path| owners.of(path).next().is_none()) {
                Some(_) if policy.projects.is_empty() => Chosen::new(),
                Some(&path) => everything(Reason::Unowned { path: path.clone() }),
                None => with_dependants(policy, owners.changed(&paths)),
            };
            for &name in names.iter().filter(|&&name| !policy.projects.contains_key(name)) {
                chosen.insert(name, (Depth::Full, Reason::Always));
            }
            chosen
        }
    };
    let selection =
        |(name, (depth, reason)): (&str, _)| Selection { project: name.into(), depth, reason };
    Ok(Reach { projects: chosen.into_iter().map(selection).collect(), all_ignored: false })
}

/// A direct, full dependant of a changed project is full. Every other dependant, however far, is lite.
fn with_dependants<'a>(policy: &'a GatePolicy, mut chosen: Chosen<'a>) -> Chosen<'a> {
    let changed: Vec<&str> = chosen.keys().copied().collect();
    let mut queue: VecDeque<(&str, &str)> = changed.iter().map(|&name| (name, name)).collect();
    for (name, project) in &policy.projects {
        let cause = project.full_dependencies.iter().find(|on| changed.contains(&on.as_str()));
        if let Some(on) = cause.filter(|_| !chosen.contains_key(name.as_str())) {
            chosen.insert(name, (Depth::Full, Reason::Depends { on: on.clone(), through: None }));
            queue.push_back((name, on));
        }
    }
    while let Some((reached, origin)) = queue.pop_front() {
        for (name, project) in &policy.projects {
            let mut needs = project.full_dependencies.iter().chain(&project.lite_dependencies);
            if needs.any(|on| on == reached) && !chosen.contains_key(name.as_str()) {
                let through = (reached != origin).then(|| reached.to_owned());
                chosen.insert(name, (Depth::Lite, Reason::Depends { on: origin.into(), through }));
                queue.push_back((name, origin));
            }
        }
    }
    chosen
}

struct Claim<'a> {
    paths: GlobSet,
    except: GlobSet,
    yields_to: &'a [String],
}

impl Claim<'_> {
    fn matches(&self, path: &str) -> bool {
        self.paths.is_match(path) && !self.except.is_match(path)
    }
}

struct Owners<'a>(BTreeMap<&'a str, Claim<'a>>);

impl<'a> Owners<'a> {
    fn new(policy: &'a GatePolicy) -> Result<Self, PolicyError> {
        let mut claims = BTreeMap::new();
        for (name, project) in &policy.projects {
            let key = format!("gate.projects.{name}");
            let mut others = (project.exclude_projects.iter())
                .chain(&project.full_dependencies)
                .chain(&project.lite_dependencies);
            if let Some(other) = others.find(|&other| !policy.projects.contains_key(other)) {
                return Err(unknown(key, "project", other, policy.projects.keys()));
            }
            let paths = paths::matcher(&key, &project.paths)?;
            let except = paths::matcher(&key, &project.exclude_paths)?;
            let yields_to = &project.exclude_projects;
            claims.insert(name.as_str(), Claim { paths, except, yields_to });
        }
        Ok(Self(claims))
    }

    fn of(&self, path: &str) -> impl Iterator<Item = &'a str> {
        let yields = |claim: &Claim| {
            claim.yields_to.iter().any(|other| self.0[other.as_str()].matches(path))
        };
        let owns = move |claim: &Claim| claim.matches(path) && !yields(claim);
        self.0.iter().filter(move |(_, claim)| owns(claim)).map(|(&name, _)| name)
    }

    fn changed(&self, paths: &[&String]) -> Chosen<'a> {
        let mut owned = BTreeMap::new();
        for &path in paths {
            for owner in self.of(path) {
                owned.entry(owner).or_insert((path, 0)).1 += 1;
            }
        }
        let full =
            |path: &String, files| (Depth::Full, Reason::Changed { path: path.clone(), files });
        owned.into_iter().map(|(name, (path, files))| (name, full(path, files))).collect()
    }
}
