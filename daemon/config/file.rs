//! Reads TOML strictly, and says where it is wrong.

use std::path::Path;

use serde::de::DeserializeOwned;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl ConfigError {
    /// A fault of the file as a whole, such as two settings that contradict each other.
    pub fn new(file: &str, message: impl ToString) -> Self {
        Self { file: file.to_owned(), line: None, message: message.to_string() }
    }
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T, ConfigError> {
    let file = path.display().to_string();
    let bytes = std::fs::read(path).map_err(|error| ConfigError::new(&file, error))?;
    parse(&file, &bytes)
}

/// Parses `bytes`; `file` only names them in errors.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, ConfigError> {
    let at = |offset: Option<usize>, message: String| ConfigError {
        file: file.to_owned(),
        line: offset.map(|end| bytes[..end].split(|&byte| byte == b'\n').count()),
        message,
    };
    let text = std::str::from_utf8(bytes).map_err(|error| {
        at(Some(error.valid_up_to()), "this is not UTF-8 text; save the file as UTF-8".into())
    })?;
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map(|span| text.floor_char_boundary(span.start));
        let line = offset.map_or("", |offset| line_at(text, offset));
        at(offset, explain(error.message(), line))
    })
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default()
}

/// Adds the key, and names a character that looks right and is not. The line itself is never
/// quoted, since someone may have pasted a secret into it.
fn explain(message: &str, line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}');
    let is_key = |key: &&str| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let key = line.split_once('=').map(|(key, _)| key.trim()).filter(is_key);
    let key = key.filter(|key| !key.is_empty() && !message.contains("field `"));
    let hint = line.chars().find_map(|character| match character {
        '“' | '”' | '„' | '‘' | '’' => Some("curly quotes; type straight ones"),
        '\u{a0}' | '\u{202f}' | '\u{3000}' => Some("a special space; type a plain one"),
        '\u{200b}' | '\u{feff}' | '\u{1a}' => Some("an invisible character; type it again"),
        '\0' | '\r' => Some("a stray control character; save the file as UTF-8 with LF line ends"),
        _ => None,
    });
    let hint = hint.or(line.starts_with("```").then_some("a Markdown fence; remove it"));
    let key = key.map(|key| format!("`{key}`: ")).unwrap_or_default();
    let hint = hint.map(|hint| format!(" (the line has {hint})")).unwrap_or_default();
    format!("{key}{message}{hint}")
}
