//! Tags are earned and stay; each part of a release exists once; every step is answered.

use stablehand::store::Store;

use super::once::distinct;
use super::{Oracle, Verdict, require};
use crate::simulation::deeds::Deeds;

impl Oracle {
    pub(super) fn tags_are_proven_and_stay(&mut self, deeds: &Deeds) -> Verdict {
        for (tag, commit) in &self.tags {
            let stays = self.repo.has(tag) && self.repo.tip(tag) == *commit;
            require!(stays, "tag", "{tag} has moved or gone");
        }
        for tag in self.repo.tags() {
            let commit = self.repo.tip(&tag);
            if self.tags.insert(tag.clone(), commit.clone()).is_none() {
                self.trace.note("tag", &tag);
                let objection = self.flaw_of_commit(deeds, &commit);
                require!(objection.is_none(), "tag", "{tag} was pushed: {objection:?}");
            }
        }
        Ok(())
    }

    pub(super) fn releases_are_whole(&self, deeds: &Deeds, store: &Store) -> Verdict {
        let candidates = self.tags.iter().filter(|(tag, _)| tag.contains("-rc"));
        distinct("a candidate", candidates.map(|(_, commit)| commit))?;
        distinct("a checklist", self.repo.issues().into_iter().map(|issue| issue.title))?;
        let mut bumps = self.repo.pulls();
        bumps.retain(|pull| pull.head.starts_with("bump-") && !deeds.closed.contains(&pull.number));
        distinct("a bump", bumps.into_iter().map(|pull| pull.head))?;
        let releases = self.repo.releases();
        distinct("a release", releases.iter().map(|release| &release.tag))?;
        for release in &releases {
            self.trace.note(if release.draft { "draft" } else { "release" }, &release.tag);
            let files = release.assets.iter().filter(|file| !file.content.is_empty()).count();
            // Two archives, the record of the tests, and the checksums.
            require!(files == 4, "lost", "{} has {files} files", release.tag);
        }
        let finals = self.tags.keys().filter(|tag| !tag.contains("-rc"));
        require!(finals.eq(releases.iter().map(|it| &it.tag)), "lost", "a tag lacks its release");

        let mut steps = deeds.comments.values().flat_map(|text| text.lines()).collect::<Vec<_>>();
        steps.retain(|line| line.starts_with("/release"));
        let planning = self.repo.issues().first().map(|issue| issue.number);
        let (steps, replies) =
            (steps.len(), planning.map_or(0, |it| self.repo.bot_comments(it).len()));
        require!(steps == replies, "lost", "{steps} release steps have {replies} replies");
        let open = self.scoped(store).open_release_orders().unwrap();
        require!(open.is_empty(), "lost", "a release step never ends: {open:?}");
        Ok(())
    }
}
