//! What is known before matching, as costs on the disparities that go against it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::GRAIN;
use super::confidence::VALID;
use super::level::Level;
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
            let crossed = lowest.iter().zip(highest).find(|(low, high)| low > high);
            ensure!(
                crossed.is_none(),
                "disparity_range",
                "has {:?} at a pixel; expected the lowest first",
                crossed.unwrap()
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
            let mut sites =
                Array2::from_elem(shape, Site { low: i16::MAX, high: i16::MIN, penalty: OUT_OF_BOUNDS });
            let ends = if is_mirrored { [self.highest, self.lowest] } else { [self.lowest, self.highest] };
            match ends[0] {
                Some(map) => each_pixel(map, side, is_mirrored, &mut sites, |site, end| {
                    site.low =
                        site.low.min(if end.is_nan() { i16::MIN } else { (end * scale).floor() as i16 });
                }),
                None => sites.map_inplace(|site| site.low = i16::MIN),
            }
            match ends[1] {
                Some(map) => each_pixel(map, side, is_mirrored, &mut sites, |site, end| {
                    site.high =
                        site.high.max(if end.is_nan() { i16::MAX } else { (end * scale).ceil() as i16 });
                }),
                None => sites.map_inplace(|site| site.high = i16::MAX),
            }
            found.push(Expectation::of(sites, false)?);
        }
        if let Some(hints) = self.hints {
            let guide = if cell == 1 { level.left } else { level.left.halved(runtime)? };
            let sites = spread(
                hints,
                (side, is_mirrored),
                guide.pixels(),
                |hint| around(hint, tuning.hint),
                (tuning.hint_reach.0, tuning.hint_fading),
            );
            found.push(Expectation::of(sites, true)?);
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
    ) {
        let (Some(hints), tuning) = (self.hints, &level.tuning.priors) else { return };
        let site = |hint: f32| Site::near(if is_mirrored { -hint } else { hint }, u8::MAX);
        let sites = spread(
            hints,
            (1, is_mirrored),
            level.left.pixels(),
            site,
            (tuning.hint_reach.1, tuning.hint_fading),
        );
        for ((own, &chance), site) in disparity.iter_mut().zip(confidence).zip(&sites) {
            let hint = site.low.saturating_add(1);
            let is_possible = (level.range.0..=level.range.1).contains(&hint);
            if is_possible
                && chance * chance * f32::from(u8::MAX) < site.penalty.into()
                && (*own - f32::from(hint)).abs() > 2.0
            {
                *own = hint.into();
            }
        }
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

/// Passes each of a map's values to `visit`, with the site of `side`² pixels that it lies in.
fn each_pixel(
    map: ArrayView2<f32>,
    side: usize,
    is_mirrored: bool,
    sites: &mut Array2<Site>,
    visit: impl Fn(&mut Site, f32),
) {
    for (y, row) in if is_mirrored { Turn::Mirror.of(map) } else { map }.outer_iter().enumerate() {
        let sites = sites.row_mut(y / side).into_slice().expect("rows are contiguous");
        row.iter().enumerate().for_each(|(x, &value)| visit(&mut sites[x >> side.ilog2()], value));
    }
}

/// Gives each site of `side`² pixels the hint that is most like it in `guide`, with less say the farther and the less alike.
fn spread(
    map: ArrayView2<f32>,
    (side, is_mirrored): (usize, bool),
    guide: ArrayView2<u8>,
    site: impl Fn(f32) -> Site,
    (reach, fading): (usize, u8),
) -> Array2<Site> {
    let (shape @ (height, width), guide) = (guide.dim(), Rows::new(guide));
    let mut hints = Array2::default(shape);
    each_pixel(map, side, is_mirrored, &mut hints, |own, hint| {
        *own = if hint.is_finite() { site(hint) } else { *own }
    });
    let (reach, fading) = ((reach / side).max(1), u32::from(fading));
    let (mut sites, mut distances) = (vec![Site::default(); height * width], vec![fading; height * width]);
    let per_step = fading.div_ceil(4 * reach as u32);
    for ((y, x), hint) in hints.indexed_iter().filter(|(_, hint)| hint.penalty > 0) {
        let (own, columns) = (guide.row(y)[x], x.saturating_sub(reach)..width.min(x + reach + 1));
        for row in y.saturating_sub(reach)..height.min(y + reach + 1) {
            let (sites, distances) =
                (&mut sites[row * width..][columns.clone()], &mut distances[row * width..][columns.clone()]);
            for ((column, site), nearest) in columns.clone().zip(sites).zip(distances) {
                let steps = (y.abs_diff(row) + x.abs_diff(column)) as u32;
                let distance = u32::from(own.abs_diff(guide.row(row)[column])) + steps * per_step;
                (*site, *nearest) = if distance < *nearest { (*hint, distance) } else { (*site, *nearest) };
            }
        }
    }
    for (site, distance) in sites.iter_mut().zip(distances) {
        site.penalty = (u32::from(site.penalty) * (fading - distance) / fading) as u16;
    }
    Array2::from_shape_vec(shape, sites).expect("there is one for each")
}

impl Expectation {
    /// The same for every cell of a level.
    pub fn everywhere(level: &Level, (low, high): (i16, i16), penalty: u8) -> Result<Self> {
        Self::of(
            Array2::from_elem(
                level.shape().map(|side| side.div_ceil(2)),
                Site { low, high, penalty: penalty.into() },
            ),
            false,
        )
    }

    fn of(given: Array2<Site>, vouches: bool) -> Result<Self> {
        let mut sites = Buffer2::new(given.dim())?;
        sites.view_mut().assign(&given);
        Ok(Self { sites, vouches })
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
