//! What is known before matching, as costs on the disparities that go against it.

use std::cmp::Ordering::Greater;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::GRAIN;
use super::confidence::VALID;
use super::level::Level;
use super::spread::Spread;
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{MAX_LANES, Rows, View2, flat, load};
use crate::image::Turn;
use crate::model::BandCosts;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// What a cell pays for a disparity past its bounds: more than any match and its neighbours can save.
const OUT_OF_BOUNDS: u16 = 200;

/// What is already known of a pair's disparities. Every map has the left image's shape, with NaN where it says nothing.
///
/// Fill in the rest with `..Priors::default()`, since more may come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Priors<'a> {
    /// Each pixel's lowest disparity, as from a terrain model.
    pub lowest: Option<View2<'a, f32>>,
    /// Its highest.
    pub highest: Option<View2<'a, f32>>,
    /// Disparities that are known roughly at some pixels, as from a lidar. The images can overrule them.
    pub hints: Option<View2<'a, f32>>,
    /// The disparity and the confidence of a video's previous frame, which steady this one's confidence.
    pub previous: Option<(View2<'a, f32>, View2<'a, f32>)>,
}

/// For each site of a grid: a span of disparities, and what any other costs.
pub(super) struct Expectation {
    sites: Buffer2<Site>,
    /// Whether a match that agrees with it needs no other check.
    pub vouches: bool,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Site {
    low: i16,
    high: i16,
    /// It fits a byte.
    penalty: u16,
}

impl Site {
    fn near(disparity: f32, penalty: u8) -> Self {
        let nearest = (disparity + 32_768.5) as i32 - 32_768;
        let [low, high] = [-1, 1].map(|step| (nearest + step).clamp(-32_768, 32_767) as i16);
        Self { low, high, penalty: penalty.into() }
    }
}

impl Priors<'_> {
    pub(super) fn check(&self, shape: [usize; 2]) -> Result<()> {
        let (disparity, confidence) = self.previous.unzip();
        let names = ["disparity_range", "disparity_range", "hints", "init", "init"];
        for (name, map) in
            names.into_iter().zip([self.lowest, self.highest, self.hints, disparity, confidence])
        {
            map.map_or(Ok(()), |map| ensure_shape(name, map.shape(), &shape))?;
        }
        if let Some((lowest, highest)) = self.lowest.zip(self.highest) {
            let (lowest, highest) = (flat(lowest), flat(highest));
            let ends = || lowest.iter().zip(&*highest);
            ensure!(
                ends().fold(true, |all, (low, high)| all & (low.partial_cmp(high) != Some(Greater))),
                "disparity_range",
                "has {:?} at a pixel; expected the lowest first",
                ends().find(|(low, high)| low > high).expect("just seen")
            );
        }
        Ok(())
    }

    /// For the sites of a level that is `halvings` coarser than the maps, which are `cell` of its pixels a side.
    pub(super) fn expectations(
        &self,
        level: &Level,
        (halvings, cell): (u32, usize),
        is_mirrored: bool,
        runtime: &Runtime,
    ) -> Result<Vec<Expectation>> {
        let (side, tuning) = (cell << halvings, &level.tuning.priors);
        let scale = if is_mirrored { -1.0 } else { 1.0 } / (1 << halvings) as f32;
        let shape = level.shape().map(|length| length.div_ceil(cell));
        // A site of one pixel has half the evidence of a cell.
        let weighed = |penalty: u8| if cell == 1 { penalty.div_ceil(2) } else { penalty };
        let around = |disparity: f32, penalty: u8| Site::near(disparity * scale, weighed(penalty));
        let mut found = Vec::new();
        if self.lowest.is_some() || self.highest.is_some() {
            let [lowest, highest] =
                if is_mirrored { [self.highest, self.lowest] } else { [self.lowest, self.highest] };
            // Each end is first made a highest one.
            let reach = |map: Option<View2<f32>>, scale: f32| {
                let further =
                    |own: f32, end: f32| own.max(if end.is_nan() { f32::INFINITY } else { end * scale });
                map.map(|map| pool(map, (side, is_mirrored), f32::NEG_INFINITY, further, runtime)).transpose()
            };
            let ends = [reach(lowest, -scale)?, reach(highest, scale)?];
            let sites = runtime.build_rows(shape, |rows, out| {
                for (site, out) in (rows.start * shape[1]..).zip(out) {
                    let [low, high] = ends
                        .each_ref()
                        .map(|end| end.as_ref().map_or(f32::INFINITY, |end| end.as_slice()[site]));
                    *out =
                        Site { low: (-low).floor() as i16, high: high.ceil() as i16, penalty: OUT_OF_BOUNDS };
                }
                Ok(())
            })?;
            found.push(Expectation { sites, vouches: false });
        }
        if let Some(hints) = self.hints {
            let guide = if cell == 1 { level.left } else { level.left.halved(runtime)? };
            let last_known = |own: f32, hint: f32| if hint.is_finite() { hint } else { own };
            let hints = pool(hints, (side, is_mirrored), f32::NAN, last_known, runtime)?;
            let spread = Spread::new(
                hints.view(),
                guide.pixels(),
                (tuning.hint_reach.0 / side).max(1),
                tuning.hint_fading,
            );
            let sites = runtime.build_rows(shape, |rows, out: &mut [Site]| {
                out.fill(Site::default());
                spread.over(rows, runtime, |site, hint, distance| {
                    let near = around(hint, tuning.hint);
                    out[site] = Site { penalty: spread.faded(near.penalty, distance), ..near };
                });
                Ok(())
            })?;
            found.push(Expectation { sites, vouches: true });
        }
        Ok(found)
    }

    /// Gives a pixel of the finest `level` its nearest hint if the two disagree, and the hint has more say than it.
    pub(super) fn overrule(
        &self,
        level: &Level,
        is_mirrored: bool,
        disparity: &mut [f32],
        confidence: &[f32],
        runtime: &Runtime,
    ) -> Result<()> {
        let (Some(hints), tuning) = (self.hints, &level.tuning.priors) else { return Ok(()) };
        let hints = if is_mirrored { Turn::Mirror.of(hints) } else { hints };
        let spread = Spread::new(hints, level.left.pixels(), tuning.hint_reach.1, tuning.hint_fading);
        let (width, step) = (hints.ncols(), Runtime::rows_per_task(hints.ncols()));
        let bands = disparity.chunks_mut(step * width).zip(confidence.chunks(step * width));
        runtime.for_each(bands.enumerate(), |(task, (disparity, confidence))| {
            spread.over(
                task * step..task * step + disparity.len() / width,
                runtime,
                |pixel, hint, distance| {
                    let (hint, own, chance) =
                        (if is_mirrored { -hint } else { hint }, &mut disparity[pixel], confidence[pixel]);
                    let hint = Site::near(hint, 0).low.saturating_add(1);
                    if (*own - f32::from(hint)).abs() > 2.0
                        && (level.range.0..=level.range.1).contains(&hint)
                        && chance * chance * f32::from(u8::MAX)
                            < spread.faded(u8::MAX.into(), distance).into()
                    {
                        *own = hint.into();
                    }
                },
            );
            Ok(())
        })
    }

    /// Keeps a result within its bounds and its `mask`, steadies the confidence where the disparity has not changed,
    /// and leaves only the confident pixels `valid`.
    pub(super) fn settle(
        &self,
        (disparity, confidence, valid): (&mut [f32], &mut [f32], &mut [bool]),
        mask: Option<&[bool]>,
        memory: f32,
        runtime: &Runtime,
    ) -> Result<()> {
        let (before, trust) = self.previous.unzip();
        let maps = [self.lowest, self.highest, before, trust].map(|map| map.map(flat).unwrap_or_default());
        let parts =
            disparity.chunks_mut(GRAIN).zip(confidence.chunks_mut(GRAIN)).zip(valid.chunks_mut(GRAIN));
        runtime.for_each(parts.enumerate(), |(task, ((disparity, confidence), valid))| {
            let [lowest, highest, before, trust] = maps.each_ref().map(|map| map.get(task * GRAIN..).unwrap_or_default());
            dispatch!(runtime.simd(), _ => {
                for (ends, keep) in [(lowest, f32::max as fn(f32, f32) -> f32), (highest, f32::min)] {
                    disparity.iter_mut().zip(ends).filter(|(_, end)| end.is_finite()).for_each(|(own, &end)| *own = keep(*own, end));
                }
                for ((own, &now), (&trust, &before)) in confidence.iter_mut().zip(&*disparity).zip(trust.iter().zip(before)) {
                    let is_same = ((now - before).abs() <= 2.0) & (0.0..=1.0).contains(&trust);
                    *own += memory * if is_same { trust - *own } else { 0.0 };
                }
                let used = mask.map_or(&[][..], |mask| &mask[task * GRAIN..]);
                for ((disparity, confidence), &used) in disparity.iter_mut().zip(&mut *confidence).zip(used) {
                    (*disparity, *confidence) = if used { (*disparity, *confidence) } else { (f32::NAN, 0.0) };
                }
                valid.iter_mut().zip(confidence).for_each(|(flag, chance)| *flag &= *chance >= VALID);
            });
            Ok(())
        })
    }
}

/// What `add` makes of a map's values in each site of `side`² pixels, in reading order.
fn pool(
    map: ArrayView2<f32>,
    (side, is_mirrored): (usize, bool),
    empty: f32,
    add: impl Fn(f32, f32) -> f32 + Sync,
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let ((height, width), map) = (map.dim(), Rows::new(if is_mirrored { Turn::Mirror.of(map) } else { map }));
    runtime.build_rows((height.div_ceil(side), width.div_ceil(side)), |rows, out| {
        out.fill(empty);
        for (row, sites) in rows.zip(out.chunks_exact_mut(width.div_ceil(side))) {
            for y in row * side..height.min((row + 1) * side) {
                for (site, values) in sites.iter_mut().zip(map.row(y).chunks(side)) {
                    *site = values.iter().fold(*site, |own, &value| add(own, value));
                }
            }
        }
        Ok(())
    })
}

impl Expectation {
    /// The same for every cell of a level.
    pub fn everywhere(level: &Level, (low, high): (i16, i16), penalty: u8) -> Result<Self> {
        let mut sites = Buffer2::new(level.shape().map(|side| side.div_ceil(2)))?;
        sites.as_mut_slice().fill(Site { low, high, penalty: penalty.into() });
        Ok(Self { sites, vouches: false })
    }

    /// Within 1 of the disparity that `site` gives for each site of a grid, with its penalty.
    pub fn near(
        [height, width]: [usize; 2],
        site: impl Fn(usize, usize) -> (f32, u8) + Sync,
        runtime: &Runtime,
    ) -> Result<Self> {
        let sites = runtime.build_rows((height, width), |rows, out| {
            for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
                for (x, out) in out.iter_mut().enumerate() {
                    let (disparity, penalty) = site(y, x);
                    *out = Site::near(disparity, penalty);
                }
            }
            Ok(())
        })?;
        Ok(Self { sites, vouches: false })
    }

    pub fn agrees(&self, site: (usize, usize), disparity: i16) -> bool {
        let Site { low, high, penalty } = self.sites.view()[site];
        penalty > 0 && (low..=high).contains(&disparity)
    }
}

/// The costs of a range of disparities from `first` up, plus those of some expectations.
pub(super) struct Guided<'a> {
    pub costs: &'a dyn BandCosts<u8>,
    pub first: i16,
    pub expectations: &'a [Expectation],
}

impl BandCosts<u8> for Guided<'_> {
    fn shape(&self) -> [usize; 3] {
        self.costs.shape()
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        self.costs.fill_band(top, band, runtime)?;
        for expectation in self.expectations {
            dispatch!(runtime.simd(), simd => self.add(simd, expectation.sites.view(), top, band));
        }
        Ok(())
    }
}

impl Guided<'_> {
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, sites: ArrayView2<Site>, top: usize, band: &mut [u8]) {
        /// Labels that a byte can count.
        const BATCH: usize = 255;
        let (lanes, count) = (S::u8s::LEN, self.shape()[2]);
        let sites = sites.slice_move(ndarray::s![top..sites.nrows().min(top + lanes), ..]);
        for (column, costs) in sites.columns().into_iter().zip(band.chunks_exact_mut(count * lanes)) {
            for (first, costs) in
                (i32::from(self.first)..).step_by(BATCH).zip(costs.chunks_mut(BATCH * lanes))
            {
                let [mut starts, mut ends, mut penalties] = [[0; MAX_LANES]; 3];
                for (lane, site) in column.iter().enumerate() {
                    let place = |disparity: i32| (disparity - first).clamp(0, BATCH as i32) as u8;
                    (starts[lane], ends[lane], penalties[lane]) =
                        (place(site.low.into()), place(i32::from(site.high) + 1), site.penalty as u8);
                }
                let (start, penalty): (S::u8s, S::u8s) = (load(simd, &starts, 0), load(simd, &penalties, 0));
                let (length, zero) =
                    (load::<S, S::u8s>(simd, &ends, 0).saturating_sub(start), S::u8s::splat(simd, 0));
                let (mut place, one) = (zero - start, zero + 1);
                for costs in costs.chunks_exact_mut(lanes) {
                    load::<S, S::u8s>(simd, costs, 0)
                        .saturating_add(place.simd_ge(length).select(penalty, zero))
                        .store_slice(costs);
                    place += one;
                }
            }
        }
    }
}
