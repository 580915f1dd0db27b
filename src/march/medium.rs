//! What the fronts move through: the grid, its spacing, the speeds and the walls.

use crate::error::{Result, ensure};
use crate::grid::Grid;
use crate::runtime::{Runtime, dispatch};

/// Values in a task that only looks at them.
const CHUNK: usize = 1 << 16;

/// The distance between pixels along three axes, in units of the finest.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    pub steps: [f64; 3],
    pub unit: f64,
}

impl Spacing {
    pub fn new(spacing: &[f64], rank: usize) -> Result<Self> {
        ensure!(
            [1, rank].contains(&spacing.len()) && spacing.iter().all(|step| (1e-30..=1e30).contains(step)),
            "spacing",
            "is {spacing:?}; expected a positive number, 1e-30 to 1e30, or one for each of {rank} axes"
        );
        let unit = spacing.iter().copied().fold(f64::INFINITY, f64::min);
        let steps = [0, 1, 2].map(|axis| spacing[(axis + rank).saturating_sub(3) % spacing.len()] / unit);
        Ok(Self { steps, unit })
    }
}

/// The speed of label `l` at pixel `p` is `values[p * per_pixel + (l - 1) * per_label] * scale`.
#[derive(Clone, Copy)]
pub(super) struct Speeds<'a, T> {
    pub values: &'a [T],
    pub per_pixel: usize,
    pub per_label: usize,
    pub scale: f64,
    /// False if each label was given its own, even if they are equal.
    pub are_shared: bool,
}

impl<T: Copy + Into<f64> + Sync> Speeds<'_, T> {
    #[inline(always)]
    pub fn at(&self, pixel: usize, label: u32) -> f64 {
        self.values[pixel * self.per_pixel + (label as usize - 1) * self.per_label].into() * self.scale
    }

    /// Refuses what is no speed. If all are the same, none has to be fetched, and the strides become 0.
    pub fn checked(self, mask: Option<&[bool]>, grid: &Grid, runtime: &Runtime) -> Result<Self> {
        let first: f64 = self.values[0].into();
        let is_speed = |value: T| (value.into() >= 0.0) & (value.into() < f64::INFINITY);
        let mut are_even = vec![false; self.values.len().div_ceil(CHUNK)];
        runtime.for_each(
            self.values.chunks(CHUNK).zip(&mut are_even).enumerate(),
            |(task, (chunk, is_even))| {
                let are_speeds;
                (are_speeds, *is_even) = dispatch!(runtime.simd(), _ => chunk.iter().fold(
                    (true, true),
                    |all, &value| (all.0 & is_speed(value), all.1 & (value.into() == first))
                ));
                if are_speeds {
                    return Ok(());
                }
                (task * CHUNK..).zip(chunk).try_for_each(|(index, &value)| {
                    let pixel = index.checked_div(self.per_pixel);
                    let is_masked = mask.zip(pixel).is_some_and(|(mask, pixel)| !mask[pixel]);
                    ensure!(
                        is_speed(value) || is_masked,
                        "speed",
                        "is {}{}; expected a finite number, 0 or more",
                        value.into(),
                        pixel.map_or(String::new(), |pixel| format!(" at {:?}", grid.coordinates(pixel)))
                    );
                    Ok(())
                })
            },
        )?;
        Ok(if are_even.contains(&false) { self } else { Self { per_pixel: 0, per_label: 0, ..self } })
    }
}

pub(super) struct Medium<'a, T> {
    pub grid: &'a Grid,
    pub steps: [f64; 3],
    pub speeds: Speeds<'a, T>,
    pub mask: Option<&'a [bool]>,
}

impl<T: Copy + Into<f64> + Sync> Medium<'_, T> {
    #[inline(always)]
    pub fn is_used(&self, pixel: usize) -> bool {
        self.mask.is_none_or(|mask| mask[pixel])
    }

    /// The one speed, if there is one and no wall, so that all rays are straight.
    pub fn only_speed(&self) -> Option<f64> {
        let has_no_mask =
            || self.mask.unwrap_or_default().chunks(CHUNK).all(|part| part.iter().fold(true, |a, b| a & b));
        Some(self.speeds.at(0, 1)).filter(|&speed| self.speeds.per_pixel == 0 && speed > 0.0 && has_no_mask())
    }
}
