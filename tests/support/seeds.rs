//! Which seeds a seeded test plays.

use std::ops::RangeInclusive;

pub const VARIABLE: &str = "STABLEHAND_SEEDS";

/// The seeds that `STABLEHAND_SEEDS` names, or else `usual`. Never none: that would be a pass.
pub fn chosen(usual: RangeInclusive<u64>) -> RangeInclusive<u64> {
    let Some(text) = std::env::var_os(VARIABLE) else { return usual };
    text.to_str().and_then(parse).unwrap_or_else(|| {
        panic!("{VARIABLE}={text:?} names no seed: write 17, 1-200 (with 200) or 0..200 (without)")
    })
}

fn parse(text: &str) -> Option<RangeInclusive<u64>> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let seeds = if let Some((first, end)) = text.split_once("..") {
        number(first)?..=number(end)?.checked_sub(1)?
    } else {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        number(first)?..=number(last)?
    };
    (!seeds.is_empty()).then_some(seeds)
}

#[test]
fn seeds_are_one_number_or_a_range_that_is_not_empty() {
    for (text, seeds) in [("17", 17..=17), ("1-200", 1..=200), ("0..200", 0..=199), ("7..8", 7..=7)]
    {
        assert_eq!(parse(text), Some(seeds), "{text}");
    }
    for text in ["", "all", "5-4", "5..5", "0..0", "3..", "-3", "1-2-3"] {
        assert_eq!(parse(text), None, "{text}");
    }
}
