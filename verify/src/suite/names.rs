//! Names by which a test is known from one run to the next.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::digest::digest;

/// In bytes. A name is stored and shown many times, so a longer one keeps its start and a digest.
const LONGEST: usize = 1000;

/// GoogleTest names a case after its parameter, and prints pointers and padding as they happen to be.
pub fn steady(written: &str) -> String {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"0x[0-9a-fA-F]{6,}|(-byte object )<[^>]*>").expect("a valid pattern")
    });
    let name = ADDRESS.replace_all(written, "${1}…");
    if name.len() <= LONGEST {
        return name.into_owned();
    }
    format!("{}… {}", &name[..name.floor_char_boundary(LONGEST / 2)], digest(&name))
}

/// Tells apart tests of one name, by their order, so that neither hides the other.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn next(&mut self, written: &str) -> String {
        let name = steady(written);
        match *self.0.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            // A third test may really be called that.
            count => self.next(&format!("{name} ({count})")),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endless_name_is_cut_and_stays_its_own() {
        let [a, b] = ["a", "b"].map(|end| super::steady(&("é".repeat(99_999) + end)));
        assert!(a != b && a.len() < super::LONGEST);
    }

    #[test]
    fn names_lose_their_addresses_and_stay_distinct() {
        let mut names = super::Names::default();
        let written = [
            "a",
            "a",
            "a (2)",
            "p/0x55d0c0ffee10",
            "p/0x7ffc01",
            "m/0xff",
            "8-byte object <01-7F>",
        ];
        let expected = ["a", "a (2)", "a (2) (2)", "p/…", "p/… (2)", "m/0xff", "8-byte object …"];
        assert_eq!(written.map(|name| names.next(name)), expected);
    }
}
