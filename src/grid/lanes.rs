//! Moving pixels between memory and vector lanes.

use fearless_simd::prelude::*;

/// The most lanes in any vector.
pub(crate) const MAX_LANES: usize = 64;

/// 0, 1, 2 and so on.
#[inline(always)]
pub(crate) fn lane_numbers<S: Simd>(simd: S) -> S::i32s {
    S::i32s::from_fn(
        simd,
        #[inline(always)]
        |lane| lane as i32,
    )
}

/// The vector that starts at `at`.
#[inline(always)]
pub(crate) fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

/// Writes `vector` from `at` on, or as much of it as fits.
#[inline(always)]
pub(crate) fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], at: usize) {
    match values.get_mut(at..at + V::LEN) {
        Some(whole) => vector.store_slice(whole),
        None => {
            let tail = values.get_mut(at..).unwrap_or_default();
            tail.copy_from_slice(&vector.to_array().as_ref()[..tail.len()]);
        }
    }
}

/// The vector that starts at `at`, with zeros past the end of `values`.
#[inline(always)]
pub(crate) fn load_or_zero<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    match values.get(at..at + V::LEN) {
        Some(whole) => V::from_slice(simd, whole),
        None => {
            let (tail, mut lanes) =
                (values.get(at..).unwrap_or_default(), [V::Element::default(); MAX_LANES]);
            lanes[..tail.len()].copy_from_slice(tail);
            load(simd, &lanes, 0)
        }
    }
}

/// Transposes each of the squares that are interleaved in `tile`: `[a][square][b]` becomes `[b][square][a]`.
///
/// That takes log₂(lanes) perfect shuffles. They run in two passes, each over at most eight sequential streams,
/// which fit the registers and one cache set whatever the tile's size.
#[inline(always)]
pub(crate) fn transpose<S: Simd, V: SimdBase<S>>(simd: S, tile: &mut [V::Element]) {
    let second = 1 << (V::LEN.ilog2() / 2);
    let first = V::LEN / second;
    shuffle_parts::<S, V>(simd, tile, first);
    for rows in tile.chunks_exact_mut(tile.len() / first) {
        shuffle_parts::<S, V>(simd, rows, second);
    }
}

/// Fills a band of byte costs, given the vector of `costs(row in the band, first column, label)`.
#[inline(always)]
pub(crate) fn fill_tiles<S: Simd>(
    simd: S,
    band: &mut [u8],
    count: usize,
    costs: impl Fn(usize, usize, usize) -> S::u8s,
) {
    let lanes = S::u8s::LEN;
    for (left, tile) in (0..).step_by(lanes).zip(band.chunks_exact_mut(count * lanes * lanes)) {
        for (y, out) in tile.chunks_exact_mut(count * lanes).enumerate() {
            for (label, out) in out.chunks_exact_mut(lanes).enumerate() {
                costs(y, left, label).store_slice(out);
            }
        }
        transpose::<S, S::u8s>(simd, tile);
    }
}

/// Cuts `values` into `count` equal parts, and shuffles the vectors at the same place in each.
#[inline(always)]
fn shuffle_parts<S: Simd, V: SimdBase<S>>(simd: S, values: &mut [V::Element], count: usize) {
    let length = values.len() / count;
    let mut chunks = values.chunks_exact_mut(length);
    let mut parts: [&mut [V::Element]; 8] = Default::default();
    for part in &mut parts[..count] {
        *part = chunks.next().expect("there are that many");
    }
    for index in 0..length / V::LEN {
        let mut vectors = [V::splat(simd, V::Element::default()); 8];
        for (vector, part) in vectors.iter_mut().zip(&parts[..count]) {
            *vector = load(simd, part, index * V::LEN);
        }
        for (vector, part) in shuffle(vectors, count).iter().zip(&mut parts[..count]) {
            vector.store_slice(&mut part[index * V::LEN..][..V::LEN]);
        }
    }
}

/// Asks for the cache line at `address`, which need not be valid, ahead of its use.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code, reason = "the intrinsic is only safe inside a #[target_feature] function")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Interleaves the first `count` vectors element by element.
#[inline(always)]
pub(crate) fn shuffle<S: Simd, V: SimdBase<S>>(mut vectors: [V; 8], count: usize) -> [V; 8] {
    for _ in 0..count.ilog2() {
        let before = vectors;
        for i in 0..count / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = before[i].interleave(before[i + count / 2]);
        }
    }
    vectors
}

/// Undoes a [`shuffle`] of all eight vectors.
#[inline(always)]
pub(crate) fn unshuffle<S: Simd, V: SimdBase<S>>(mut vectors: [V; 8]) -> [V; 8] {
    for _ in 0..3 {
        let before = vectors;
        for i in 0..4 {
            (vectors[i], vectors[i + 4]) = before[2 * i].deinterleave(before[2 * i + 1]);
        }
    }
    vectors
}

/// The places of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}
