//! What is left of an error once its paths, times and ids are gone.

use std::sync::LazyLock;

use regex::Regex;

/// A line with fewer words than this, such as `FAILED:`, could come from any fault.
const TELLING_WORDS: usize = 3;
const LINES: usize = 3;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Equal for errors that plausibly have one cause. `None` when they say too little to tell.
pub fn signature(errors: &[String]) -> Option<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[A-Za-z_]\w*"));
    let mut signature = String::new();
    for line in errors.iter().take(LINES) {
        signature.push_str(&essence(line));
        signature.push('\n');
        if WORD.find_iter(&signature).count() >= TELLING_WORDS {
            return Some(signature);
        }
    }
    None
}

pub fn essence(line: &str) -> String {
    static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x-u)
              ^[!-~]+:\s[!-~]+:\d+:                       # a program's name and place, from assert
            | \[with\s(?u:.*)\]                           # template arguments
            | [\w.+~@$-]*(?:/+[\w.+~@$-]+)+               # a path
            | [\w.+-]+\.\w+(?::\d+|\(\d+\))               # a file's name and line
            | -?\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b
            | -?\b[a-f]+\d[0-9a-f]{4,}\b                  # a hash that starts with a letter
            | -?\b\d[\w.]*(?:\s(?:ms|s|sec|seconds)\b)?   # a number, address or duration
            | (?u:['"`‘’“”():,\[\]])
            "#,
        )
    });
    INCIDENTAL.replace_all(line, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first place in the repository that `line` points to.
pub fn location(line: &str) -> Option<(&str, u32)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:^|[\s"'(\[])(?:\./)?([\w.+@/-]+\.[A-Za-z]\w*)(?::|\(|", line )(\d+)"#)
    });
    PLACE.captures_iter(line).find_map(|found| {
        let path = found.get(1)?.as_str();
        let inside = path.split('/').all(|part| !["", ".."].contains(&part));
        Some((path, found[2].parse().ok()?)).filter(|&(_, line)| inside && line > 0)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(lines: &str) -> Option<String> {
        signature(&lines.lines().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn paths_times_and_ids_do_not_tell_errors_apart() {
        for (one, other) in [
            (
                "a/b.cu(12): error: identifier \"x\" is undefined",
                "c.cu:7:3: error: identifier ‘x’ is undefined",
            ),
            (
                "t1: a.h:3: int f() [with T = int]: Assertion `n' failed.",
                "t2: /b/a.h:9: int f() [with T = long]: Assertion `n' failed.",
            ),
            (
                "[2026-03-01T10:00:00Z] bad write at 0x7f12 after 12 ms",
                "[2026-04-09T23:59:01Z] bad write at 0xdead after 1.5s",
            ),
            (
                "==41== lost GPU-ab6c1f2e-aaaa-4bbb-8ccc-0123456789ab in ab12cd34",
                "==7== lost GPU-00000000-1111-2222-3333-444444444444 in 9f8e7d6c",
            ),
            ("error: sum is -5, expected 7", "error: sum is 1024, expected 0"),
        ] {
            assert!(of(one).is_some());
            assert_eq!(of(one), of(other));
        }
    }

    #[test]
    fn different_causes_stay_apart() {
        for (one, other) in [
            ("a.cu:1: error: `x` is undefined", "a.cu:1: error: `y` is undefined"),
            ("error: no kernel for sm_75", "error: no kernel for sm_90"),
            ("a.cu:1: FAILED:\nREQUIRE( a == b )", "a.cu:1: FAILED:\nREQUIRE( a < b )"),
        ] {
            assert_ne!(of(one), of(other));
        }
        assert_eq!(of("Segmentation fault"), None);
    }

    #[test]
    fn only_places_in_the_repository_are_locations() {
        for (line, expected) in [
            ("src/a.cu(12): error: no", Some(("src/a.cu", 12))),
            ("test: ./a.h:3:14: failed", Some(("a.h", 3))),
            ("  File \"py/a.py\", line 8, in f", Some(("py/a.py", 8))),
            ("/usr/include/a.h:3: required from b.cu:4", Some(("b.cu", 4))),
            ("../a.h:3: error", None),
            ("$BUILD/a.h:3: error", None),
            ("connect to 127.0.0.1:80", None),
        ] {
            assert_eq!(location(line), expected, "{line}");
        }
    }

    proptest! {
        #[test]
        fn any_place_and_number_give_the_same_signature(
            path in "(/?[a-z0-9_.-]{1,8}/){0,3}[a-z_]{1,8}\\.cu",
            line in 1..100_000u32,
            value: i64,
        ) {
            let error = format!("{path}:{line}: error: total is {value}");
            prop_assert_eq!(of(&error), of("a.cu:1: error: total is 0"));
        }
    }
}
