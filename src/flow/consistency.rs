//! Occlusions: the blocks whose vector the way back does not undo.

use super::BLOCK;

/// The forward-backward check of row `y`: whether each block's vector leads to a block that points back, to within
/// a pixel along each axis. `back` has every row.
pub(super) fn forward_backward_check(y: usize, there: &[[i16; 2]], back: &[[i16; 2]], is_good: &mut [bool]) {
    let (height, width) = (back.len() / is_good.len(), is_good.len());
    let moved =
        |block: usize, step: i16| (block * BLOCK + BLOCK / 2).wrapping_add_signed(step.into()) / BLOCK;
    for (x, (is_good, &[u, v])) in is_good.iter_mut().zip(there).enumerate() {
        let (y, x) = (moved(y, v), moved(x, u));
        let undoes = |[a, b]: [i16; 2]| {
            a.saturating_add(u).unsigned_abs().max(b.saturating_add(v).unsigned_abs()) <= 1
        };
        *is_good = y < height && x < width && undoes(back[y * width + x]);
    }
}
