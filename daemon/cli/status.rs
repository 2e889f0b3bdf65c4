//! `stablehand status`, and what it shares with `stablehand conflicts`.

use std::path::PathBuf;

use chrono::Utc;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Exit, output};
use crate::board::{Board, Framed, RepositoryView, View};
use crate::config::Config;
use crate::templates::Templates;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    reading: Reading,
}

impl Status {
    pub fn run(self) -> anyhow::Result<Exit> {
        self.reading.print("board/status.txt", |view, repositories| {
            Ok(Framed { frame: view.frame()?, page: view.summary(repositories)? })
        })
    }
}

/// The options of a command that reads the daemon's store, whether or not the daemon is running.
#[derive(Args)]
pub struct Reading {
    /// The operator's configuration
    #[arg(long, value_name = "FILE", env = "STABLEHAND_CONFIG")]
    config: PathBuf,
    /// Show only this repository
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Reading {
    pub fn print<T: Serialize>(
        &self,
        template: &str,
        read: impl FnOnce(View<'_>, &[RepositoryView<'_>]) -> anyhow::Result<T>,
    ) -> anyhow::Result<Exit> {
        let config = Config::load(&self.config)?;
        let document = Board::of_daemon(&config)?.look(Utc::now(), |view| {
            let named = self.repository.as_deref().map(|name| Ok(vec![view.repository(name)?]));
            read(view, &named.unwrap_or_else(|| view.repositories())?)
        })?;
        if self.json {
            output::json(&document)?;
        } else {
            let templates = Templates::load(config.templates.as_deref())?;
            let mut values = json!(document);
            disarm(&mut values);
            output::line(aligned(&templates.render(template, &values)?).trim())?;
        }
        Ok(Exit::Done)
    }
}

/// Keeps people's text from driving the terminal, or starting a line or a column of its own.
fn disarm(value: &mut serde_json::Value) {
    use serde_json::Value;
    match value {
        Value::String(text) => *text = text.replace(char::is_control, " "),
        Value::Array(items) => items.iter_mut().for_each(disarm),
        Value::Object(fields) => fields.values_mut().for_each(disarm),
        _ => {}
    }
}

/// Makes a table of each run of lines that have equally many tabs.
fn aligned(text: &str) -> String {
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('\t').collect()).collect();
    let mut lines = Vec::new();
    for table in rows.chunk_by(|a, b| a.len() == b.len()) {
        let widest = |column: usize| table.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..table[0].len()).filter_map(widest).collect();
        for row in table {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
            lines.push(cells.collect::<String>().trim_end().to_owned());
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_table_has_its_own_widths() {
        let text = "é\tone\nlong\ttwo\nA heading of some length\nx\ty";
        assert_eq!(aligned(text), "é     one\nlong  two\nA heading of some length\nx  y");
    }
}
