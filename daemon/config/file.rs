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
    toml::from_str(text)
        .map_err(|error| at(error.span().map(|span| span.start), error.message().to_owned()))
}
