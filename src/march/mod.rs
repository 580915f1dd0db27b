//! Travel times and distances. In Multi-Label Fast Marching (Sifakis 2000), labels grow until they meet.
//!
//! ```
//! use labelfield::march::{Options, fast_marching};
//! use labelfield::ndarray::{arr0, array};
//!
//! let seeds = array![[1, 0, 0, 0, 2]].into_dyn();
//! let speed = arr0(0.5).into_dyn();
//! let arrival = fast_marching(seeds.view(), speed.view(), &Options::default(), &labelfield::Runtime::new()?)?;
//! assert_eq!(arrival.labels.as_slice(), [1, 1, 1, 2, 2]);
//! assert_eq!(arrival.time.as_slice()[..2], [0.0, 2.0]);
//! # Ok::<(), labelfield::Error>(())
//! ```

mod advance;
mod cell;
mod euclidean;
mod layout;
mod medium;
mod nearest;
mod path;
mod quadratic;
mod queue;
mod scheme;
mod signed;
mod sources;

use ndarray::{ArrayView2, ArrayViewD, IxDyn};

use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, require_memory};
use advance::Advance;
use cell::{Bid, Cell, FIXED};
use layout::Layout;
use medium::{Medium, Spacing, Speeds};
pub use path::path;
use queue::Queue;
use scheme::Scheme;
pub use signed::signed_distance;
use sources::{Front, SeedFronts};

/// How far back the differences in time reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One pixel, as in the paper.
    First,
    /// Two pixels, and factored around points, which is far more accurate where the speed is smooth. At one speed
    /// with no walls, the times are exact.
    Second,
}

/// The options of [`fast_marching`].
#[derive(Clone, Debug)]
pub struct Options<'a> {
    /// The distance between pixels: one for all axes, or one for each.
    pub spacing: Vec<f64>,
    /// The accuracy of the differences.
    pub order: Order,
    /// Along how many axes a step may move, as in [`Grid::new`]. Above 1, fronts also pass through corners.
    pub connectivity: usize,
    /// Fronts stop at this time.
    pub max_time: f64,
    /// The pixels to use. The others are walls, even if they are seeds.
    pub mask: Option<ArrayViewD<'a, bool>>,
}

impl Default for Options<'_> {
    /// Unit spacing and second order, through sides only, with no limit and no mask.
    fn default() -> Self {
        Self {
            spacing: vec![1.0],
            order: Order::Second,
            connectivity: 1,
            max_time: f64::INFINITY,
            mask: None,
        }
    }
}

/// Which label reached each pixel first, and when.
#[derive(Debug)]
pub struct Arrival {
    /// 0 where none did.
    pub labels: Buffer<i32, IxDyn>,
    /// 0 on seeds, and infinite where no label arrived.
    pub time: Buffer<f64, IxDyn>,
}

/// Solves `speed × |∇time| = 1` from the `seeds`, which are 0 where free and else a positive label.
///
/// `speed` has no axes, or those of `seeds`, or one more, with label `k` at index `k - 1`. Where it is 0, a label
/// cannot enter. A label moves only through its own pixels, and a tie goes to the lower one. A seed that touches no
/// other of its label is a point source.
pub fn fast_marching<L: Copy + Into<i64> + Sync, T: Copy + Into<f64> + Sync>(
    seeds: ArrayViewD<L>,
    speed: ArrayViewD<T>,
    options: &Options,
    runtime: &Runtime,
) -> Result<Arrival> {
    let (grid, seeds) = (Grid::new(seeds.shape(), options.connectivity)?, flat(seeds));
    let highest = |mask: Option<&[bool]>| sources::highest_label(&seeds, mask, runtime);
    with_medium(&grid, speed, options, highest, runtime, |medium| {
        if let Some(clock) = Clock::exact(medium, options) {
            return euclidean::transform(&seeds, &grid, medium.steps, clock, runtime);
        }
        let found =
            (options.order == Order::Second).then(|| SeedFronts::new(&seeds, medium, runtime)).transpose()?;
        let start = |pixel: usize| match (seeds[pixel].into() as u32, &found) {
            (0, _) => Bid::NONE,
            (label, None) => Bid { time: 0, front: label | FIXED, pace: 0.0 },
            (label, Some(found)) => Bid {
                time: 0,
                front: found.number(label, pixel) | FIXED,
                pace: 1.0 / medium.speeds.at(pixel, label),
            },
        };
        let fronts = found.as_ref().map_or(Vec::new(), |found| found.fronts(&grid));
        march(medium, &fronts, start, &[], options, runtime)
    })
}

/// As [`fast_marching`] on a grid of this `shape`, from `points` that may lie between pixels.
///
/// Each row of `points` has an index for each axis, and their labels count from 1. One in a wall is left out.
pub fn fast_marching_from_points<T: Copy + Into<f64> + Sync>(
    points: ArrayView2<f64>,
    shape: &[usize],
    speed: ArrayViewD<T>,
    options: &Options,
    runtime: &Runtime,
) -> Result<Arrival> {
    let grid = Grid::new(shape, options.connectivity)?;
    let points = sources::places(points, &grid)?;
    with_medium(
        &grid,
        speed,
        options,
        |_| Ok(points.len()),
        runtime,
        |medium| {
            if let Some(clock) = Clock::exact(medium, options) {
                return nearest::transform(&points, &grid, medium.steps, clock, runtime);
            }
            let fronts: Vec<_> =
                (1..).zip(&points).map(|(label, &point)| Front { label, origin: Some(point) }).collect();
            march(medium, &fronts, |_| Bid::NONE, &sources::first_bids(&points, medium)?, options, runtime)
        },
    )
}

/// Checks the options and the speeds, given the `highest` label under a mask, and runs `job`.
fn with_medium<T: Copy + Into<f64> + Sync>(
    grid: &Grid,
    speed: ArrayViewD<T>,
    Options { spacing, max_time, mask, .. }: &Options,
    highest: impl Fn(Option<&[bool]>) -> Result<usize>,
    runtime: &Runtime,
    job: impl FnOnce(&Medium<T>) -> Result<Arrival>,
) -> Result<Arrival> {
    let rank = grid.shape().len();
    let Spacing { steps, unit } = Spacing::new(spacing, rank)?;
    ensure!(*max_time >= 0.0, "max_time", "is {max_time}; expected 0 or more");
    mask.as_ref().map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), grid.shape()))?;
    ensure!(
        speed.ndim() == 0 || (speed.shape().starts_with(grid.shape()) && speed.ndim() <= rank + 1),
        "speed",
        "has shape {:?}; expected a number, or {:?} and perhaps labels on a last axis",
        speed.shape(),
        grid.shape()
    );
    require_memory(grid.pixels() * size_of::<(i32, f64)>())?;
    let has_labels = speed.ndim() == rank + 1;
    let per_pixel = if has_labels { speed.shape()[rank] } else { speed.ndim().min(1) };
    let (values, mask) = (flat(speed), mask.clone().map(flat));
    let (mask, highest) = (mask.as_deref(), highest(mask.as_deref())?);
    ensure!(!has_labels || highest <= per_pixel, "speed", "has {per_pixel} labels, but a seed is {highest}");
    let speeds = Speeds {
        values: &values,
        per_pixel,
        per_label: usize::from(has_labels),
        scale: 1.0 / unit,
        are_shared: !has_labels,
    };
    job(&Medium { grid, steps, speeds: speeds.checked(mask, grid, runtime)?, mask })
}

/// Turns distances into times, where all rays are straight.
#[derive(Clone, Copy)]
struct Clock {
    speed: f64,
    max_time: f64,
}

impl Clock {
    fn exact<T: Copy + Into<f64> + Sync>(medium: &Medium<T>, options: &Options) -> Option<Self> {
        let speed =
            medium.only_speed().filter(|speed| options.order == Order::Second && speed.is_normal())?;
        Some(Self { speed, max_time: options.max_time.min(f64::MAX) })
    }

    /// Writes the times for these squared distances, and the labels of those that are in time.
    #[inline(always)]
    fn read(self, squares: &[f64], nearest: &[i32], time: &mut [f64], labels: &mut [i32]) {
        let slowness = 1.0 / self.speed;
        for (((time, label), square), &nearest) in time.iter_mut().zip(labels).zip(squares).zip(nearest) {
            let arrival = square.sqrt() * slowness;
            (*time, *label) = if arrival <= self.max_time { (arrival, nearest) } else { (f64::INFINITY, 0) };
        }
    }
}

/// Marches from each unmasked pixel's `start`, and from the `first_bids`.
fn march<T: Copy + Into<f64> + Sync>(
    medium: &Medium<T>,
    fronts: &[Front],
    start: impl Fn(usize) -> Bid + Sync,
    first_bids: &[(usize, Bid)],
    options: &Options,
    runtime: &Runtime,
) -> Result<Arrival> {
    let (layout, width) = (Layout::new(medium.grid)?, medium.grid.width());
    // Adding 0 clears the sign of -0.
    let max_time = (options.max_time + 0.0).to_bits();
    macro_rules! march {
        ($axes:literal, $paces:literal) => {{
            let words = layout.cells() * Cell::<$paces>::WORDS;
            require_memory(words * size_of::<u64>() + medium.grid.pixels() * size_of::<(i32, f64)>())?;
            let mut words = Buffer::<u64>::new(words)?;
            let cells = Cell::<$paces>::share(words.as_mut_slice());
            let rows = layout.fill(
                cells,
                |pixel| if medium.is_used(pixel) { start(pixel) } else { Bid::WALL },
                runtime,
            )?;
            let (mut queue, mut seeds) =
                (Queue::default(), rows.into_iter().map(|row| row..row + width).collect::<Vec<_>>());
            for &(pixel, bid) in first_bids {
                let cell = layout.cell(pixel);
                cells[cell].set(bid);
                cells[cell].set_fixed(bid.time == 0);
                if bid.time == 0 { seeds.push(cell..cell + 1) } else { queue.push(bid.time, cell) }
            }
            let scheme = Scheme::<T, $axes, $paces>::new(cells, &layout, medium, fronts);
            Advance { scheme, first_bids, max_time, runtime }.run(queue, &seeds)?;
            layout.read(
                cells,
                |front| if $paces == 0 { front } else { fronts[front as usize - 1].label },
                runtime,
            )
        }};
    }
    match (layout.is_volume(), options.order) {
        (false, Order::First) => march!(2, 0),
        (false, Order::Second) => march!(2, 1),
        (true, Order::First) => march!(3, 0),
        (true, Order::Second) => march!(3, 1),
    }
}
