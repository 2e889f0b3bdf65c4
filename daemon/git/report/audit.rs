use std::fmt;

use git2::{Oid, Repository};
use serde::Serialize;

use super::text::{Names, count, printable};
use crate::git::{Audit, Backport, Evidence, Link, Result, oid};
use crate::text::short_id;

#[derive(Serialize)]
pub struct AuditReport {
    source: String,
    branch: String,
    backports: Vec<Row>,
    #[serde(with = "oid::list")]
    branch_only: Vec<Oid>,
    #[serde(skip)]
    names: Names,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    backport: Backport,
    #[serde(with = "oid::list")]
    sources: Vec<Oid>,
    /// One for each source.
    evidence: Vec<Evidence>,
    reverted: bool,
}

impl Row {
    fn new(backport: Backport) -> Self {
        let (sources, evidence) =
            backport.links.iter().map(|link| (link.source, link.evidence)).unzip();
        Self { reverted: backport.reverted_by.is_some(), backport, sources, evidence }
    }
}

impl AuditReport {
    pub fn new(repo: &Repository, source: &str, branch: &str, audit: Audit) -> Result<Self> {
        let Audit { backports, branch_only } = audit;
        let backports: Vec<Row> = backports.into_iter().map(Row::new).collect();
        let linked =
            backports.iter().flat_map(|row| row.sources.iter().chain([&row.backport.commit]));
        let names = Names::read(repo, linked.chain(&branch_only).copied())?;
        Ok(Self {
            source: source.to_owned(),
            branch: branch.to_owned(),
            backports,
            branch_only,
            names,
        })
    }

    fn link(&self, link: &Link) -> String {
        let verb = if link.evidence.is_proof() { "carries" } else { "probably carries" };
        let mut text = format!("    {verb} {} [{}]", self.names.of(link.source), link.evidence);
        let reverts =
            [(&self.branch, link.reverted_on_branch), (&self.source, link.reverted_on_source)];
        for (place, revert) in reverts {
            text.extend(
                revert.map(|by| format!("\n        reverted on {place} by {}", short_id(by))),
            );
        }
        text
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { source, branch, backports, branch_only, names } = self;
        let mut lines = Vec::new();
        for Row { backport, .. } in backports {
            lines.push(names.of(backport.commit).to_owned());
            lines.extend(backport.links.iter().map(|link| self.link(link)));
        }
        if !branch_only.is_empty() {
            lines.push(format!("\nOnly on {branch}:"));
            lines.extend(branch_only.iter().map(|&commit| names.of(commit).to_owned()));
        }
        let (carried, own) =
            (count(backports.len(), "backport"), count(branch_only.len(), "commit"));
        lines.push(format!("\n{branch} has {carried} from {source}, and {own} of its own."));
        formatter.write_str(printable(&lines).trim_start())
    }
}
