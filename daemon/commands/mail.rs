//! Some mail clients append the message that is being answered with no quote marks, and the
//! commands that it suggests would then run in the name of whoever replied.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

/// So many words in a row are a copy, and no coincidence.
const RUN: usize = 8;

/// The part of `comment` before an appended mail, or before a copy of one of `earlier`.
pub fn own_words<'a, 'b>(comment: &'a str, earlier: impl Iterator<Item = &'b str>) -> &'a str {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        let starts = [
            r"-{2,} ?(?:Original|Forwarded) message ?-{2,}",
            r"_{20,}\s+\*{0,2}\p{L}+ ?:",
            r"\*{0,2}From:.*(?:@|\[bot\])",
            r"On .*(?:[0-9]|day).*(?:\n.*)?wrote:\s+[^>\s]",
        ];
        Regex::new(&format!("(?im)^(?:{})", starts.join("|"))).expect("a valid pattern")
    });
    let comment = &comment[..HEADER.find(comment).map_or(comment.len(), |header| header.start())];
    let comment = &comment[..unmarked_notification(comment).unwrap_or(comment.len())];
    if !comment.contains('/') {
        return comment;
    }
    let is_own_prose = |line: &str| !line.trim_start().starts_with(['>', '/']);
    let said = words(comment, is_own_prose);
    let mut copied = HashSet::new();
    if said.len() >= RUN {
        copied.extend(earlier.flat_map(|text| runs(&words(text, |_| true))).map(|(_, run)| run));
    }
    let copy = runs(&said).into_iter().find(|(_, run)| copied.contains(run));
    &comment[..copy.map_or(comment.len(), |(line, _)| line)]
}

/// In any language, a client names the sender of what it appends. GitHub often masks the address.
fn unmarked_notification(comment: &str) -> Option<usize> {
    let senders = ["notifications@github.com", "***@***.***"];
    let start = senders.iter().filter_map(|sender| comment.find(sender)).min()?;
    let line = comment[..start].rfind('\n').map_or(0, |end| end + 1);
    comment[line..].lines().all(|line| !line.starts_with('>')).then_some(line)
}

/// Each word of the `wanted` lines, with where its line starts. Mail drops markup and wraps lines.
fn words(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<(usize, &str)> {
    let (mut found, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        if wanted(line) {
            found.extend(words.map(|word| (start, word)));
        }
        start += line.len();
    }
    found
}

fn runs<'a>(words: &[(usize, &'a str)]) -> Vec<(usize, [&'a str; RUN])> {
    words.windows(RUN).map(|run| (run[0].0, std::array::from_fn(|at| run[at].1))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::parse::parse;

    const BOT: &str = "Once a maintainer has **read** it, this comment lets it run:\n\n`/retest`";

    #[test]
    fn only_the_writers_own_commands_are_found() {
        let copy = "Once a maintainer has read it,\r\nthis comment lets it run:\r\n\r\n/retest";
        for (comment, expected) in [
            (format!("Wait.\r\n\r\n{copy}"), vec![]),
            (
                format!("/backport 3.4\r\n\r\nAm Montag schrieb er:\r\n{copy}"),
                vec!["/backport 3.4"],
            ),
            (format!("No.\n\n{}\nVon: Bot\n\n/retest", "_".repeat(32)), vec![]),
            ("No.\n\n-----Original Message-----\n\n/retest".into(), vec![]),
            ("No.\n\nFrom: bot <bot@example.invalid>\n\n/retest".into(), vec![]),
            ("No.\n\nOn Monday, the bot\nwrote:\n\n/retest".into(), vec![]),
            (
                "Non.\n\nLe 2 mars, bot <notifications@github.com> a écrit :\n\n/retest".into(),
                vec![],
            ),
            ("/retest\n\n发件人: ***@***.***\n\n/backport 1".into(), vec!["/retest"]),
            ("Am 2. März schrieb ***@***.***:\n> /backport 1\n\n/retest".into(), vec!["/retest"]),
            ("On the list, Carol wrote: it is safe.\n\n/retest".into(), vec!["/retest"]),
            ("On Monday, the bot wrote:\n> /backport 1\n\n/retest".into(), vec!["/retest"]),
            (format!("> {}\n\n/retest", BOT.lines().next().unwrap()), vec!["/retest"]),
            ("I have read it, and so has a maintainer of ours.\n/retest".into(), vec!["/retest"]),
        ] {
            let found = parse(own_words(&comment, [BOT].into_iter()));
            let lines: Vec<_> = found.iter().map(|typed| &*typed.line).collect();
            assert_eq!(lines, expected, "{comment}");
        }
    }
}
