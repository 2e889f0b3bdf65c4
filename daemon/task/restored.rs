//! A restored database lacks what happened after its backup. So that people's decisions outlive
//! it, the comment or issue that shows them also carries them, hidden and signed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use super::{Context, Result};
use crate::clock::Time;
use crate::config::read_secret;

const OPENING: &str = "<!-- stablehand:state ";
/// By which GitHub's clock may be ahead of ours.
const SKEW: Duration = Duration::from_secs(30);

impl Context<'_> {
    pub(crate) fn restored_at(&self) -> Result<Option<Time>> {
        Ok(self.store.restored_at()?)
    }

    /// Whether a daemon whose records are lost may have dealt with what GitHub dates at `time`.
    pub(crate) fn predates_restore(&self, time: Time) -> Result<bool> {
        Ok(self.restored_at()?.is_some_and(|restored| time <= restored + SKEW))
    }

    /// A line of Markdown that shows nothing. `place` says where it belongs.
    pub(crate) fn embed(&self, place: &str, state: &impl Serialize) -> Result<String> {
        let text = BASE64_STANDARD.encode(serde_json::to_vec(state)?);
        let signature = hex::encode(self.signature(place, &text)?.finalize().into_bytes());
        Ok(format!("{OPENING}{text} {signature} -->"))
    }

    /// What [`Self::embed`] put into `body`, unless somebody has changed it.
    pub(crate) fn extract<T: DeserializeOwned>(
        &self,
        place: &str,
        body: &str,
    ) -> Result<Option<T>> {
        let mut words = body.rsplit_once(OPENING).into_iter().flat_map(|(_, rest)| rest.split(' '));
        let (Some(text), Some(Ok(signature))) = (words.next(), words.next().map(hex::decode))
        else {
            return Ok(None);
        };
        let is_signed = self.signature(place, text)?.verify_slice(&signature).is_ok();
        let json = BASE64_STANDARD.decode(text).ok().filter(|_| is_signed);
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Whoever can write to the repository can edit the daemon's text.
    fn signature(&self, place: &str, text: &str) -> Result<Hmac<Sha256>> {
        let secret = read_secret(&self.daemon.config.github.private_key_file)?;
        let keyed = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes());
        let keyed = keyed.expect("a key of any length will do");
        Ok(keyed.chain_update(format!("state {} {place} {text}", self.repository.id)))
    }
}
