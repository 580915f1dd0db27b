//! Random numbers that depend only on the seed, the sweep and the pixel, and so not on threads or lanes.
//!
//! The generator is Threefry-2×32 with 13 rounds (Salmon et al. 2011, doi:10.1145/2063384.2063405). It runs in
//! the sampler's own vectors; a stream cipher's crate would cost more than the rest of a two-label sweep.

use fearless_simd::prelude::*;

/// Sites that get their numbers together: two counters' two words for each lane of the widest vector.
pub(super) const BLOCK: usize = 64;

/// The two words of each of two counters. One counter's chain of rounds would leave the processor half idle.
#[inline(always)]
fn threefry<S: Simd>(key: [u32; 2], mut words: [[S::u32s; 2]; 2]) -> [[S::u32s; 2]; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1bd1_1bda];
    // Written out, because only constant rotations are single instructions.
    macro_rules! inject_and_mix {
        ($injection:expr, $($by:literal),+) => {
            for [a, b] in &mut words {
                *a += keys[$injection % 3];
                *b += keys[($injection + 1) % 3].wrapping_add($injection);
            }
            $(for [a, b] in &mut words {
                *a += *b;
                *b = (*b << $by | *b >> (32 - $by)) ^ *a;
            })+
        };
    }
    inject_and_mix!(0, 13, 15, 26, 6);
    inject_and_mix!(1, 17, 29, 16, 24);
    inject_and_mix!(2, 13, 15, 26, 6);
    inject_and_mix!(3, 17);
    words
}

/// Writes a number strictly between 0 and 1 for each site from `first` on. Both are multiples of [`BLOCK`].
#[inline(always)]
pub(super) fn fill_uniform<S: Simd>(simd: S, (seed, sweep): (u64, u32), first: u32, out: &mut [f32]) {
    let (lanes, key, sweep) = (S::u32s::LEN, [seed as u32, (seed >> 32) as u32], S::u32s::splat(simd, sweep));
    let mut sites = S::u32s::from_fn(simd, |lane| lane as u32) + first;
    for out in out.as_chunks_mut::<BLOCK>().0 {
        for at in (0..BLOCK / 4).step_by(lanes) {
            let words =
                threefry::<S>(key, [[sites + at as u32, sweep], [sites + (at + BLOCK / 2) as u32, sweep]]);
            for (word, out) in words.as_flattened().iter().zip(out.as_chunks_mut::<{ BLOCK / 4 }>().0) {
                let uniform = (*word >> 8 | 1).cast_signed().to_float::<S::f32s>() * (1.0 / 16_777_216.0);
                uniform.store_slice(&mut out[at..at + lanes]);
            }
        }
        sites += BLOCK as u32;
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Fallback, u32x4};

    use super::*;

    #[test]
    fn it_gives_the_published_answer() {
        let zero = u32x4::splat(Fallback::new(), 0);
        assert_eq!(
            threefry::<Fallback>([0, 0], [[zero; 2]; 2])[1].map(|word| word[0]),
            [0x9d1c_5ec6, 0x8bd5_0731]
        );
    }
}
