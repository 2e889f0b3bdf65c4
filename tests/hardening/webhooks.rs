//! Deliveries that are not GitHub's, or not what they should be.

use serde_json::json;
use stablehand::github::webhook::BODY_LIMIT;

use super::{assert_served_once, post};
use crate::stories::harness::Story;

fn stored(story: &Story) -> i64 {
    let database = rusqlite::Connection::open(story.folder.path().join("data/stablehand.db"));
    database.unwrap().query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_wrong_or_missing_signature_is_refused_and_nothing_is_stored() {
    let story = Story::begin("");
    let delivery = story.github.webhooks().sign("ping", &json!({ "zen": "Half measures" }));
    let (headers, body) = (delivery.headers(), delivery.body.as_bytes());
    let altered = delivery.body.replace("Half", "Full");
    assert_eq!(post(&story, &headers, altered.len(), altered.as_bytes()), 401);
    for signature in ["", "sha256=", "sha256=zz", &delivery.signature()[..40], "sha1=00"] {
        let headers = [&headers[..4], &[("x-hub-signature-256", signature.into())]].concat();
        assert_eq!(post(&story, &headers, body.len(), body), 401, "{signature}");
    }
    assert_eq!(stored(&story), 0);
    assert_eq!(post(&story, &headers, body.len(), body), 202);
    assert_eq!(stored(&story), 1);
}

/// No body is ever sent here, so an answer shows that none was waited for.
#[test]
fn an_oversized_or_unsigned_delivery_is_refused_before_its_body_is_read() {
    let story = Story::begin("");
    let headers = story.github.webhooks().sign("ping", &json!({})).headers();
    assert_eq!(post(&story, &headers, BODY_LIMIT + 1, b""), 413);
    assert_eq!(post(&story, &headers[..4], BODY_LIMIT, b""), 401);
    assert_eq!(stored(&story), 0);
}

#[test]
fn signed_nonsense_is_taken_and_harms_nothing() {
    let story = Story::begin("");
    let repository = json!({ "id": story.repo.id() });
    for (event, payload) in [
        ("pull_request", json!([1, 2])),
        ("pull_request", json!({ "repository": repository, "pull_request": { "number": -1 } })),
        ("issues", json!({ "repository": repository, "issue": { "number": 999 } })),
        ("push", json!({ "repository": repository, "after": "--upload-pack=x" })),
        ("unheard_of", json!(null)),
    ] {
        let delivery = story.github.webhooks().sign(event, &payload);
        assert_eq!(story.github.webhooks().deliver(&delivery), 202, "{payload}");
    }
    let (source, _) = story.backported("Fix it", &[("fix.txt", "fixed\n")]);
    assert_served_once(&story, &[source]);
    assert_eq!(story.store().alerts().unwrap(), []);
}
