//! Reads words as people type them.

/// The closest of `known` to a mistyped `word`, if any is close.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distance = |candidate: &&str| strsim::damerau_levenshtein(&word, &candidate.to_lowercase());
    known.into_iter().min_by_key(distance).filter(|best| distance(best) <= best.len().div_ceil(4))
}

/// A waiver's test and reason. A test's name may hold spaces, if it is quoted.
pub fn split_waiver(arguments: &str) -> Option<(String, String)> {
    let quotes = [('`', '`'), ('"', '"'), ('“', '”'), ('\'', '\'')];
    let quoted =
        quotes.iter().find_map(|&(open, close)| arguments.strip_prefix(open)?.split_once(close));
    let (test, reason) = quoted.or_else(|| arguments.split_once(char::is_whitespace))?;
    let (test, reason) =
        (test.trim_end_matches([',', ':']), reason.trim_start_matches([',', ':']).trim());
    (!test.is_empty() && !reason.is_empty()).then(|| (test.into(), reason.into()))
}
