//! From an image's own values to grey levels.

use fearless_simd::prelude::*;

use super::input::{Screened, Value};
use super::survey::{SAMPLES, Survey};
use super::{Image, tone_curve};
use crate::error::{Result, ensure};
use crate::grid::{MAX_LANES, load};
use crate::runtime::Runtime;

/// How values become grey levels from 0 to 255: one rising curve for all colours, or one for each band.
///
/// A `(black, white)` pair converts into the straight line between those values, which clips any others.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
pub struct Scale {
    curves: Vec<Curve>,
}

/// A polyline that is level past its ends.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
pub(crate) struct Curve {
    /// Values, and their grey levels.
    knots: Vec<(f64, f64)>,
    /// Where the curve is steepest. Values are measured from here before they lose precision.
    origin: f64,
    /// The width of a grey level, where the curve is neither capped nor raised. It is 0 for a blank image.
    unit: f64,
}

impl From<(f64, f64)> for Scale {
    fn from((black, white): (f64, f64)) -> Self {
        Self { curves: vec![Curve::liclip(black, white)] }
    }
}

impl Scale {
    /// One scale for all the `images`, from their unmasked values.
    ///
    /// On an ordinary image it is linear from the lowest value to the highest. Outliers get a bounded share of the
    /// levels, and the shadows of a high dynamic range keep their detail.
    pub fn measure(images: &[Image], runtime: &Runtime) -> Result<Self> {
        let survey = |image: &Image| Survey::new(&image.clone().screen("image", runtime)?, SAMPLES, runtime);
        Self::fit(&images.iter().map(survey).collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), None)
    }

    /// That of the surveyed images, unless a `value_range` is given.
    pub(crate) fn fit(surveys: &[&Survey], value_range: Option<(f64, f64)>) -> Result<Self> {
        let count = surveys.first().map_or(1, |survey| survey.curves());
        ensure!(
            surveys.iter().all(|survey| survey.curves() == count),
            "images",
            "differ in their numbers of bands"
        );
        let fitted = || Self { curves: (0..count).map(|index| tone_curve::fit(surveys, index)).collect() };
        Ok(value_range.map_or_else(fitted, Self::from))
    }

    pub(crate) fn curve(&self, index: usize) -> &Curve {
        &self.curves[index.min(self.curves.len() - 1)]
    }

    /// The width of a grey level in the image's own units, for most of its values.
    pub(crate) fn unit(&self) -> f64 {
        self.curves.iter().map(|curve| curve.unit / self.curves.len() as f64).sum()
    }

    pub(crate) fn is_straight(&self) -> bool {
        self.curves.iter().all(|curve| curve.knots.len() == 2)
    }

    /// The most grey levels by which the two differ at any value.
    pub(crate) fn distance(&self, other: &Self) -> f64 {
        let apart = |(a, b): (&Curve, &Curve)| {
            a.knots
                .iter()
                .chain(&b.knots)
                .map(|&(value, _)| (a.at(value) - b.at(value)).abs())
                .fold(0.0, f64::max)
        };
        self.curves.iter().zip(&other.curves).map(apart).fold(0.0, f64::max)
    }

    /// The curves in the form that runs on an image's pixels.
    pub(super) fn for_image(&self, image: &Screened) -> Result<Vec<Ramps>> {
        let count = self.curves.len();
        ensure!(
            count == 1 || count == image.curves(),
            "scale",
            "is for {count} bands; expected {}",
            image.curves()
        );
        self.curves.iter().map(Ramps::new).collect()
    }
}

impl Curve {
    fn liclip(black: f64, white: f64) -> Self {
        Self::new(vec![(black, 0.0), (white, 255.0)], white / 255.0 - black / 255.0)
    }

    pub(super) fn new(knots: Vec<(f64, f64)>, unit: f64) -> Self {
        let steepest =
            knots.windows(2).max_by(|a, b| slope(a).total_cmp(&slope(b))).expect("there are two knots");
        Self { origin: steepest[0].0, knots, unit }
    }

    /// Where the curve is steepest, and the width that 255 ordinary levels have.
    pub fn body(&self) -> (f64, f64) {
        (self.origin, 255.0 * self.unit)
    }

    pub fn at(&self, value: f64) -> f64 {
        interpolate(&self.knots, value)
    }
}

/// Halving first keeps the width finite.
fn slope(ends: &[(f64, f64)]) -> f64 {
    (0.5 * (ends[1].1 - ends[0].1) / (0.5 * ends[1].0 - 0.5 * ends[0].0)).min(f64::MAX)
}

/// The value at `x` of the polyline through `knots`, which rise in their first number. It is level past its ends.
pub(crate) fn interpolate(knots: &[(f64, f64)], x: f64) -> f64 {
    let next = knots.partition_point(|knot| knot.0 <= x);
    let ((x0, y0), (x1, y1)) = (knots[next.saturating_sub(1)], knots[next.min(knots.len() - 1)]);
    if x1 > x0 { y0 + (y1 - y0) * ((x - x0) / (x1 - x0)) } else { y0 }
}

/// A curve as a sum of clipped ramps, which needs no search and so runs in vectors.
pub(super) struct Ramps {
    origin: f64,
    gain: f64,
    /// Each one's start, slope and height, in `(value - origin) × gain`.
    ramps: Vec<[f32; 3]>,
}

/// Values are clipped to this after the gain, so that no product overflows.
const FAR: f32 = 1e30;

impl Ramps {
    /// Levels are computed in whole groups of this many.
    pub const GROUP: usize = MAX_LANES;

    fn new(Curve { knots, origin, .. }: &Curve) -> Result<Self> {
        let (low, high) = (knots[0].0, knots[knots.len() - 1].0);
        ensure!(
            low < high && low.is_finite() && high.is_finite(),
            "value_range",
            "is ({low}, {high}); expected a low value, then a higher one"
        );
        let gain = knots.windows(2).map(slope).fold(0.0, f64::max);
        let place = |value: f64| (((value - origin) * gain) as f32).clamp(-FAR, FAR);
        let ramp = |ends: &[(f64, f64)]| {
            let (start, end, height) = (place(ends[0].0), place(ends[1].0), (ends[1].1 - ends[0].1) as f32);
            // Far from the origin, a narrow ramp may round to nothing. It is then a step on the origin's side.
            let (start, end) = if start > 0.0 {
                (start.min(end.next_down()), end)
            } else {
                (start, end.max(start.next_up()))
            };
            [start, (height / (end - start)).min(1e6), height]
        };
        Ok(Self { origin: *origin, gain, ramps: knots.windows(2).map(ramp).collect() })
    }

    /// Writes the values' grey levels to the start of `out`, which holds whole groups. NaN becomes 0.
    #[inline(always)]
    pub fn levels<S: Simd, T: Value>(
        &self,
        simd: S,
        values: impl ExactSizeIterator<Item = T>,
        out: &mut [f32],
    ) {
        let (lanes, out) = (S::f32s::LEN, &mut out[..values.len().next_multiple_of(Self::GROUP)]);
        let (origin, gain) = (self.origin as f32, self.gain as f32);
        // A straight line needs only to be clipped. Comparisons put NaN at the low end on every instruction set.
        let (low, high) = if self.ramps.len() == 1 { (0.0, 255.0) } else { (-FAR, FAR) };
        let clip = |place: f32| {
            let place = if place > low { place } else { low };
            if place < high { place } else { high }
        };
        // Single precision is three times as fast, where it loses nothing.
        if size_of::<T>() <= 4
            && gain.is_normal()
            && (f64::from(origin) - self.origin).abs() * self.gain < 1e-4
        {
            out.iter_mut()
                .zip(values)
                .for_each(|(out, value)| *out = clip((value.into() as f32 - origin) * gain));
        } else {
            let place = |value: T| ((value.into() - self.origin) * self.gain) as f32;
            out.iter_mut().zip(values).for_each(|(out, value)| *out = clip(place(value)));
        }
        for out in out.chunks_exact_mut(4 * lanes).filter(|_| self.ramps.len() > 1) {
            let mut sums = [S::f32s::splat(simd, 0.0); 4];
            for &[start, slope, height] in &self.ramps {
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum +=
                        ((load::<S, S::f32s>(simd, out, part * lanes) - start) * slope).max(0.0).min(height);
                }
            }
            for (sum, out) in sums.iter().zip(out.chunks_exact_mut(lanes)) {
                sum.store_slice(out);
            }
        }
    }
}
