//! `tick`, `untick` and `override`: a release owner's word on an item.

use super::{Attempt, Progress, done};
use crate::config::ComputedItem;
use crate::records::{Finding, Item, ItemState, SignOff};
use crate::release::evidence;
use crate::release::request::refuse;
use crate::task::Result;
use crate::text::markdown::{code, inline};
use crate::text::words::nearest;

impl Attempt<'_> {
    pub(super) fn tick(&mut self, key: &str) -> Result<Progress> {
        let item = self.item(key)?;
        if !item.manual {
            return refuse(format!(
                "`{0}` is computed, so it cannot be ticked. `/release override {0} <reason>` sets it aside.",
                item.key
            ));
        }
        self.sign(&item, Some(self.signature(&item, None)), "ticked")
    }

    /// Takes back a tick or an override.
    pub(super) fn untick(&mut self, key: &str) -> Result<Progress> {
        let item = self.item(key)?;
        self.sign(&item, None, "without a tick or an override")
    }

    pub(super) fn overrule(&mut self, key: &str, reason: &str) -> Result<Progress> {
        let item = self.item(key)?;
        if item.key == ComputedItem::Candidate.key() {
            return refuse("Only the newest candidate can be released, and only from the tip.");
        }
        if item.state == ItemState::Clear {
            return refuse(format!("`{}` is clear, so there is nothing to override.", item.key));
        }
        let signature = self.signature(&item, Some(reason));
        let blocking: Vec<_> = item.findings.iter().filter(|it| it.blocks).cloned().collect();
        let (by, reason, despite) =
            (code(&self.order.by), inline(reason), Finding::prose(&blocking));
        self.sign(&item, Some(signature), &format!("overridden by {by}: {reason}\n\n{despite}"))
    }

    /// As it stands now, so that an override covers no more than what is there.
    fn item(&mut self, key: &str) -> Result<Item> {
        self.expect_open()?;
        evidence::compute(self.cx, &mut self.release, &self.tags)?;
        let checklist = &self.release.checklist;
        let Some(item) = checklist.item(key) else {
            let keys = checklist.items.iter().map(|item| item.key.as_str());
            let all =
                || format!("It has {}.", keys.clone().map(code).collect::<Vec<_>>().join(", "));
            let hint =
                nearest(key, keys.clone()).map_or_else(all, |it| format!("Did you mean `{it}`?"));
            return refuse(format!("The checklist has no item {}. {hint}", code(key)));
        };
        if self.release.sealed(&self.tags).is_some() && item.key != ComputedItem::Blockers.key() {
            return refuse("The release is tagged, and its record stays as it is.");
        }
        Ok(item.clone())
    }

    fn signature(&self, item: &Item, reason: Option<&str>) -> SignOff {
        let (by, reason) = (self.order.by.clone(), reason.map(str::to_owned));
        SignOff { by, at: self.order.at, reason, covers: item.blocking_subjects() }
    }

    fn sign(&mut self, item: &Item, signature: Option<SignOff>, state: &str) -> Result<Progress> {
        if self.dry_run {
            return done(format!("`{}` would be {state}", item.key).trim_end());
        }
        self.release.signatures.remove(&item.key);
        self.release.signatures.extend(signature.map(|signature| (item.key.clone(), signature)));
        self.save()?;
        done(format!("`{}` is {state}", item.key).trim_end())
    }
}
