//! The one exponential of the crate: plain multiplies and adds, so the same bits on every machine.

use fearless_simd::prelude::*;

/// `e^-x` for `x ≥ 0`, to a relative error of 1e-5 or less, and exactly 0 from 80 on.
#[inline(always)]
pub(crate) fn exp_minus<S: Simd>(x: S::f32s) -> S::f32s {
    const ROUND: f32 = 12_582_912.0;
    let power = x.min(80.0) * -std::f32::consts::LOG2_E;
    // Adding 1.5·2²³ rounds to a whole number, and leaves it in the low bits.
    let whole = power + ROUND;
    let rest = power - (whole - ROUND);
    // The series of 2^rest, in three short chains instead of one long one.
    const TERMS: [f32; 6] =
        [1.0, std::f32::consts::LN_2, 0.240_226_5, 0.055_504_11, 0.009_618_129, 0.001_333_355_8];
    let square = rest * rest;
    let series = (rest * TERMS[1] + TERMS[0])
        + (rest * TERMS[3] + TERMS[2]) * square
        + (rest * TERMS[5] + TERMS[4]) * (square * square);
    let scaled = S::f32s::from_bits(series.to_bits() + (whole.to_bits() << 23));
    x.simd_lt(80.0).select(scaled, S::f32s::splat(x.token(), 0.0))
}

/// The probability that has these log `odds`.
#[inline(always)]
pub(crate) fn logistic<S: Simd>(odds: S::f32s) -> S::f32s {
    let (small, one) = (exp_minus::<S>(odds.abs()), S::f32s::splat(odds.token(), 1.0));
    odds.simd_lt(0.0).select(small, one) / (one + small)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Fallback, f32x4};

    use super::*;

    #[test]
    fn it_follows_the_standard_one() {
        let ours = |x: f32| exp_minus::<Fallback>(f32x4::splat(Fallback::new(), x))[0];
        assert!((0..7999).map(|i| i as f32 / 100.0).all(|x| (ours(x) / (-x).exp() - 1.0).abs() < 1e-5));
        assert_eq!([ours(0.0), ours(80.0), ours(f32::INFINITY)], [1.0, 0.0, 0.0]);
    }
}
