//! Coarse-to-fine estimation. On each level, blocks choose whole vectors, and pixels refine them.

use ndarray::{ArrayView3, Axis};

use super::borders::sharpen;
use super::cubic::{Cubic, Kernel};
use super::field::{Cellular, pick};
use super::fusion::fall_back;
use super::matching::{Matches, match_blocks};
use super::polish::polish;
use super::pyramid::halve_image;
use super::resample::double;
use super::tuning::{Effort, MATCHING, Step};
use super::variational::{Fits, Refinement, refine};
use super::{BLOCK, Calibration};
use crate::Result;
use crate::image::GAUSSIAN;
use crate::runtime::{Buffer2, Buffer3, Runtime};

/// This many levels up, a pixel is a block.
pub(super) const BLOCK_LEVELS: usize = 2;

/// Two grey images, with NaN where masked.
pub(super) type Frames = [Buffer2<f32>; 2];

/// What a level hands to the next.
pub(super) struct State {
    pub flow: Buffer3<f32>,
    /// Those of its blocks, forwards and below that backwards. None before the coarsest level.
    pub vectors: Option<Buffer3<i16>>,
    /// The factor that gives the second frame the first's contrast. The coarsest level finds it.
    pub gain: f64,
    /// Whether the flow comes from the user, and so is no likelier for being slow.
    pub is_guided: bool,
}

impl State {
    /// Before the coarsest of `count` levels of frames of this shape, with no motion.
    pub fn still(shape: [usize; 2], count: usize) -> Result<Self> {
        let [rows, columns] = shape.map(|side| side.div_ceil(1 << (count - 1)));
        Ok(Self { flow: Buffer3::zeroed((rows, columns, 2))?, vectors: None, gain: 1.0, is_guided: false })
    }

    /// The same, from a flow at full size that may have NaN.
    pub fn guided(init: ArrayView3<f32>, count: usize, runtime: &Runtime) -> Result<Self> {
        let side = 1 << (count - 1);
        let flow = pick(init.insert_axis(Axis(0)), [1, side, side], [1.0 / side as f32; 2], runtime)?;
        let (_, rows, columns, _) = flow.view().dim();
        Ok(Self { flow: flow.into_shape((rows, columns, 2)), vectors: None, gain: 1.0, is_guided: true })
    }
}

impl Effort {
    /// The number of levels for frames of this shape.
    pub fn count_levels(&self, [height, width]: [usize; 2]) -> usize {
        ((height.min(width) - 1) / (self.coarsest_side - 1)).checked_ilog2().map_or(1, |log| log as usize + 2)
    }
}

/// A Gaussian pyramid for `count` levels of flow, finest first. It goes on to where their blocks are pixels.
pub(super) fn pyramid(
    frames: Frames,
    count: usize,
    is_masked: bool,
    runtime: &Runtime,
) -> Result<Vec<Frames>> {
    let mut levels = vec![frames];
    for index in 0..count + BLOCK_LEVELS - 1 {
        let [first, second] =
            levels[index].each_ref().map(|frame| halve_image(frame, &GAUSSIAN, is_masked, runtime));
        levels.push([first?, second?]);
    }
    Ok(levels)
}

/// What the last search and the last refinement saw.
pub(super) struct Clues {
    matches: Matches,
    /// From the refinement's level to the search's.
    halvings: usize,
    fits: Fits,
}

/// Carries `state` down a [`pyramid`] whose first level is `finest` halvings from full size.
///
/// `last` is the level where the job ends, which in chunks is further down.
pub(super) fn descend(
    (levels, finest, last): (&[Frames], usize, usize),
    state: &mut State,
    (effort, calibration): (&Effort, &Calibration),
    runtime: &Runtime,
) -> Result<Clues> {
    let mut progress = runtime.progress(levels.len() - BLOCK_LEVELS);
    let (mut matches, mut fits) = (None, None);
    for (place, levels) in levels.windows(BLOCK_LEVELS + 1).enumerate().rev() {
        let (index, [first, second], is_first) = (finest + place, &levels[0], state.vectors.is_none());
        let (shape, level) =
            (first.view().dim().into(), &effort.levels[(index - last).min(effort.levels.len() - 1)]);
        if !is_first {
            state.flow = double(state.flow.view(), shape, runtime)?;
        }
        let noise = calibration.noise * MATCHING.halved_noise.powi(index as i32);
        // Frames that are too small for a pyramid are searched like the top of one.
        let search = if is_first { &effort.levels[effort.levels.len() - 1].search } else { &level.search };
        let may_fall_back =
            !is_first && search.is_some() && level.steps.iter().any(|step| matches!(step, Step::FallBack));
        let coarser = may_fall_back.then(|| runtime.copy(state.flow.view())).transpose()?;
        if let Some(search) = search {
            let found = match_blocks(levels, state, search, noise, runtime)?;
            if is_first {
                state.gain = calibration.gain(matched_pixels(&levels[0], state.flow.view(), &found));
            }
            matches = Some((found, place));
        }
        let (cubic, gain) =
            (Cubic::new(second.as_slice(), shape, Kernel::CATMULL_ROM, runtime)?, state.gain as f32);
        let last_warp = level.steps.iter().rposition(|step| matches!(step, Step::Refine(_)));
        for (count, step) in level.steps.iter().enumerate() {
            match step {
                Step::Refine(options) => {
                    let options = Refinement {
                        noise: options.noise + noise.min(MATCHING.largest_noise).powi(2),
                        ..*options
                    };
                    let wants_fits = place == 0 && Some(count) == last_warp;
                    (state.flow, fits) = refine(
                        first.view(),
                        (&cubic, gain),
                        state.flow.view(),
                        &options,
                        wants_fits,
                        runtime,
                    )?;
                }
                Step::Sharpen => {
                    state.flow = sharpen(first.view(), (&cubic, gain), state.flow.view(), runtime)?
                }
                Step::FallBack => {
                    if let (Some(coarser), Some((matches, _))) = (&coarser, &matches) {
                        fall_back(
                            first.view(),
                            (&cubic, gain),
                            (&mut state.flow, coarser.view()),
                            (&matches.is_good, noise),
                            runtime,
                        )?;
                    }
                }
                Step::Polish => polish(&levels[0], &mut state.flow, gain, runtime)?,
            }
        }
        progress.advance()?;
    }
    let (matches, halvings) = matches.expect("some level searches");
    Ok(Clues { matches, halvings, fits: fits.expect("the last warp gives them") })
}

impl Clues {
    /// The confidence of each block of the level that is `last` halvings from full size.
    pub fn chances(&self, effort: &Effort, last: usize, runtime: &Runtime) -> Result<Cellular> {
        let (Self { matches, halvings, fits }, (_, rows, columns)) = (self, self.fits.view().dim());
        let Matches { is_good, costs, details, supports, width } = matches;
        let of_matches = runtime.build_rows((4 * rows, columns), |lines, out| {
            for (line, out) in lines.zip(out.chunks_exact_mut(columns)) {
                let at = ((line % rows) >> halvings) * width;
                match line / rows {
                    0 => repeat(&is_good[at..], *halvings, out),
                    1 => repeat(&costs[at..], *halvings, out),
                    2 => repeat(&details[at..], *halvings, out),
                    _ => repeat(&supports[at..], *halvings, out),
                }
            }
            Ok(())
        })?;
        let mut clues = [fits.as_slice(), of_matches.as_slice()]
            .into_iter()
            .flat_map(|all| all.chunks_exact(rows * columns));
        let clues = std::array::from_fn(|_| clues.next().expect("there are so many"));
        let values = effort.odds.chances(clues, [1, rows, columns], runtime)?;
        Ok(Cellular { values, cell: [1, BLOCK << last, BLOCK << last] })
    }
}

/// Writes each value as often as so many `doublings` make it.
fn repeat<T: Copy + Into<f32>>(values: &[T], doublings: usize, out: &mut [f32]) {
    out.iter_mut().enumerate().for_each(|(x, out)| *out = values[x >> doublings].into());
}

/// Pairs of pixels that show the same, as far as the `matches` know of enough.
///
/// Steps are whole, because interpolation lowers contrast.
fn matched_pixels([first, second]: &Frames, flow: ArrayView3<f32>, matches: &Matches) -> Vec<[f32; 2]> {
    let is_mostly_hidden =
        4 * matches.is_good.iter().filter(|&&is_good| is_good).count() <= matches.is_good.len();
    let ([first, second], mut pairs) = ([first.view(), second.view()], Vec::new());
    // A thousand pixels are plenty.
    let step = (first.len() / 1000).isqrt().max(1);
    for y in (0..first.nrows()).step_by(step) {
        for x in (0..first.ncols()).step_by(step) {
            let end = [(y, 1), (x, 0)]
                .map(|(at, axis)| at.wrapping_add_signed(flow[[y, x, axis]].round() as isize));
            if is_mostly_hidden || matches.is_good[y / BLOCK * matches.width + x / BLOCK] {
                pairs.extend(second.get(end).map(|&other| [first[[y, x]], other]));
            }
        }
    }
    pairs
}
