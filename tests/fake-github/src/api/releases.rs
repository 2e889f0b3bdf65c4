//! Releases and their files.

use super::Handler::Repo;
use super::{Answer, Call, Route, created, no_content, ok};
use crate::act::Act;
use crate::git::WORKFLOWS;
use crate::model::release::Asset;
use crate::refusal::{Outcome, Refusal};

const READ: &str = "contents=read";
const WRITE: &str = "contents=write";

/// The one route that is served at `upload_url` and not at the API's address.
pub const UPLOAD: &str = "POST /releases/{id}/assets";

pub const ROUTES: &[Route] = &[
    ("GET /releases", Repo(READ, list)),
    ("POST /releases", Repo(WRITE, create)),
    ("GET /releases/tags/{*tag}", Repo(READ, by_tag)),
    ("GET /releases/{id}", Repo(READ, get)),
    ("PATCH /releases/{id}", Repo(WRITE, update)),
    ("GET /releases/{id}/assets", Repo(READ, assets)),
    (UPLOAD, Repo(WRITE, upload)),
    ("DELETE /releases/assets/{id}", Repo(WRITE, delete_asset)),
];

/// Only those who can push see drafts.
fn list(act: &mut Act, call: &Call) -> Answer {
    let sees_drafts = call.caller.require(act.site, act.repo.role(act.actor), WRITE).is_ok();
    let releases = act.repo.releases.iter().rev().filter(|release| sees_drafts || !release.draft);
    call.page(releases, |release| act.view().release(release)).answer()
}

/// A target whose workflows differ from the default branch's needs the `workflows` permission,
/// and GitHub says only "Not Found".
fn check_target(act: &Act, call: &Call) -> Outcome {
    let git = &act.repo.git;
    let target = call.body["target_commitish"].as_str().and_then(|target| git.resolve(target));
    let Some(target) = target else { return Ok(()) };
    let changed = git.changed(git.branch(&act.repo.default_branch).as_deref(), &target)?;
    if !changed.iter().any(|path| path.starts_with(WORKFLOWS) && git.file(&target, path).is_some())
    {
        return Ok(());
    }
    let allowed = call.caller.require(act.site, act.repo.role(act.actor), "workflows=write");
    allowed.map_err(|_| Refusal::not_found())
}

fn create(act: &mut Act, call: &Call) -> Answer {
    check_target(act, call)?;
    let id = act.create_release(call.body()?)?;
    created(act.view().release(act.repo.release(id)?))
}

/// Never finds a draft.
fn by_tag(act: &mut Act, call: &Call) -> Answer {
    let found = act.repo.releases.iter().find(|r| !r.draft && r.tag == call.text("tag"));
    ok(act.view().release(found.ok_or_else(Refusal::not_found)?))
}

fn get(act: &mut Act, call: &Call) -> Answer {
    ok(act.view().release(act.repo.release(call.number("id")?)?))
}

fn update(act: &mut Act, call: &Call) -> Answer {
    check_target(act, call)?;
    act.update_release(call.number("id")?, call.body()?)?;
    get(act, call)
}

fn assets(act: &mut Act, call: &Call) -> Answer {
    let release = act.repo.release(call.number("id")?)?;
    call.page(&release.assets, |asset| act.view().asset(release, asset)).answer()
}

fn upload(act: &mut Act, call: &Call) -> Answer {
    let header = |name, complaint| call.request.header(name).ok_or(Refusal::new(400, complaint));
    header("content-length", "Bad Content-Length")?;
    let name = call.query("name").ok_or(Refusal::field("ReleaseAsset", "name", "missing_field"))?;
    let kept = |c: char| c.is_ascii_alphanumeric() || "-_.+@".contains(c);
    let asset = Asset {
        id: act.site.next_id(),
        // GitHub renames a file that has other characters.
        name: name.replace(|c| !kept(c), "."),
        label: call.query("label"),
        content_type: header("content-type", "Invalid request: no Content-Type")?.to_owned(),
        content: call.request.body.to_vec(),
        uploader: act.actor.to_owned(),
        created_at: act.now(),
    };
    let id = call.number("id")?;
    let shown = act.view().asset(act.repo.release(id)?, &asset);
    act.add_asset(id, asset)?;
    created(shown)
}

fn delete_asset(act: &mut Act, call: &Call) -> Answer {
    act.delete_asset(call.number("id")?)?;
    no_content()
}
