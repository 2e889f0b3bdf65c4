//! The App's RSA key, made once per process because making one is slow.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::DecodingKey;

pub struct AppKey {
    pub private_pem: String,
    pub public: DecodingKey,
}

/// GitHub hands out PKCS #1, which PKCS #8 wraps in this many bytes for a key of this size.
const PKCS8_HEADER: usize = 26;

pub static KEY: LazyLock<AppKey> = LazyLock::new(|| {
    let pair = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key");
    let pkcs8 = pair.as_der().expect("a key that can be encoded");
    let lines: String = pkcs8.as_ref()[PKCS8_HEADER..]
        .chunks(48)
        .map(|line| BASE64_STANDARD.encode(line) + "\n")
        .collect();
    let label = "RSA PRIVATE KEY";
    AppKey {
        private_pem: format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n"),
        public: DecodingKey::from_rsa_der(pair.public_key().as_ref()),
    }
});
