//! Whether a release owner has approved a backport.

use std::collections::BTreeMap;

use crate::records::Backport;
use crate::task::{Context, Result};

const RETARGETS: [&str; 2] = ["base_ref_changed", "automatic_base_change_succeeded"];

/// Whether a release owner approved this head for this target, and none asks for changes.
pub fn is_approved(cx: &Context<'_>, backport: &Backport) -> Result<bool> {
    let reviews = cx.github.reviews(backport.pull)?.into_iter();
    let verdicts = reviews.filter(|review| !matches!(&*review.state, "COMMENTED" | "PENDING"));
    let latest: BTreeMap<_, _> =
        verdicts.filter_map(|review| Some((review.user.clone()?.login, review))).collect();
    let mut approved_at = None;
    for (login, review) in latest {
        let approves = review.state == "APPROVED" && review.commit_id == Some(backport.head);
        let objects = review.state == "CHANGES_REQUESTED";
        if (approves || objects) && cx.is_release_owner(&login)? {
            if objects {
                return Ok(false);
            }
            approved_at = approved_at.max(review.submitted_at);
        }
    }
    let Some(approved_at) = approved_at else { return Ok(false) };
    if approved_at > backport.noted_at {
        return Ok(true);
    }
    // An author can change the base, and the approval was for the old one.
    let mut events = cx.github.events(backport.pull)?.into_iter();
    Ok(!events.any(|event| RETARGETS.contains(&&*event.event) && event.created_at >= approved_at))
}
