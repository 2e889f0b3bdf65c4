//! The patterns of `.gitattributes`, which are bytes and differ from other globs in the details.

use regex::bytes::Regex;

/// Whether `pattern` matches `path`, both taken from the directory of the attributes file.
pub fn matches(pattern: &[u8], path: &[u8]) -> bool {
    let anchored = pattern.contains(&b'/');
    let subject = if anchored { path } else { crate::git::tree::split(path).1 };
    let pattern = pattern.strip_prefix(b"/").unwrap_or(pattern);
    // Most patterns are `*.extension` or a name, which spares compiling them.
    let is_plain = |text: &[u8]| !text.iter().any(|byte| b"*?[\\".contains(byte));
    match pattern {
        [b'*', ending @ ..] if !anchored && is_plain(ending) => subject.ends_with(ending),
        _ if is_plain(pattern) => subject == pattern,
        _ => translate(pattern).is_some_and(|regex| regex.is_match(subject)),
    }
}

fn literal(byte: u8) -> String {
    format!(r"\x{byte:02x}")
}

/// `None` for a malformed pattern, which matches nothing.
fn translate(mut pattern: &[u8]) -> Option<Regex> {
    let mut regex = String::from("(?s-u)^");
    let mut starts_name = true;
    while let [first, rest @ ..] = pattern {
        let stars = pattern.iter().take_while(|&&byte| byte == b'*').count();
        let spans_directories = stars > 1 && starts_name;
        let (piece, rest) = match (first, &pattern[stars..]) {
            (b'*', [b'/', rest @ ..]) if spans_directories => ("(?:.*/)?".to_owned(), rest),
            (b'*', rest @ []) if spans_directories => (".*".to_owned(), rest),
            (b'*', rest) => ("[^/]*".to_owned(), rest),
            (b'?', _) => ("[^/]".to_owned(), rest),
            (b'[', _) => class(rest)?,
            (b'\\', _) => (literal(*rest.first()?), &rest[1..]),
            _ => (literal(*first), rest),
        };
        starts_name = pattern[pattern.len() - rest.len() - 1] == b'/';
        regex += &piece;
        pattern = rest;
    }
    Regex::new(&(regex + "$")).ok()
}

/// Translates what follows a `[`, and returns what follows its `]`.
fn class(pattern: &[u8]) -> Option<(String, &[u8])> {
    let (negation, mut pattern) = match pattern {
        [b'!' | b'^', rest @ ..] => ("^", rest),
        _ => ("", pattern),
    };
    let (mut members, mut can_range) = (String::new(), false);
    loop {
        let (member, rest) = match pattern {
            [b']', rest @ ..] if !members.is_empty() => {
                return Some((format!("[[{negation}{members}]&&[^/]]"), rest));
            }
            [b'[', b':', ..] => {
                let end = pattern.windows(2).position(|pair| pair == b":]")? + 2;
                (str::from_utf8(&pattern[..end]).ok()?.to_owned(), &pattern[end..])
            }
            [b'-', last, rest @ ..] if can_range && *last != b']' => {
                (format!("-{}", literal(*last)), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (literal(*byte), rest),
            [] => return None,
        };
        can_range = member.starts_with('\\');
        members += &member;
        pattern = rest;
    }
}

/// Reads a pattern in C's double quotes, and returns it with the rest of the line.
pub fn unquote(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut line = line.strip_prefix(b"\"")?;
    let mut pattern = Vec::new();
    loop {
        let (byte, rest) = match line {
            [b'"', rest @ ..] => return Some((pattern, rest)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', letter, rest @ ..] => {
                let known = b"abtnvfr\"\\".iter().position(|known| known == letter)?;
                (b"\x07\x08\t\n\x0b\x0c\r\"\\"[known], rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return None,
        };
        pattern.push(byte);
        line = rest;
    }
}
