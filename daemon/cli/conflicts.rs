//! `stablehand conflicts`.

use clap::Args;
use serde_json::json;

use super::Exit;
use super::status::Reading;

#[derive(Args)]
pub struct Conflicts {
    #[command(flatten)]
    reading: Reading,
    /// Leave out those that are resolved
    #[arg(long)]
    open: bool,
}

impl Conflicts {
    pub fn run(self) -> anyhow::Result<Exit> {
        let resolved = if self.open { 0 } else { u32::MAX };
        self.reading.print("board/conflicts.txt", |_, repositories| {
            let mut conflicts = Vec::new();
            for repository in repositories {
                conflicts.extend(repository.conflicts(resolved)?);
            }
            Ok(json!({ "conflicts": conflicts }))
        })
    }
}
