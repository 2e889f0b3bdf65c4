use serde_json::json;

use super::Scene;

#[test]
fn drafts_can_be_duplicated_and_only_publishing_makes_the_tag() {
    let Scene { repo, bot, .. } = &Scene::new();
    let draft = json!({"tag_name": "v1.0.0", "target_commitish": "rel", "draft": true});
    let [first, second] =
        [(); 2].map(|()| format!("/releases/{}", bot.post("/releases", draft.clone()).ok()["id"]));
    assert_eq!(bot.all("/releases", "draft"), [true, true]);
    bot.get("/releases/tags/v1.0.0").refused(404, "Not Found");
    assert!(repo.tags().is_empty());

    bot.patch(&first, json!({"draft": false})).ok();
    assert_eq!(repo.tip("v1.0.0"), repo.tip("rel"));
    assert_eq!(bot.get("/releases/tags/v1.0.0").ok(), bot.get(&first).ok());
    bot.patch(&second, json!({"draft": false})).refused(422, "already_exists");
}

#[test]
fn files_go_to_the_upload_address_once() {
    let Scene { repo, alice, bot, .. } = &Scene::new();
    alice.tag("v1.0.0", "rel");
    let release = bot.post("/releases", json!({"tag_name": "v1.0.0", "draft": true})).ok();
    let address = release["upload_url"].as_str().unwrap().strip_suffix("{?name,label}").unwrap();
    let upload = |address: &str| {
        let address = format!("{address}?name=source%201.zip");
        bot.send("POST", &address, ("content-type", "application/zip"), b"PK")
    };
    let asset = upload(address).ok();
    upload(address).refused(422, "already_exists");
    alice.publish_release("v1.0.0");
    assert_eq!(repo.releases()[0].assets[0].content, b"PK");

    let assets = format!("/releases/{}/assets", release["id"]);
    assert_eq!(bot.all(&assets, "name"), ["source.1.zip"]);
    repo.break_upload("source.1.zip");
    assert_eq!(bot.all(&assets, "state"), ["starter"]);
    bot.delete(&format!("/releases/assets/{}", asset["id"])).ok();
    upload(address).ok();
}

#[test]
fn a_target_with_other_workflows_needs_the_permission() {
    let Scene { alice, bot, .. } = &Scene::new();
    alice.commit("rel", "Pin CI", &[(".github/workflows/ci.yml", "on: push")]);
    alice.tag("v1.0.0", "rel");
    let targeted = json!({"tag_name": "v1.0.0", "target_commitish": "rel"});
    bot.post("/releases", targeted).refused(404, "Not Found");
    bot.post("/releases", json!({"tag_name": "v1.0.0"})).ok();
}
