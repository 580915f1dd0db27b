//! The one logarithm of the crate: plain arithmetic, so the same bits on every machine.

use fearless_simd::prelude::*;

/// The natural logarithm of a positive, normal `x`, to within 1e-5.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: S::f32s) -> S::f32s {
    const HALF_ROOT: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    // x = 2^power × rest, with the rest between √½ and √2.
    let bits = x.to_bits() + (1_f32.to_bits() - HALF_ROOT);
    let rest = S::f32s::from_bits((bits & 0x7f_ffff) + HALF_ROOT);
    // The low bits of 2²³ count in ones.
    let power = S::f32s::from_bits((bits >> 23) + 8_388_608_f32.to_bits()) - (8_388_608.0 + 127.0);
    // The series of 2 artanh.
    let ratio = (rest - 1.0) / (rest + 1.0);
    let square = ratio * ratio;
    power * std::f32::consts::LN_2 + ratio * ((square * 0.4 + 2.0 / 3.0) * square + 2.0)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Fallback, f32x4};

    use super::*;

    #[test]
    fn it_follows_the_standard_one() {
        let ours = |x: f32| ln::<Fallback>(f32x4::splat(Fallback::new(), x))[0];
        assert!((-2000..2000).map(|i| 1.01_f32.powi(i)).all(|x| (ours(x) - x.ln()).abs() < 1e-5));
        assert_eq!(ours(1.0), 0.0);
    }
}
