use std::time::Duration;

use fake_github::Disturbance;
use hmac::{Hmac, Mac};
use serde_json::Value;

use super::{Client, Scene};
use crate::contract::receiver::{Received, Receiver};

#[test]
fn a_delivery_is_signed_and_logged() {
    let scene = Scene::new();
    scene.announced();
    let (github, webhooks) = (&scene.github, scene.github.webhooks());
    let receiver = Receiver::start();
    webhooks.send_to(&receiver.url);
    github.ping();
    webhooks.release();

    let Received { headers, body } = receiver.next();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(github.webhook_secret().as_bytes()).unwrap();
    let signature = hex::encode(mac.chain_update(body).finalize().into_bytes());
    assert_eq!(headers["x-hub-signature-256"], format!("sha256={signature}"));
    assert_eq!(headers["x-github-event"], "ping");
    webhooks.settle();
    let app = Client::app(github);
    assert_eq!(app.all("/app/hook/deliveries", "status_code"), [204]);
    assert_eq!(app.get("/app/hook/config").ok()["url"], receiver.url);
}

#[test]
fn a_lost_delivery_can_be_asked_for_again_for_three_days() {
    let scene = Scene::new();
    scene.announced();
    let (github, app) = (&scene.github, Client::app(&scene.github));
    github.webhooks().disturb(Disturbance::LOSE_ALL);
    scene.alice.comment(scene.alice.open_issue("Bug", ""), "Hello");
    github.heal();
    assert!(scene.announced().is_empty());

    assert_eq!(app.all("/app/hook/deliveries?per_page=1", "event"), ["issue_comment", "issues"]);
    assert!(app.all("/app/hook/deliveries?status=failure", "id").is_empty());
    let lost = app.get("/app/hook/deliveries").ok()[0].take();
    let attempts = format!("/app/hook/deliveries/{}/attempts", lost["id"]);
    app.post(&attempts, Value::Null).ok();
    assert_eq!(github.webhooks().take()[0].guid, lost["guid"]);
    github.clock().advance(Duration::from_secs(3 * 24 * 3600 + 1));
    app.post(&attempts, Value::Null).refused(404, "Not Found");
}

#[test]
fn deliveries_can_be_repeated_and_reordered() {
    let scene = Scene::new();
    scene.announced();
    let webhooks = scene.github.webhooks();
    webhooks.disturb(Disturbance { repeat: 1.0, reorder: 1.0, lose: 0.0 });
    (0..5).for_each(|_| scene.github.ping());
    let mut guids: Vec<_> = webhooks.take().into_iter().map(|delivery| delivery.guid).collect();
    assert!(guids.len() == 10 && !guids.is_sorted());
    guids.sort();
    guids.dedup();
    assert_eq!(guids.len(), 5);
}

#[test]
#[should_panic = "loopback only"]
fn deliveries_never_leave_the_machine() {
    Scene::new().github.webhooks().send_to("https://example.test/hook");
}
