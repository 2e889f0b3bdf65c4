//! How alike two files are. A file near the threshold is a rename or not by a hair, so this is
//! git's measure exactly, down to the hash and its collisions.

use std::cmp::Ordering;

/// The share of the larger file's bytes that both have, out of [`IDENTICAL`].
pub type Score = usize;

const IDENTICAL: Score = 60_000;
pub const RENAME: Score = IDENTICAL / 2;
/// Files of the same name pair up at this score without looking for a better match.
pub const SAME_BASENAME: Score = IDENTICAL / 4 * 3;

const LONGEST_PIECE: usize = 64;
const BUCKETS: u32 = 107_927;

pub struct Fingerprint {
    size: usize,
    /// The hash of each line, or piece of a long line, and how many bytes have it. Sorted.
    pieces: Vec<(u32, usize)>,
}

impl Fingerprint {
    pub fn new(data: &[u8], binary: bool) -> Self {
        let bucket = |state: u64| {
            (state as u32).wrapping_add(((state >> 32) as u32).wrapping_mul(0x61)) % BUCKETS
        };
        let mut pieces = Vec::with_capacity(data.len() / 32);
        let (mut state, mut length) = (0_u64, 0);
        for (at, &byte) in data.iter().enumerate() {
            if byte == b'\r' && !binary && data.get(at + 1) == Some(&b'\n') {
                continue;
            }
            // The low half takes the byte, and does not carry into the high half.
            state = state.rotate_left(7);
            state = (state >> 32 << 32) | u64::from((state as u32).wrapping_add(byte.into()));
            length += 1;
            if length == LONGEST_PIECE || byte == b'\n' {
                pieces.push((bucket(state), length));
                (state, length) = (0, 0);
            }
        }
        pieces.push((bucket(state), length));
        pieces.sort_unstable_by_key(|piece| piece.0);
        pieces.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        Self { size: data.len(), pieces }
    }

    /// Whether a file of `size` bytes could score [`RENAME`].
    pub fn is_near(&self, size: usize) -> bool {
        self.size.min(size) * IDENTICAL >= self.size.max(size) * RENAME
    }

    pub fn score(&self, other: &Self) -> Score {
        let (mut mine, mut theirs, mut shared) = (0, 0, 0);
        while let (Some(one), Some(another)) = (self.pieces.get(mine), other.pieces.get(theirs)) {
            let order = one.0.cmp(&another.0);
            shared += if order == Ordering::Equal { one.1.min(another.1) } else { 0 };
            mine += usize::from(order.is_le());
            theirs += usize::from(order.is_ge());
        }
        shared * IDENTICAL / self.size.max(other.size).max(1)
    }
}
