//! Patterns for paths and branches.

use globset::{Glob, GlobBuilder, GlobSet};

use super::PolicyError;

/// Patterns start at the repository's root, `*` stays within a folder, `**` crosses folders, and a
/// folder stands for all that is in it.
pub(super) fn matcher(key: &str, patterns: &[String]) -> Result<GlobSet, PolicyError> {
    let mut globs = Vec::new();
    for pattern in patterns {
        if pattern.starts_with('!') {
            return Err(PolicyError::new(key, format!("`{pattern}`: patterns cannot be negated")));
        }
        let parts = pattern.split('/').filter(|part| !["", "."].contains(part));
        let whole = parts.map(spell_out).collect::<Vec<_>>().join("/");
        globs.extend([glob(key, &whole)?, glob(key, &format!("{whole}/**"))?]);
    }
    GlobSet::new(globs).map_err(|error| PolicyError::new(key, error))
}

/// GitHub's workflows write `**.md` for `**/*.md`.
fn spell_out(part: &str) -> String {
    match part.strip_prefix("**") {
        Some(rest) if !rest.is_empty() => format!("**/*{rest}"),
        _ => part.to_owned(),
    }
}

fn glob(key: &str, pattern: &str) -> Result<Glob, PolicyError> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map_err(|error| PolicyError::new(key, error))
}
