//! A list of picks: tab-separated, with a header that names the columns `onto` and `sources`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub struct Pick {
    pub onto: String,
    pub source: String,
}

/// Rows with several sources are left out.
pub fn read_picks(path: &Path) -> Result<Vec<Pick>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut rows =
        text.lines().filter(|line| !line.is_empty()).map(|line| line.split('\t').collect());
    let header: Vec<&str> = rows.next().unwrap_or_default();
    let column =
        |name| header.iter().position(|title| *title == name).context(format!("no column {name}"));
    let (onto, sources) = (column("onto")?, column("sources")?);
    let mut picks = Vec::new();
    for row in rows {
        let (Some(onto), Some(source)) = (row.get(onto), row.get(sources)) else {
            bail!("a row lacks a column: {row:?}");
        };
        picks.push(Pick { onto: onto.to_string(), source: source.to_string() });
    }
    picks.retain(|pick| !pick.source.contains(','));
    ensure!(!picks.is_empty(), "{} lists no pick of a single commit", path.display());
    Ok(picks)
}
