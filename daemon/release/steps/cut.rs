//! `cut`: a line's branch, its label, its first checklist, and the default branch's next version.

use super::{Attempt, Progress, done};
use crate::git::mirror::Push;
use crate::records::{Finding, Subject};
use crate::release::VersionFiles;
use crate::release::request::refuse;
use crate::task::{Result, announce};
use crate::text::markdown::code;
use crate::text::short_id;
use crate::version::Version;

impl Attempt<'_> {
    pub(super) fn cut(&mut self, next: Option<Version>) -> Result<Progress> {
        let (cx, version) = (self.cx, self.release.version);
        let (branch, source) = (self.release.branch.clone(), &cx.repository.default_branch);
        let next = next.unwrap_or(version.next_minor());
        if version != version.line() || self.tags.release(version).is_some() {
            return refuse("Only a line that has had no release can be cut.");
        }
        if next < version.next_minor() {
            return refuse(format!("{} must move on to a later line than {next}.", code(source)));
        }
        self.expect_maintained()?;
        let Some(from) = cx.tip(source) else { return refuse("The repository is empty.") };
        let files = VersionFiles::read(cx.git(), &cx.policy()?.release, source, from.0)?;
        let disagreements = files.disagreements(version)?;
        let label = cx.policy()?.backport.label.label(&branch);
        let commit = cx.tip(&branch).unwrap_or(from);
        let id = commit.to_string();
        let mut said = vec![match (cx.tip(&branch), self.dry_run) {
            (None, _) if !disagreements.is_empty() => {
                let (source, found) = (code(source), Finding::prose(&disagreements));
                return refuse(format!("{source} is not at {version}. {found}"));
            }
            (None, true) => format!("Would cut {} at {}.", code(&branch), short_id(&id)),
            (None, false) => {
                self.push(&Push::branch(&branch, None, Some(from.0)))?;
                format!("{} is cut at {}.", code(&branch), short_id(&id))
            }
            (Some(_), _) => format!("{} is cut, and stands at {}.", code(&branch), short_id(&id)),
        }];
        if !self.dry_run {
            cx.wake(&Subject::Branch(branch.clone()))?;
            cx.github.ensure_label(&label, &format!("Backport to {branch}"))?;
            let name = &cx.repository.name;
            announce(
                cx,
                &format!("cut {branch}"),
                &format!("{name}: {branch} is cut for {version}"),
            )?;
            said.push(self.open_checklist()?);
        }
        said.push(format!("The label {} asks for a backport to it.", code(&label)));
        // If the files no longer state this version, the default branch has moved on already.
        if disagreements.is_empty() && !files.is_empty() {
            said.push(self.open_bump(source, next)?.1);
        }
        done(said.join(" "))
    }
}
