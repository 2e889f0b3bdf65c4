//! Keeps text from people and logs as text, wherever it is put.

pub mod markdown;
pub(crate) mod template;
pub(crate) mod words;

use std::borrow::Cow;
use std::fmt::Display;

use sha2::{Digest, Sha256};

const ELLIPSIS: &str = "…";

/// Cuts `text` to at most `limit` bytes, on a character boundary, marking the cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub(ELLIPSIS.len()) else {
        return "".into();
    };
    format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)]).into()
}

/// Quotes `text` as one word for a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@%+,".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// The abbreviation by which people know a commit.
pub fn short_id(id: impl Display) -> String {
    id.to_string().chars().take(10).collect()
}

/// A short name for `text` that is safe anywhere.
pub fn digest(text: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(text)[..10])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn clipped_text_fits_and_keeps_its_start(text in ".{0,40}", limit in 0..60usize) {
            let clipped = clip(&text, limit);
            prop_assert!(clipped.len() <= limit);
            prop_assert!(text.starts_with(clipped.trim_end_matches(ELLIPSIS)));
        }

        #[test]
        fn a_shell_word_reads_back_as_itself(text in "[^\0]{0,20}") {
            prop_assert_eq!(shlex::split(&shell_word(&text)), Some(vec![text]));
        }
    }
}
