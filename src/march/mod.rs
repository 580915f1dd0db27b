//! Multi-Label Fast Marching (Sifakis 2000): labels grow from their seeds until they meet.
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

mod front;
mod layout;
mod queue;

use ndarray::{ArrayViewD, IxDyn};

use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, dispatch, require_memory};
use front::{Cell, FIXED, Front, Speeds};
use layout::Layout;

/// How far back the differences in time reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One pixel.
    First,
    /// Two pixels, which is more accurate where the speed is smooth.
    Second,
}

/// The options of [`fast_marching`].
#[derive(Clone, Debug)]
pub struct Options<'a> {
    /// The distance between pixels: one for all axes, or one for each.
    pub spacing: Vec<f64>,
    /// The accuracy of the differences.
    pub order: Order,
    /// Fronts stop at this time.
    pub max_time: f64,
    /// The pixels to use. The others are walls, even if they are seeds.
    pub mask: Option<ArrayViewD<'a, bool>>,
}

impl Default for Options<'_> {
    /// Unit spacing and second order, with no limit and no mask.
    fn default() -> Self {
        Self { spacing: vec![1.0], order: Order::Second, max_time: f64::INFINITY, mask: None }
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
/// cannot enter. A label moves only through its own pixels, and a tie goes to the lower one.
pub fn fast_marching<L: Copy + Into<i64> + Sync, T: Copy + Into<f64> + Sync>(
    seeds: ArrayViewD<L>,
    speed: ArrayViewD<T>,
    options: &Options,
    runtime: &Runtime,
) -> Result<Arrival> {
    let grid = Grid::new(seeds.shape(), 1)?;
    let (rank, Options { spacing, max_time, mask, .. }) = (seeds.ndim(), options);
    let is_spacing =
        [1, rank].contains(&spacing.len()) && spacing.iter().all(|step| step.is_normal() && *step > 0.0);
    ensure!(
        is_spacing,
        "spacing",
        "is {spacing:?}; expected a positive number, or one for each of {rank} axes"
    );
    ensure!(*max_time >= 0.0, "max_time", "is {max_time}; expected 0 or more");
    mask.as_ref().map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), grid.shape()))?;
    let has_labels = speed.ndim() == rank + 1;
    ensure!(
        speed.ndim() == 0 || (speed.shape().starts_with(grid.shape()) && speed.ndim() <= rank + 1),
        "speed",
        "has shape {:?}; expected a number, or {:?} and perhaps labels on a last axis",
        speed.shape(),
        grid.shape()
    );
    let layout = Layout::new(&grid)?;
    require_memory(
        layout.shape().0 * layout.shape().1 * size_of::<Cell>() + grid.pixels() * size_of::<(i32, f64)>(),
    )?;

    let per_pixel = if has_labels { speed.shape()[rank] } else { speed.ndim().min(1) };
    let (values, mask) = (flat(speed), mask.clone().map(flat));
    let (mut cells, highest) = layout.cells(&flat(seeds), mask.as_deref(), runtime)?;
    ensure!(!has_labels || highest <= per_pixel, "speed", "has {per_pixel} labels, but a seed is {highest}");
    check_speeds(&values, per_pixel, mask.as_deref(), &grid, runtime)?;

    let finest = spacing.iter().copied().fold(f64::INFINITY, f64::min);
    let spacing = [0, 1, 2].map(|axis| spacing[(axis + rank).saturating_sub(3) % spacing.len()] / finest);
    // One speed everywhere is common, and then none has to be fetched.
    let is_even = values
        .chunks(1 << 12)
        .all(|part| part.iter().fold(true, |all, &value| all & (value.into() == values[0].into())));
    let (per_pixel, per_label) = if is_even { (0, 0) } else { (per_pixel, usize::from(has_labels)) };
    let speeds = Speeds { values: &values, per_pixel, per_label, scale: 1.0 / finest };
    advance(cells.as_mut_slice(), &layout, spacing, speeds, (options.order, *max_time), runtime)?;
    Ok(Arrival {
        labels: layout.read(cells.as_slice(), |cell| (cell.label & !FIXED) as i32, runtime)?,
        time: layout.read(cells.as_slice(), |cell| cell.time, runtime)?,
    })
}

/// Runs the front that is compiled for these axes and this order.
fn advance<T: Copy + Into<f64>>(
    cells: &mut [Cell],
    layout: &Layout,
    spacing: [f64; 3],
    speeds: Speeds<T>,
    (order, max_time): (Order, f64),
    runtime: &Runtime,
) -> Result<()> {
    macro_rules! march {
        ($axes:literal, $second_order:literal) => {{
            let front = Front::<T, $axes, $second_order>::new(cells, layout.axes(spacing), speeds);
            dispatch!(runtime.simd(), _ => front.march(max_time, runtime))
        }};
    }
    match (layout.is_volume(), order) {
        (false, Order::First) => march!(2, false),
        (false, Order::Second) => march!(2, true),
        (true, Order::First) => march!(3, false),
        (true, Order::Second) => march!(3, true),
    }
}

fn check_speeds<T: Copy + Into<f64> + Sync>(
    values: &[T],
    per_pixel: usize,
    mask: Option<&[bool]>,
    grid: &Grid,
    runtime: &Runtime,
) -> Result<()> {
    const CHUNK: usize = 1 << 16;
    let is_speed = |value: T| (value.into() >= 0.0) & (value.into() < f64::INFINITY);
    runtime.for_each(values.chunks(CHUNK).enumerate(), |(task, chunk)| {
        if dispatch!(runtime.simd(), _ => chunk.iter().fold(true, |all, &value| all & is_speed(value))) {
            return Ok(());
        }
        (task * CHUNK..).zip(chunk).try_for_each(|(index, &value)| {
            let pixel = index.checked_div(per_pixel);
            let place = || pixel.map_or(String::new(), |pixel| format!(" at {:?}", grid.coordinates(pixel)));
            let is_masked = mask.zip(pixel).is_some_and(|(mask, pixel)| !mask[pixel]);
            ensure!(
                is_speed(value) || is_masked,
                "speed",
                "is {}{}; expected a finite number, 0 or more",
                value.into(),
                place()
            );
            Ok(())
        })
    })
}
