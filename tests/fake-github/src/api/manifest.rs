//! Creating the App from a manifest. The person's click on "Create" is taken for granted.

use chrono::TimeDelta;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::Handler::Public;
use super::{Answer, Call, Route, created};
use crate::key::KEY;
use crate::model::World;
use crate::model::app::{self, Level, Manifest};
use crate::refusal::Refusal;
use crate::server::http::{Reply, form_value};
use crate::view::extend;
use crate::webhooks::SECRET;

pub const ROUTES: &[Route] = &[
    ("POST /settings/apps/new", Public(register)),
    ("POST /organizations/{org}/settings/apps/new", Public(register)),
    ("POST /app-manifests/{code}/conversions", Public(convert)),
];

fn register(World { site, .. }: &mut World, call: &Call) -> Answer {
    let form = String::from_utf8_lossy(&call.request.body);
    let manifest: Manifest = serde_json::from_str(
        &form_value(&form, "manifest").unwrap_or_default(),
    )
    .map_err(|error| Refusal::new(422, format!("Invalid GitHub App configuration: {error}")))?;
    let code = format!("{:040x}", site.next_id());
    let joiner = if manifest.redirect_url.contains('?') { '&' } else { '?' };
    let mut location = format!("{}{joiner}code={code}", manifest.redirect_url);
    if let Some(state) = call.query("state").or_else(|| form_value(&form, "state")) {
        location += &format!("&state={}", utf8_percent_encode(&state, NON_ALPHANUMERIC));
    }
    site.app.manifests.insert(code, (manifest, site.clock.now() + TimeDelta::hours(1)));
    Ok(Reply::empty(302).with_header("location", location))
}

/// From here on the App has the manifest's permissions and events, so a story can prove them enough.
fn convert(World { site, .. }: &mut World, call: &Call) -> Answer {
    let pending = site.app.manifests.remove(call.text("code"));
    let pending = pending.filter(|(_, expires_at)| site.clock.now() < *expires_at);
    let (manifest, _) = pending.ok_or_else(Refusal::not_found)?;
    (site.app.permissions, site.app.events) =
        (manifest.default_permissions, manifest.default_events);
    site.app.permissions.entry("metadata".into()).or_insert(Level::Read);
    let secrets = json!({
        "pem": KEY.private_pem, "webhook_secret": SECRET, "client_secret": "unused",
        "external_url": manifest.url,
    });
    created(extend(site.integration(app::ID), secrets))
}
