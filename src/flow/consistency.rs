//! Occlusions: the blocks whose vector the way back does not undo.

use super::BLOCK;

/// The forward-backward check: whether each block's vector leads to a block that points back, to within a pixel
/// along each axis. Both directions have rows of this `width`.
pub(super) fn forward_backward_check(there: &[[i16; 2]], back: &[[i16; 2]], width: usize) -> Vec<bool> {
    let (height, mut is_good) = (there.len() / width, Vec::with_capacity(there.len()));
    let moved =
        |block: usize, step: i16| (block * BLOCK + BLOCK / 2).wrapping_add_signed(step.into()) / BLOCK;
    for (y, row) in there.chunks_exact(width).enumerate() {
        is_good.extend(row.iter().enumerate().map(|(x, &[u, v])| {
            let (y, x) = (moved(y, v), moved(x, u));
            let undoes = |[a, b]: [i16; 2]| {
                a.saturating_add(u).unsigned_abs().max(b.saturating_add(v).unsigned_abs()) <= 1
            };
            y < height && x < width && undoes(back[y * width + x])
        }));
    }
    is_good
}
