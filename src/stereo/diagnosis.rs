//! Saying why a pair matches badly.

use std::fmt;

use ndarray::{ArrayView2, aview1, s};

use super::fast::Matched;
use super::level::Level;
use super::range::Glimpse;
use super::search::Search;
use super::{Calibration, Misalignment, UNKNOWN};
use crate::image::Turn;
use crate::{Result, Runtime};

/// The likely cause of a bad match.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The images seem to be stored on different scales, such as 0 to 1 and 0 to 255.
    DifferentScales,
    /// The right image is higher or lower than the left.
    NotRectified {
        /// How many rows lower it is.
        rows: isize,
    },
    /// The cameras are above each other.
    Vertical,
    /// The left image is the right camera's. The match is good, and its disparities are negative.
    Swapped,
    /// Most disparities lie outside the range.
    OutsideRange {
        /// Where nine tenths of them lie.
        found: (i64, i64),
        /// The range.
        given: (i16, i16),
        /// Whether they are negative, as those of swapped cameras are, and the range is not.
        is_swapped: bool,
    },
    /// Few pixels matched, for another reason.
    FewMatches {
        /// The share that did.
        share: f64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DifferentScales => {
                write!(
                    out,
                    "one image is almost blank beside the other: they are probably stored on different scales"
                )
            }
            Self::NotRectified { rows } => {
                let side = if rows > 0 { "low" } else { "high" };
                write!(
                    out,
                    "the pair is not rectified: the right image is about {} rows too {side}, or the rig is vertical",
                    rows.abs()
                )
            }
            Self::Vertical => write!(
                out,
                "the cameras seem to be above each other: transpose both images of a vertical rig"
            ),
            Self::Swapped => write!(
                out,
                "the disparities are negative: the images are probably swapped. Give a disparity_range if that is meant"
            ),
            Self::OutsideRange { found, given, is_swapped } => {
                let cause =
                    if is_swapped { "the images are probably swapped" } else { "widen it, or leave it out" };
                write!(
                    out,
                    "most disparities seem to lie in {found:?}, outside disparity_range {given:?}: {cause}"
                )
            }
            Self::FewMatches { share } => write!(
                out,
                "only {:.0}% of the pixels matched: the pair is probably not rectified, or not of one scene",
                100.0 * share
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Diagnosis {
    pub warning: Option<Warning>,
    /// Whether no pixel of the match can be trusted.
    pub is_hopeless: bool,
}

impl Diagnosis {
    fn hopeless(warning: Warning) -> Self {
        Self { warning: Some(warning), is_hopeless: true }
    }
}

/// Judges what a pyramid gave, whose finest level is `shrunk` halvings smaller than the calibrated pair.
pub(super) fn diagnose(
    (levels, shrunk): (&[Level], u32),
    (search, matched): (&Search, &Matched),
    calibration: &Calibration,
    runtime: &Runtime,
) -> Result<Diagnosis> {
    let (level, doubt) = (&levels[0], &levels[0].tuning.doubt);
    let (left, right) = (level.left.pixels(), level.right.pixels());
    let kept: f64 =
        [level.left, level.right].iter().map(|grey| grey.mask().map_or(1.0, share_true)).product();
    let is_too_small = level.shape().iter().any(|&side| side < doubt.smallest_side);
    if kept == 0.0 || is_too_small || (is_blank(left) && is_blank(right)) {
        return Ok(Diagnosis::default());
    }
    if calibration.has_two_scales {
        return Ok(Diagnosis::hopeless(Warning::DifferentScales));
    }
    let side = 1_isize << levels.len();
    let sample = search.cells.view().slice_move(s![..;3, ..;3]);
    let visible = matched.visible.slice(s![..;3 * side, ..;3 * side]);
    let found =
        sample.iter().zip(visible).filter(|&(&cell, &is_visible)| cell != UNKNOWN && is_visible).count();
    let share = found as f64 / sample.len() as f64 / kept;
    if share >= doubt.healthy {
        return Ok(Diagnosis::default());
    }

    // The largest plane that a vertical rig sees passes for a misalignment, with no disparity.
    let is_flat = || 2 * sample.iter().filter(|cell| (-1..=1).contains(*cell)).count() > found;
    let is_doubtful =
        share < doubt.doubtful || (calibration.misalignment != Misalignment::default() && is_flat());
    if is_doubtful && is_vertical(level, runtime)? {
        return Ok(Diagnosis::hopeless(Warning::Vertical));
    }
    let rows = if share < doubt.aligned { row_offset(left, right) } else { 0 };
    // Each halving makes the search twice as forgiving.
    if rows.unsigned_abs() >= 1 << levels.len() {
        return Ok(Diagnosis::hopeless(Warning::NotRectified { rows: rows << shrunk }));
    }

    let (low, high) = level.range;
    let sample = matched.disparity.view().slice_move(s![..;16, ..;16]);
    let at_ends = sample.iter().filter(|&&found| found < f32::from(low + 1) || found > f32::from(high - 1));
    if share >= doubt.doubtful && (at_ends.count() as f64) < doubt.piled_up * sample.len() as f64 {
        return Ok(Diagnosis::default());
    }
    let glimpse = Glimpse::new(level, shrunk, runtime)?;
    let (low, high) = (i64::from(low) << shrunk, i64::from(high) << shrunk);
    let inside = glimpse
        .disparities
        .iter()
        .filter(|&&found| low - glimpse.scale < found && found < high + glimpse.scale);
    let (inside, all) = (inside.count() as f64, glimpse.disparities.len() as f64);
    if inside < 0.5 * all {
        let [lowest, median, highest] = [0.05, 0.5, 0.95].map(|share| glimpse.quantile(share).round() as i64);
        let (lowest, highest) = if calibration.is_mirrored { (-highest, -lowest) } else { (lowest, highest) };
        let given = calibration.disparity_range;
        let warning =
            Warning::OutsideRange { found: (lowest, highest), given, is_swapped: median < 0 && given.0 >= 0 };
        return Ok(Diagnosis { warning: Some(warning), is_hopeless: inside <= 0.15 * all });
    }
    Ok(Diagnosis {
        warning: (share < doubt.failed).then_some(Warning::FewMatches { share }),
        is_hopeless: false,
    })
}

/// Whether the transposed pair matches far better, and over more disparities than a mere offset has.
fn is_vertical(level: &Level, runtime: &Runtime) -> Result<bool> {
    let mut small = *level;
    while small.shape().iter().any(|&side| side > level.tuning.thumbnail_width) {
        small = small.halved(runtime)?;
    }
    let [left, right] =
        [small.left.turned(Turn::Transpose, runtime)?, small.right.turned(Turn::Transpose, runtime)?];
    let along = Glimpse::new(&small, 0, runtime)?;
    let across = Glimpse::new(&Level { left: &left, right: &right, ..small }, 0, runtime)?;
    let has_depth = !across.disparities.is_empty() && across.quantile(0.95) > across.quantile(0.05) + 2.0;
    Ok(has_depth && across.misfit < level.tuning.doubt.vertical * along.misfit)
}

pub(super) fn is_blank(image: ArrayView2<u8>) -> bool {
    // The middle row nearly always settles it.
    image.row(image.nrows() / 2).iter().chain(&image).all(|&pixel| pixel == image[[0, 0]])
}

fn share_true(flags: ArrayView2<bool>) -> f64 {
    f64::from(flags.fold(0_u32, |count, &flag| count + u32::from(flag))) / flags.len() as f64
}

/// How many rows lower the right image clearly is, or 0, by the normalised cross-correlation of the rows' sums.
///
/// Those do not depend on disparity.
fn row_offset(left: ArrayView2<u8>, right: ArrayView2<u8>) -> isize {
    let [first, second] = [left, right].map(|image| {
        let sums: Vec<u32> = image
            .outer_iter()
            .map(|row| row.fold(0, |sum: u32, &pixel| sum.wrapping_add(pixel.into())))
            .collect();
        let steps: Vec<f64> =
            sums.windows(2).map(|pair| f64::from(pair[1].wrapping_sub(pair[0]).cast_signed())).collect();
        let mean = steps.iter().map(|step| step.abs()).sum::<f64>() / steps.len() as f64;
        // Without the clipping one strong edge, such as a black border, would decide alone.
        steps.iter().map(|step| (step / (2.0 * mean + 1.0)).tanh()).collect::<Vec<_>>()
    });
    let dot = |a: &[f64], b: &[f64]| {
        let length = a.len().min(b.len());
        aview1(&a[..length]).dot(&aview1(&b[..length]))
    };
    let norm = (dot(&first, &first) * dot(&second, &second)).sqrt() + 1e-9;
    let correlation =
        |rows: isize| dot(&first[(-rows).max(0) as usize..], &second[rows.max(0) as usize..]) / norm;
    let reach = (first.len() / 4).min(256) as isize;
    let shifts = (-reach..=reach).rev().map(|rows| (rows, correlation(rows)));
    let (best, peak) = shifts.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a shift of 0");
    let chance = 3.0 / (first.len() as f64).sqrt();
    if peak > chance.max(0.5).max(correlation(0) + 0.25) { best } else { 0 }
}
