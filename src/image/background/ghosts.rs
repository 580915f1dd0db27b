//! Telling objects from ghosts: the places that objects in the model have left.
//!
//! An object's outline is an edge in the frame. A ghost's is an edge in the model, and not in the frame.

use ndarray::{ArrayView2, ArrayView3};

use crate::error::{Result, ensure_shape};
use crate::grid::Rows;
use crate::runtime::Buffer2;

/// How far around a region learning is slowed, and how far either side of an outline its step is measured.
const MARGIN: usize = 2;
/// A region is a ghost if its outline is this much stronger in the model than in the frame.
const GHOSTLY: f32 = 1.15;

/// What a pixel shows, which decides how fast it is learnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The background.
    Background,
    /// An object, or its margin.
    Object,
    /// Background that the model has wrong.
    Ghost,
}

/// Consecutive foreground pixels of a row.
struct Run {
    y: usize,
    start: usize,
    end: usize,
    /// An earlier run of the same region, or its own index.
    parent: usize,
    /// The steps across its ends in the frame and in the model.
    steps: [f32; 2],
}

/// Each pixel's [`Kind`], from the connected regions of a mask of zeros and ones.
pub fn sort_regions(
    mask: ArrayView2<i16>,
    frame: ArrayView3<f32>,
    model: ArrayView3<f32>,
) -> Result<Buffer2<u8>> {
    super::check(frame.shape(), model.shape())?;
    let (height, planes, width) = frame.dim();
    ensure_shape("mask", mask.shape(), &[height, width])?;
    let (mut runs, sources) = (find_runs(mask), [frame, model].map(Rows::new));
    for index in 0..runs.len() {
        let Run { y, start, end, .. } = runs[index];
        let steps = sources.each_ref().map(|source| {
            // The intensity and the colour differences, not the slopes.
            let levels = source
                .row(y)
                .chunks_exact(width)
                .take(planes)
                .enumerate()
                .filter(|(plane, _)| !(1..3).contains(plane));
            let across = |row: &[f32], x: usize| {
                (row[x.saturating_sub(MARGIN + 1)] - row[(x + MARGIN).min(width - 1)]).abs()
            };
            levels
                .flat_map(|(_, row)| [across(row, start), across(row, end)])
                .filter(|step| step.is_finite())
                .sum::<f32>()
        });
        let root = root(&mut runs, index);
        runs[root].steps = [0, 1].map(|source| runs[root].steps[source] + steps[source]);
    }

    let mut kinds = Buffer2::zeroed((height, width))?;
    let out = kinds.as_mut_slice();
    // Objects last, so that they keep their margins.
    for kind in [Kind::Ghost, Kind::Object] {
        for run in &runs {
            let [in_frame, in_model] = runs[run.parent].steps;
            if (in_model > GHOSTLY * in_frame) == (kind == Kind::Ghost) {
                for y in run.y.saturating_sub(MARGIN)..height.min(run.y + MARGIN + 1) {
                    out[y * width..][run.start.saturating_sub(MARGIN)..width.min(run.end + MARGIN)]
                        .fill(kind as u8);
                }
            }
        }
    }
    Ok(kinds)
}

/// The runs of a mask, each joined to those that it touches in the row above.
fn find_runs(mask: ArrayView2<i16>) -> Vec<Run> {
    let (rows, mut runs, mut above) = (Rows::new(mask), Vec::<Run>::new(), 0);
    for y in 0..mask.nrows() {
        let (row, first, mut end) = (rows.row(y), runs.len(), 0);
        while let Some(start) = next_where(row, end, true) {
            end = next_where(row, start, false).unwrap_or(row.len());
            let index = runs.len();
            runs.push(Run { y, start, end, parent: index, steps: [0.0; 2] });
            above += runs[above..first].partition_point(|run| run.end < start);
            for other in above..above + runs[above..first].partition_point(|run| run.start <= end) {
                let roots = [root(&mut runs, other), root(&mut runs, index)];
                runs[roots[0].max(roots[1])].parent = roots[0].min(roots[1]);
            }
        }
        above = first;
    }
    runs
}

/// The first pixel from `from` on that is, or is not, foreground. It skips uniform stretches a vector at a time.
fn next_where(row: &[i16], from: usize, foreground: bool) -> Option<usize> {
    let lacks_it =
        |stretch: &&[i16; 16]| stretch.iter().fold(true, |all, &label| all & ((label != 0) != foreground));
    let from = from + 16 * row[from..].as_chunks().0.iter().take_while(lacks_it).count();
    row[from..].iter().position(|&label| (label != 0) == foreground).map(|offset| from + offset)
}

/// The first run of a run's region, which becomes its parent.
fn root(runs: &mut [Run], index: usize) -> usize {
    while runs[index].parent != runs[runs[index].parent].parent {
        runs[index].parent = runs[runs[index].parent].parent;
    }
    runs[index].parent
}
