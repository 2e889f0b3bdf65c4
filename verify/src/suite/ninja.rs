//! Which files in a warm Ninja folder do not belong to the tree that was just built.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// The last time that Ninja built a file.
#[derive(Clone, Copy)]
pub struct Logged<'a> {
    /// A hash of the command.
    command: &'a str,
    /// Since the epoch. A file that is newer was written by a command that Ninja never saw end.
    pub written_by: Duration,
}

/// Reads `.ninja_log`.
pub fn logged_outputs(log: &str) -> HashMap<&str, Logged<'_>> {
    log.lines().filter_map(log_entry).collect()
}

fn log_entry(line: &str) -> Option<(&str, Logged<'_>)> {
    let mut fields = line.splitn(4, '\t');
    let mut number = || fields.next()?.parse::<u64>().ok();
    // The stamp is the file's time or the command's start, depending on Ninja's version.
    let (start, end, stamp) = (number()?, number()?, number()?);
    let took = Duration::from_millis(end.saturating_sub(start).saturating_add(1));
    let (file, command) = fields.next()?.rsplit_once('\t')?;
    Some((file, Logged { command, written_by: Duration::from_nanos(stamp) + took }))
}

/// Everything that the wanted targets need, from `ninja -t graph`.
pub struct Graph<'a> {
    /// Files by node id. A command with several inputs or outputs is a node too, without a name.
    files: HashMap<&'a str, &'a str>,
    users: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Graph<'a> {
    pub fn parse(dot: &'a str) -> Self {
        let mut graph = Self { files: HashMap::new(), users: HashMap::new() };
        for line in dot.lines() {
            let Some((node, rest)) = quoted(line) else { continue };
            if let Some((user, _)) = rest.strip_prefix(" -> ").and_then(quoted) {
                graph.users.entry(node).or_default().push(user);
            } else if let Some(file) = rest.strip_prefix(" [label=\"") {
                graph.files.extend(file.strip_suffix("\"]").map(|file| (node, file)));
            }
        }
        graph
    }

    /// What could not be brought up to date, because it or something before it failed.
    pub fn spoiled_by(&self, failed: &[&str]) -> HashSet<&'a str> {
        let failed: HashSet<_> = failed.iter().copied().collect();
        let failed = self.files.iter().filter(|(_, file)| failed.contains(**file));
        let mut reached: Vec<_> = failed.map(|(&node, _)| node).collect();
        let mut spoiled = HashSet::new();
        while let Some(node) = reached.pop() {
            if spoiled.insert(node) {
                reached.extend(self.users.get(node).into_iter().flatten());
            }
        }
        spoiled.iter().filter_map(|node| self.files.get(node)).copied().collect()
    }

    /// The logged outputs that a cold build would not have left. This goes by command, because the
    /// graph does not name by-products.
    pub fn stale(
        &self,
        logged: &HashMap<&'a str, Logged>,
        spoiled: &HashSet<&str>,
    ) -> Vec<&'a str> {
        let current = self.files.values().filter(|file| !spoiled.contains(**file));
        let commands: HashSet<_> =
            current.filter_map(|file| Some(logged.get(file)?.command)).collect();
        let stale = logged.iter().filter(|(_, entry)| !commands.contains(entry.command));
        stale.map(|(&file, _)| file).collect()
    }

    /// The outputs of the commands that the build's log reports as failed.
    pub fn failed(&self, log: &str) -> Vec<&'a str> {
        let known: HashSet<_> = self.files.values().copied().collect();
        let mut failed = Vec::new();
        for outputs in log.lines().filter_map(|line| line.strip_prefix("FAILED: ")) {
            // Names are set apart by spaces and may hold spaces, so try every short run of words.
            let words: Vec<_> = outputs.split(' ').collect();
            let runs = (1..=16).flat_map(|length| words.windows(length));
            failed.extend(runs.filter_map(|run| known.get(run.join(" ").as_str())));
        }
        failed.sort_unstable();
        failed.dedup();
        failed
    }
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix('"')?.split_once('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_a_failure_and_what_is_no_longer_needed_is_stale() {
        let graph = Graph::parse(
            r#"digraph ninja {
"1" [label="bin/a test"]
"2" [label="LINK", shape=ellipse]
"2" -> "1"
"3" -> "2" [arrowhead=none]
"4" -> "2" [arrowhead=none]
"3" [label="a test.o"]
"4" [label="common.o"]
"5" [label="bin/b"]
"4" -> "5" [label=" LINK"]
}"#,
        );
        let failed = graph.failed("[1/3] Building\nFAILED: [code=1] a test.o \nerror: no\n");
        assert_eq!(failed, ["a test.o"]);
        let log = [("bin/a test", 1), ("a.map", 1), ("bin/b", 2), ("b.map", 2), ("bin/old", 3)];
        let log = log.map(|(file, command)| format!("0\t0\t0\t{file}\t{command}\n")).concat();
        let mut stale = graph.stale(&logged_outputs(&log), &graph.spoiled_by(&failed));
        stale.sort_unstable();
        assert_eq!(stale, ["a.map", "bin/a test", "bin/old"]);
    }
}
