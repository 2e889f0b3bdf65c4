//! The line merge, by the same code and options as git's.
//!
//! git merges with the histogram diff. Myers' diff, which is all that libgit2 offers, lines up
//! repeated lines differently, and so can give another clean result. libgit2 does link git's whole
//! xdiff library, so this calls its entry point, declared as in `deps/xdiff/xdiff.h`.
//! gitoxide's histogram merge is public, but calls some merges clean that git does not.
//!
//! Any release of libgit2 may change that header, so `Cargo.toml` pins `libgit2-sys` exactly.
//! Before raising it, compare `mmfile_t`, `xpparam_t`, `xmparam_t` and the constants with these.
#![expect(unsafe_code, reason = "no safe interface reaches xdiff's histogram merge")]

use std::ffi::{c_char, c_int, c_long, c_ulong, c_void};
use std::ptr;

use crate::git::Result;

/// xdiff counts in `int`s, so git treats larger files as binary.
const LARGEST: usize = 1023 * 1024 * 1024;
/// The length of [`Style::Explained`]'s markers, which no file is likely to hold itself.
pub const LONG_MARKER: usize = 61;

const HISTOGRAM_DIFF: c_ulong = 1 << 15;
const LEVEL_ZEALOUS: c_int = 2;
const FAVOR_UNION: c_int = 3;
const STYLE_DIFF3: c_int = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Markers,
    /// Keeps both sides' lines, and never conflicts.
    Union,
    /// Long markers, with the base's lines between the sides.
    Explained,
}

pub struct MergedText {
    pub text: Vec<u8>,
    pub clean: bool,
}

#[repr(C)]
struct Buffer {
    start: *const c_char,
    size: c_long,
}

#[repr(C)]
struct Parameters {
    flags: c_ulong,
    ignored_patterns: *const c_void,
    ignored_pattern_count: usize,
    anchors: *const c_void,
    anchor_count: usize,
    marker_size: c_int,
    level: c_int,
    favor: c_int,
    style: c_int,
    labels: [*const c_char; 3],
}

unsafe extern "C" {
    fn xdl_merge(
        base: *const Buffer,
        ours: *const Buffer,
        theirs: *const Buffer,
        parameters: *const Parameters,
        result: *mut Buffer,
    ) -> c_int;
}

/// git's test: a NUL among the first 8,000 bytes, or too large for xdiff.
pub fn is_binary(data: &[u8]) -> bool {
    data.len() > LARGEST || data[..data.len().min(8000)].contains(&0)
}

/// Merges `[base, ours, theirs]`.
pub fn merge(texts: [&[u8]; 3], style: Style) -> Result<MergedText> {
    assert!(texts.iter().all(|text| text.len() <= LARGEST), "binary files are never line-merged");
    libgit2_sys::init();
    let [base, ours, theirs] =
        texts.map(|text| Buffer { start: text.as_ptr().cast(), size: text.len() as c_long });
    let parameters = Parameters {
        flags: HISTOGRAM_DIFF,
        ignored_patterns: ptr::null(),
        ignored_pattern_count: 0,
        anchors: ptr::null(),
        anchor_count: 0,
        marker_size: if style == Style::Explained { LONG_MARKER as c_int } else { 7 },
        level: LEVEL_ZEALOUS,
        favor: if style == Style::Union { FAVOR_UNION } else { 0 },
        style: if style == Style::Explained { STYLE_DIFF3 } else { 0 },
        labels: [c"base".as_ptr(), c"target".as_ptr(), c"change".as_ptr()],
    };
    let mut result = Buffer { start: ptr::null(), size: 0 };
    // SAFETY: libgit2's allocator is set up, and xdiff only reads the inputs, which outlive the call.
    let conflicts = unsafe { xdl_merge(&base, &ours, &theirs, &parameters, &mut result) };
    if conflicts < 0 {
        return Err(git2::Error::from_str("out of memory while merging a file").into());
    }
    Ok(MergedText { text: take(result), clean: conflicts == 0 })
}

/// Copies and frees a buffer that `xdl_merge` returned.
fn take(buffer: Buffer) -> Vec<u8> {
    if buffer.start.is_null() {
        return Vec::new();
    }
    let (ptr, len) = (buffer.start, buffer.size as usize);
    let mut owner = libgit2_sys::git_merge_file_result {
        automergeable: 0,
        path: ptr::null(),
        mode: 0,
        ptr,
        len,
    };
    // SAFETY: xdiff filled `len` bytes from libgit2's allocator, and nothing else refers to them.
    unsafe {
        let text = std::slice::from_raw_parts(ptr.cast::<u8>(), len).to_vec();
        libgit2_sys::git_merge_file_result_free(&mut owner);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line. gitoxide 0.91 gives another answer to each of these.
    #[test]
    fn repeated_lines_are_lined_up_as_in_git() {
        let lines = |text: &str| text.bytes().flat_map(|line| [line, b'\n']).collect::<Vec<_>>();
        for (texts, gits) in [
            (["cbc", "ccb", "cc"], None),
            (["caaa", "caa", "ccaa"], Some("ccaa")),
            (["bcb", "bc", "bbc"], Some("bbc")),
        ] {
            let [base, ours, theirs] = texts.map(lines);
            let merged = merge([&base, &ours, &theirs], Style::Markers).unwrap();
            assert_eq!(merged.clean.then_some(merged.text), gits.map(lines), "{texts:?}");
        }
    }
}
