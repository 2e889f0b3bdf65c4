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
        let mut pieces: Vec<_> = pieces(data, binary).collect();
        pieces.sort_unstable_by_key(|piece| piece.0);
        pieces.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        Self { size: data.len(), pieces }
    }

    pub fn size(&self) -> usize {
        self.size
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

/// The hashes of some files' pieces. It rules out an unrelated file without hashing all of it.
pub struct Sieve(Vec<u64>);

impl Sieve {
    pub fn of<'a>(prints: impl IntoIterator<Item = &'a Fingerprint>) -> Self {
        let mut bits = vec![0; BUCKETS.div_ceil(64) as usize];
        for &(hash, _) in prints.into_iter().flat_map(|print| &print.pieces) {
            bits[hash as usize / 64] |= 1 << (hash % 64);
        }
        Self(bits)
    }

    /// False only if `data` scores under [`RENAME`] with each of the files that has at least
    /// `smallest` bytes.
    pub fn passes(&self, data: &[u8], binary: bool, smallest: usize) -> bool {
        let needed = data.len().max(smallest) * RENAME / IDENTICAL;
        let mut possible = data.len();
        pieces(data, binary).all(|(hash, length)| {
            if self.0[hash as usize / 64] & (1 << (hash % 64)) == 0 {
                possible -= length;
            }
            possible >= needed
        })
    }
}

/// The hash and length of each line, or piece of a long line.
fn pieces(data: &[u8], binary: bool) -> impl Iterator<Item = (u32, usize)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (mut low, mut high, mut length) = (0_u32, 0_u32, 0);
        while let Some(&byte) = data.get(at) {
            at += 1;
            if byte == b'\r' && !binary && data.get(at) == Some(&b'\n') {
                continue;
            }
            (low, high) = ((low << 7) ^ (high >> 25), (high << 7) ^ (low >> 25));
            low = low.wrapping_add(byte.into());
            length += 1;
            if length == LONGEST_PIECE || byte == b'\n' {
                break;
            }
        }
        (length > 0).then(|| (low.wrapping_add(high.wrapping_mul(0x61)) % BUCKETS, length))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sieve_drops_most_strangers_and_no_rename() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || {
            let line = |random: &mut fastrand::Rng| {
                let ending = ["\n", "\r\n", ""][random.usize(..3)];
                random.u8(..9).to_string().repeat([1, 9, 70][random.usize(..3)]) + ending
            };
            (0..random.usize(1..8)).map(|_| line(&mut random)).collect::<String>().into_bytes()
        };
        let (mut renames, mut dropped) = (0, 0);
        for round in 0..20_000 {
            let (old, new, binary) = (text(), text(), round % 2 == 0);
            let source = Fingerprint::new(&old, binary);
            let is_rename = source.score(&Fingerprint::new(&new, binary)) >= RENAME;
            let passes = Sieve::of([&source]).passes(&new, binary, old.len());
            assert!(passes || !is_rename, "{old:?} to {new:?}");
            renames += usize::from(is_rename);
            dropped += usize::from(!passes);
        }
        assert!(renames > 100 && dropped > 15_000, "{renames} renames, {dropped} dropped");
    }
}
