//! Tells a Slack-compatible webhook of cuts, candidates, releases and red branches.

use std::time::Duration;

use http::{Request, StatusCode, Uri, header};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Result, TaskError, WakeAt};
use crate::clock::Time;
use crate::config::read_secret;
use crate::http_client::HttpClient;
use crate::records::Subject;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Older news is dropped.
const NEWS_FOR: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
struct Announcement {
    text: String,
    at: Time,
    sent: bool,
}

fn mark(key: &str) -> String {
    format!("announcement {key}")
}

/// Stores an announcement, once for each key. `text` is plain.
pub fn announce(cx: &Context<'_>, key: &str, text: &str) -> Result<()> {
    if cx.is_shadow() || cx.daemon.config.announce.webhook_url_file.is_none() {
        return Ok(());
    }
    cx.store.atomically(|| {
        if cx.store.mark::<Announcement>(&mark(key))?.is_some() {
            return Ok(());
        }
        let announcement = Announcement { text: text.into(), at: cx.now(), sent: false };
        cx.store.set_mark(&mark(key), &announcement)?;
        cx.wake(&Subject::Announcement(key.into()))
    })
}

/// A webhook cannot be asked what it has received, so a lost reply has this said twice.
pub fn send_announcement(cx: &Context<'_>, key: &str) -> Result<WakeAt> {
    let is_due = |news: &Announcement| !news.sent && cx.now() < news.at + NEWS_FOR;
    let news = cx.store.mark(&mark(key))?.filter(is_due).filter(|_| !cx.is_shadow());
    let (Some(news), Some(file)) = (news, &cx.daemon.config.announce.webhook_url_file) else {
        return Ok(None);
    };
    let address = read_secret(file).map_err(|error| TaskError::Operator(format!("{error:#}")))?;
    let is_whole = |address: &Uri| matches!(address.scheme_str(), Some("http" | "https"));
    let Some(address) = address.expose_secret().parse().ok().filter(is_whole) else {
        return Err(TaskError::Operator(format!("{} does not hold a web address", file.display())));
    };
    let text = news.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let status = post(address, &text)?;
    if !status.is_success() {
        return Err(anyhow::anyhow!("the webhook in {} answered {status}", file.display()).into());
    }
    cx.store.set_mark(&mark(key), &Announcement { sent: true, ..news })?;
    Ok(None)
}

fn post(address: Uri, text: &str) -> anyhow::Result<StatusCode> {
    let secret = address.path().to_owned();
    let body = json!({ "text": text }).to_string();
    let request = Request::post(address).header(header::CONTENT_TYPE, "application/json");
    match HttpClient::new().send(request.body(body.as_bytes())?, TIMEOUT) {
        Ok(reply) => Ok(reply.status()),
        Err(error) => {
            let mut cause = format!("{error:#}");
            if secret != "/" {
                cause = cause.replace(&secret, "/…");
            }
            anyhow::bail!("cannot reach the announcement webhook: {cause}")
        }
    }
}
