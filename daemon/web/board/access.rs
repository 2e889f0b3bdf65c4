//! Who may read the board.

use std::net::IpAddr;

use anyhow::ensure;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::uri::Authority;
use http::{HeaderMap, Uri, header};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::config::{Board, read_secret};

#[derive(Debug)]
pub enum Access {
    /// Whoever reaches loopback under one of its names, or through the public address's proxy.
    Local { public_host: Option<String> },
    /// Digests are compared, so the time that takes tells nothing of the password.
    Password { digest: [u8; 32] },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    /// Another site can point its own name at loopback, and so read the board from a browser here.
    ForeignHost,
    NoPassword,
}

impl Access {
    /// Fails for settings that would show the board to a network without a password.
    pub fn new(settings: &Board) -> anyhow::Result<Self> {
        if let Some(file) = &settings.password_file {
            let digest = Sha256::digest(read_secret(file)?.expose_secret()).into();
            return Ok(Self::Password { digest });
        }
        ensure!(
            settings.listen.ip().to_canonical().is_loopback(),
            "`board.listen` is {}, which other machines can reach: set `board.password_file`, or listen on 127.0.0.1",
            settings.listen
        );
        let public = settings.public_url.as_deref().map(str::parse::<Uri>).transpose()?;
        Ok(Self::Local { public_host: public.and_then(|url| url.host().map(str::to_lowercase)) })
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Denial> {
        let text = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        match self {
            Self::Local { public_host } => {
                let authority = text(header::HOST).and_then(|host| host.parse::<Authority>().ok());
                let host = authority.ok_or(Denial::ForeignHost)?.host().to_lowercase();
                let is_ours = is_loopback(&host) || Some(&host) == public_host.as_ref();
                is_ours.then_some(()).ok_or(Denial::ForeignHost)
            }
            Self::Password { digest } => {
                let given = text(header::AUTHORIZATION).and_then(password);
                let is_right = given.is_some_and(|given| Sha256::digest(given)[..] == *digest);
                is_right.then_some(()).ok_or(Denial::NoPassword)
            }
        }
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// A browser sends it with any user's name, and a script may send it as a token.
fn password(authorization: &str) -> Option<String> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_lowercase().as_str() {
        "bearer" => Some(value.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    fn allows(access: &Access, name: header::HeaderName, value: &str) -> bool {
        let value = HeaderValue::from_bytes(value.as_bytes()).unwrap();
        access.check(&HeaderMap::from_iter([(name, value)])).is_ok()
    }

    #[test]
    fn without_a_password_only_loopbacks_names_and_the_public_one_are_answered() {
        let public_url = Some("https://Board.example.test/ci".into());
        let access = Access::new(&Board { public_url, ..Board::default() }).unwrap();
        for host in ["localhost:1", "LOCALHOST", "127.0.0.1:8471", "[::1]:80", "board.example.test"]
        {
            assert!(allows(&access, header::HOST, host), "{host}");
        }
        for host in ["other.example.test", "127.0.0.1.example.test", "localhost.example.test", ""] {
            assert!(!allows(&access, header::HOST, host), "{host}");
        }
        assert_eq!(access.check(&HeaderMap::new()), Err(Denial::ForeignHost));
    }

    #[test]
    fn an_address_that_others_can_reach_needs_a_password() {
        for listen in ["0.0.0.0:8471", "[::]:8471"] {
            let settings = Board { listen: listen.parse().unwrap(), ..Board::default() };
            assert!(Access::new(&settings).unwrap_err().to_string().contains("password_file"));
        }
    }

    #[test]
    fn the_password_is_taken_as_an_editor_saves_it_and_a_browser_or_a_script_sends_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}grün: tea\r\n").unwrap();
        let settings = Board { password_file: Some(file.path().into()), ..Board::default() };
        let access = Access::new(&settings).unwrap();
        let basic = |pair: &str| format!("Basic {}", BASE64_STANDARD.encode(pair));
        for right in [&basic("anyone:grün: tea"), &basic(":grün: tea"), "bearer grün: tea"] {
            assert!(allows(&access, header::AUTHORIZATION, right), "{right}");
        }
        for wrong in [&basic("anyone:grün"), &basic("anyone:"), "Bearer ", "Basic !", "grün: tea"]
        {
            assert!(!allows(&access, header::AUTHORIZATION, wrong), "{wrong}");
        }
        assert!(!allows(&access, header::HOST, "localhost"));
    }
}
