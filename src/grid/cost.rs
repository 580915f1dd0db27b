//! The number types that solvers compute in.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use crate::error::{Result, ensure};
use crate::runtime::{SimdLevel, dispatch};

/// A cost inside a solver: `f32`, or `u8`, whose sums saturate and of which a vector holds four times as many.
///
/// Bytes compare candidate labels modulo 256, so a jump of 257 costs what a jump of 1 does.
pub trait Cost: Arithmetic {
    /// How many of these a vector holds.
    fn lanes(level: SimdLevel) -> usize {
        fn count<S: Simd, T: Arithmetic>(_: S) -> usize {
            T::Vector::<S>::LEN
        }
        dispatch!(level, simd => count::<_, Self>(simd))
    }
}

impl Cost for u8 {}
impl Cost for f32 {}

/// The cost of a jump between labels: 0 up to `free`, then `linear·d + quadratic·d²` up to `cap`.
#[derive(Clone, Copy, Debug)]
pub struct Curve {
    pub free: f64,
    pub linear: f64,
    pub quadratic: f64,
    pub cap: f64,
}

impl Curve {
    #[inline(always)]
    pub fn at(&self, jump: usize) -> f64 {
        self.of(jump as f64, (jump as f64).powi(2))
    }

    #[inline(always)]
    pub fn between(&self, a: i32, b: i32) -> f64 {
        let jump = (f64::from(a) - f64::from(b)).abs();
        self.of(jump, jump * jump)
    }

    /// The cost of a jump with this L1 length and this squared Euclidean length.
    #[inline(always)]
    pub fn of(&self, length: f64, squared: f64) -> f64 {
        let cost = self.linear * length + self.quadratic * squared;
        if length <= self.free {
            0.0
        } else if cost < self.cap {
            cost
        } else {
            self.cap
        }
    }
}

/// The labels of a vector of pixels. Bytes fill both halves, and floats the start of the first.
pub type Labels<S> = [<S as Simd>::i16s; 2];

/// The private side of [`Cost`].
pub trait Arithmetic: SimdElement + Pod + Send + Sync + Into<f64> {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
    /// A [`Curve`] in the form that [`Self::jump`] reads.
    type Jumps: Copy + Sync;
    /// No cost is higher.
    const HIGHEST: Self;

    fn from_f64(cost: f64) -> Self;
    fn from_labels<S: Simd>(labels: Labels<S>) -> Self::Vector<S>;
    /// Undoes [`Self::from_labels`] for labels from 0 to 255.
    fn to_labels<S: Simd>(vector: Self::Vector<S>) -> Labels<S>;
    fn plus<S: Simd>(a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn jumps(curve: Curve) -> Result<Self::Jumps>;
    /// The cost of the jump between labels `a` and `b`.
    fn jump<S: Simd>(jumps: &Self::Jumps, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
}

impl Arithmetic for u8 {
    type Vector<S: Simd> = S::u8s;
    type Jumps = [u8; 16];
    const HIGHEST: Self = u8::MAX;

    fn from_f64(cost: f64) -> Self {
        cost.round() as u8
    }

    #[inline(always)]
    fn from_labels<S: Simd>([low, high]: Labels<S>) -> S::u8s {
        low.narrow(high).cast_unsigned()
    }

    #[inline(always)]
    fn to_labels<S: Simd>(vector: S::u8s) -> Labels<S> {
        let (low, high) = vector.widen();
        [low.bitcast(), high.bitcast()]
    }

    #[inline(always)]
    fn plus<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
        a.saturating_add(b)
    }

    #[inline(always)]
    fn times<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
        let (low, high) = a.widening_mul(b);
        low.saturating_narrow(high)
    }

    fn jumps(curve: Curve) -> Result<[u8; 16]> {
        let table = std::array::from_fn(|jump| Self::from_f64(curve.at(jump)));
        ensure!(
            table[15] == Self::from_f64(curve.at(u16::MAX.into())),
            "pairwise",
            "still grows after a jump of 15; byte costs over candidates need a cap below that"
        );
        Ok(table)
    }

    #[inline(always)]
    fn jump<S: Simd>(table: &[u8; 16], a: S::u8s, b: S::u8s) -> S::u8s {
        let table = S::u8s::block_splat(u8x16::from_slice(a.token(), table));
        table.swizzle_dyn_within_blocks((a - b).cast_signed().unsigned_abs().min(15))
    }
}

impl Arithmetic for f32 {
    type Vector<S: Simd> = S::f32s;
    type Jumps = [f32; 4];
    const HIGHEST: Self = f32::INFINITY;

    fn from_f64(cost: f64) -> Self {
        cost as f32
    }

    #[inline(always)]
    fn from_labels<S: Simd>([low, _]: Labels<S>) -> S::f32s {
        low.widen().0.to_float()
    }

    #[inline(always)]
    fn to_labels<S: Simd>(vector: S::f32s) -> Labels<S> {
        let whole: S::i32s = vector.to_int();
        [whole.narrow(whole); 2]
    }

    #[inline(always)]
    fn plus<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a + b
    }

    #[inline(always)]
    fn times<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a * b
    }

    fn jumps(curve: Curve) -> Result<[f32; 4]> {
        Ok([curve.free, curve.linear, curve.quadratic, curve.cap].map(|value| value as f32))
    }

    #[inline(always)]
    fn jump<S: Simd>(&[free, linear, quadratic, cap]: &[f32; 4], a: S::f32s, b: S::f32s) -> S::f32s {
        let jump = (a - b).abs();
        let cost = ((jump * quadratic + linear) * jump).min(cap);
        jump.simd_gt(free).select(cost, S::f32s::splat(a.token(), 0.0))
    }
}
