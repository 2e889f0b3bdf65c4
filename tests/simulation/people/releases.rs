//! A release owner takes 3.4.0 out, impatiently.

use super::People;
use crate::simulation::project::TARGETS;

const FINALIZE: &str = "/release override 3.4.0 backports they can wait\n\
                        /release override 3.4.0 repairs they can wait\n/release finalize 3.4.0";
const STEPS: [&str; 5] = [
    "/release start 3.4.0",
    "/release rc 3.4.0",
    FINALIZE,
    "/release publish 3.4.0",
    "/release cut 3.5",
];

impl People {
    /// Mostly the step that is due, whether or not it was asked for already.
    pub fn work_on_release(&mut self) {
        let (tags, tip) = (self.repo.tags(), self.repo.tip(TARGETS[0]));
        let due = if tags.iter().any(|tag| tag == "v3.4.0") {
            3
        } else {
            1 + usize::from(tags.iter().any(|tag| self.repo.tip(tag) == tip))
        };
        let step = if self.one_in(4) { self.random.choice(STEPS).unwrap() } else { STEPS[due] };
        let first = self.repo.issues().first().map(|issue| issue.number);
        let issue = first.unwrap_or_else(|| self.owner.open_issue("Planning", ""));
        let said = self.comment(&self.owner.clone(), issue, step.into());
        self.trace.note("release step", said.replace('\n', "; "));
        if let Some(checklist) = self.repo.issues().get(1).cloned()
            && self.one_in(5)
        {
            let text = self.name("Tell the packagers ");
            self.owner.edit_body(checklist.number, &format!("{text}\n{}", checklist.body));
            self.trace.note("edit a checklist", &text);
            self.deeds.checklist_notes.push((checklist.number, text));
        }
    }
}
