//! What CTest prints as it goes. A test can print such lines too, so they never make one pass.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::suite::names::steady;

#[derive(Debug, Default, PartialEq)]
pub struct Console {
    /// The tests that have ended, each with CTest's word for how, and its seconds.
    pub finished: Vec<(String, String, f64)>,
    /// By CTest's number.
    pub running: BTreeMap<String, String>,
}

impl Console {
    pub fn read(printed: &str) -> Self {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let start = r"Start +(?<starts>[0-9]+): (?<started>.+)";
            let end = r"[0-9]+/[0-9]+ \w+ +#(?<ends>[0-9]+): (?<ended>.+?) \.+(?:\*\*\*| +)";
            Regex::new(&format!(r"(?m)^ *(?:{start}|{end}(?<how>.+?) +(?<seconds>[0-9.]+) sec)$"))
                .expect("a valid pattern")
        });
        let mut console = Self::default();
        for line in LINE.captures_iter(printed) {
            if let Some(number) = line.name("starts") {
                console.running.insert(number.as_str().into(), steady(&line["started"]));
            } else {
                console.running.remove(&line["ends"]);
                let seconds = line["seconds"].parse().unwrap_or_default();
                console.finished.push((steady(&line["ended"]), line["how"].into(), seconds));
            }
        }
        console
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn finished_and_running_tests_are_told_apart() {
        let console = super::Console::read(
            "    Start 1: a b\n1/3 Test #1: a b ......   Passed    0.50 sec\n    Start 2: c\n\
             2/3 MemCheck #2: c ...***Exception: SegFault  1.00 sec\n    Start 3: d\n",
        );
        let finished = [("a b", "Passed", 0.5), ("c", "Exception: SegFault", 1.0)];
        assert_eq!(console.finished, finished.map(|(name, how, s)| (name.into(), how.into(), s)));
        assert_eq!(Vec::from_iter(console.running.values()), ["d"]);
    }
}
