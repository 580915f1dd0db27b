//! The accurate quality: each view tries every disparity at every pixel, and then learns what is occluded.

use ndarray::{ArrayView2, ArrayView3, Axis};

use super::UNKNOWN;
use super::edges::{fading_caps, graded_caps};
use super::fast::{self, Matched};
use super::level::{Level, halvings_for};
use super::occlusion::left_right_check;
use super::photometry::{self, Matches};
use super::pixel_costs::{PixelCosts, Visibility};
use super::priors::{Expectation, Guided};
use super::search::Search;
use super::smoothing::smooth_surfaces;
use super::stencils::{despeckle, median};
use super::tuning::Smoothness;
use super::weighted_median::weighted_median;
use crate::Result;
use crate::image::{gaussian_blur, shrink};
use crate::runtime::{Buffer2, Buffer3, Progress, Runtime};
use crate::solve::bp::sweep_once;

/// The steps of `progress` that [`improve`] takes.
pub(super) const STEPS: usize = 2;

/// Better disparities than the `first` ones that are valid, from each view's `(rows, columns, channels)` colours.
///
/// `expect` gives the priors on a level that is so many halvings coarser.
pub(super) fn improve(
    finest: Level,
    colours: [Buffer3<u8>; 2],
    (first, search, searched): (&Matched, &Search, u32),
    expect: impl Fn(&Level, u32) -> Result<Vec<Expectation>>,
    progress: &mut Progress,
    runtime: &Runtime,
) -> Result<Matched> {
    let tuning = &finest.tuning.accurate;
    let halvings = halvings_for(finest.shape(), finest.range, 1, tuning.largest_search);
    let levels = finest.pyramid(halvings, runtime)?;
    let (coarsest, finer) = levels.split_last().expect("there is the finest");
    let [left, right] = colours.map(|colours| halved(three_channels(colours, runtime)?, halvings, runtime));
    let checked = search.cells.view();
    let matches = Matches::sample(
        (first.disparity.view(), first.visible.view()),
        |y, x| checked[[y >> (1 + searched), x >> (1 + searched)]] != UNKNOWN,
        halvings,
    );
    let (greys, colours) = photometry::equalise(coarsest, [left?, right?], &matches, runtime)?;

    let (low, high) = coarsest.range;
    let forth = View::new(
        Level { left: &greys[0], right: &greys[1], ..*coarsest },
        [&colours[0], &colours[1]],
        runtime,
    )?;
    let mut expectations = expect(coarsest, halvings)?;
    // The first match saw wider and knows of planes, but only guessed at what is occluded.
    let (cells, settled, disparity) =
        (search.cells.as_slice(), search.settled.as_slice(), first.disparity.as_slice());
    let (visible, widths) = (
        first.visible.as_slice().expect("it is contiguous"),
        [finest.shape()[1], search.cells.view().ncols()],
    );
    let site = |y: usize, x: usize| {
        let (y, x, shift) = (y << halvings, x << halvings, 1 + searched);
        let (pixel, cell) = (y * widths[0] + x, (y >> shift) * widths[1] + (x >> shift));
        let is_occluded = cells[cell] == UNKNOWN && settled[cell] != UNKNOWN;
        let penalty = if visible[pixel] && !is_occluded { tuning.first_match } else { 0 };
        (disparity[pixel] * ((1 << halvings) as f32).recip(), penalty)
    };
    expectations.push(Expectation::near(coarsest.shape(), site, runtime)?);
    let swapped = Level { left: &greys[1], right: &greys[0], range: (-high, -low), ..*coarsest };
    let from_left = forth.solve(None, &expectations, tuning.each_view, runtime)?;
    let from_right = View::new(swapped, [&colours[1], &colours[0]], runtime)?.solve(
        None,
        &[],
        tuning.each_view,
        runtime,
    )?;
    progress.advance()?;

    let checked = |own: ArrayView2<i16>, other: ArrayView2<i16>| {
        despeckle(left_right_check(own, other, runtime)?.view(), tuning.support, runtime)
    };
    let (left, right) =
        (checked(from_left.view(), from_right.view())?, checked(from_right.view(), from_left.view())?);
    let whole = forth.solve(
        Some(Visibility { left: left.view(), right: right.view() }),
        &expectations,
        tuning.last,
        runtime,
    )?;
    let mut whole = median(weighted_median(whole.view(), colours[0].view(), runtime)?.view(), runtime)?;
    let believable = checked(whole.view(), from_right.view())?;
    for level in finer.iter().rev() {
        whole = fast::refine_level(level, whole.view(), 2, runtime)?;
    }
    progress.advance()?;
    let matched = fast::finish(&finest, whole.view(), Some((believable.view(), halvings)), runtime)?;
    Ok(Matched { disparity: smooth_surfaces(matched.disparity.view(), tuning.bend, runtime)?, ..matched })
}

/// One camera's side of the problem, with `(3, rows, columns)` colours.
struct View<'a> {
    level: Level<'a>,
    /// Its own, and the other camera's.
    colours: [&'a Buffer3<u8>; 2],
    /// Its own, blurred.
    guide: Buffer3<f32>,
}

impl<'a> View<'a> {
    fn new(level: Level<'a>, colours: [&'a Buffer3<u8>; 2], runtime: &Runtime) -> Result<Self> {
        let floats = runtime.map(colours[0].view().insert_axis(Axis(3)), f32::from)?;
        let guide = gaussian_blur(floats.view(), level.tuning.accurate.guide_blur, runtime)?;
        Ok(Self { level, colours, guide: guide.into_shape(colours[0].view().dim()) })
    }

    fn solve(
        &self,
        visibility: Option<Visibility>,
        expectations: &[Expectation],
        smoothness: Smoothness,
        runtime: &Runtime,
    ) -> Result<Buffer2<i16>> {
        let Self { level, colours, guide } = self;
        let pair = level.pair()?;
        let mut costs = PixelCosts::new(&pair, colours.map(Buffer3::view), level.range.0, level.count())?;
        if let Some(Visibility { left, right }) = &visibility {
            costs = costs.with_visibility(Visibility { left: left.view(), right: right.view() })?;
        }
        let edge = f64::from(level.tuning.accurate.edge) * f64::from(level.noise.max(1.0)).sqrt();
        let caps = fading_caps((smoothness.cap, smoothness.cap_across_edges), edge);
        let caps = graded_caps(guide.view(), &caps, runtime)?;
        let guided = Guided { costs: &costs, first: level.range.0, expectations };
        Ok(sweep_once(&guided, &costs.labels(), &smoothness.pairwise(), caps.map(Buffer2::view), runtime)?
            .labels)
    }
}

/// One or two channels are repeated, and more than three are averaged in thirds.
fn three_channels(colours: Buffer3<u8>, runtime: &Runtime) -> Result<Buffer3<u8>> {
    let (height, width, count) = colours.view().dim();
    if count == 3 {
        return Ok(colours);
    }
    let start = |third: usize| third * (count / 3) + third.min(count % 3);
    runtime.build_rows((height, width, 3), |rows, out| {
        let pixels = colours.as_slice()[rows.start * width * count..].chunks_exact(count);
        for (out, pixel) in out.as_chunks_mut().0.iter_mut().zip(pixels) {
            *out = match *pixel {
                [grey] => [grey; 3],
                [first, second] => [first, second, first],
                _ => [0, 1, 2].map(|third| {
                    let bands = &pixel[start(third)..start(third + 1)];
                    (bands.iter().map(|&band| f32::from(band)).sum::<f32>() / bands.len() as f32)
                        .round_ties_even() as u8
                }),
            };
        }
        Ok(())
    })
}

fn halved(mut colours: Buffer3<u8>, times: u32, runtime: &Runtime) -> Result<Buffer3<u8>> {
    for _ in 0..times {
        let view: ArrayView3<u8> = colours.view();
        let (height, width, channels) = view.dim();
        let half = shrink(view.insert_axis(Axis(0)), [1, 2, 2], runtime)?;
        colours = half.into_shape((height.div_ceil(2), width.div_ceil(2), channels));
    }
    Ok(colours)
}
