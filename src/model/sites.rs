//! Reading the unary costs of a grid's pixels or a graph's nodes.

use std::ops::Range;

use super::Unary;
use crate::error::{Error, Result};
use crate::grid::Grid;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// In place of a pixel, for a lane that lies outside the grid.
pub(crate) const ABSENT: usize = usize::MAX;
/// Costs that are fetched at once: few enough for the L2 cache, and many for a source with a slow start.
pub(crate) const BATCH: usize = 1 << 15;

#[derive(Clone, Copy)]
pub(crate) struct Sites<'a> {
    pub total: usize,
    /// Of labels.
    pub count: usize,
    pub unary: &'a dyn Unary,
    pub mask: Option<&'a [bool]>,
    pub names: Names<'a>,
}

/// What errors call a site.
#[derive(Clone, Copy)]
pub(crate) enum Names<'a> {
    Pixels(&'a Grid),
    /// With the caller's number of each, if that is another.
    Nodes(Option<&'a [u32]>),
}

/// Reusable memory for fetching costs.
#[derive(Default)]
pub(crate) struct Scratch {
    pixels: Vec<usize>,
    costs: Vec<f64>,
}

impl Sites<'_> {
    pub fn name(&self, site: usize) -> String {
        match self.names {
            Names::Pixels(grid) => format!("pixel {:?}", grid.coordinates(site)),
            Names::Nodes(order) => format!("node {}", order.map_or(site, |order| order[site] as usize)),
        }
    }

    #[inline]
    pub fn uses(&self, site: usize) -> bool {
        self.mask.is_none_or(|mask| mask[site])
    }

    /// Those of `sites` that are not masked.
    #[inline(always)]
    pub fn used(&self, sites: Range<usize>) -> Vec<usize> {
        let mut sites: Vec<usize> = sites.collect();
        if let Some(mask) = self.mask {
            sites.retain(|&site| mask[site]);
        }
        sites
    }

    /// Each site's first label that is not forbidden, and 0 where it is masked.
    pub fn first_allowed_labels(&self, runtime: &Runtime) -> Result<Vec<i32>> {
        self.first_labels(true, runtime)
    }

    /// Each site's first label of lowest unary cost, and 0 where it is masked.
    pub fn cheapest_labels(&self, runtime: &Runtime) -> Result<Vec<i32>> {
        self.first_labels(false, runtime)
    }

    /// A bit for each unmasked pixel that allows a label, as `[64 pixels][label]`.
    pub fn allowed_pixels(&self, runtime: &Runtime) -> Result<Buffer2<u64>> {
        let (total, batch) = (self.total, (BATCH / 4 / self.count).max(1).next_multiple_of(64));
        let mut sets = Buffer2::new((total.div_ceil(64), self.count))?;
        runtime.for_each(sets.as_mut_slice().chunks_mut(batch / 64 * self.count).enumerate(), |(index, words)| {
            let (first, mut scratch) = (index * batch, Scratch::default());
            let pixels = self.used(first..total.min(first + batch));
            let fetched = self.fetch(&pixels, &mut scratch)?;
            words.fill(0);
            dispatch!(runtime.simd(), _ => for (&pixel, costs) in pixels.iter().zip(fetched.chunks_exact(self.count)) {
                let words = words[(pixel - first) / 64 * self.count..].iter_mut();
                words.zip(costs).for_each(|(word, cost)| *word |= u64::from(cost.is_finite()) << (pixel % 64));
            });
            Ok(())
        })?;
        Ok(sets)
    }

    fn first_labels(&self, any_will_do: bool, runtime: &Runtime) -> Result<Vec<i32>> {
        let (mut labels, batch) = (vec![0; self.total], (BATCH / 4 / self.count).max(1));
        runtime.for_each(labels.chunks_mut(batch).enumerate(), |(index, labels)| {
            let (first, mut scratch) = (index * batch, Scratch::default());
            let pixels = self.used(first..first + labels.len());
            let fetched = self.fetch(&pixels, &mut scratch)?;
            dispatch!(runtime.simd(), _ => {
                if any_will_do && fetched.iter().fold(true, |all, cost| all & cost.is_finite()) {
                    return Ok(());
                }
                for (&pixel, costs) in pixels.iter().zip(fetched.chunks_exact(self.count)) {
                    let lowest = self.lowest(pixel, costs)?;
                    let highest = if any_will_do { f64::MAX } else { lowest };
                    let places = (0..).zip(costs).map(|(label, &cost)| if cost <= highest { label } else { i32::MAX });
                    labels[pixel - first] = places.fold(i32::MAX, i32::min);
                }
                Ok(())
            })
        })?;
        Ok(labels)
    }

    /// The costs of those `pixels` that are present and not masked.
    pub fn fetch<'s>(&self, pixels: &[usize], scratch: &'s mut Scratch) -> Result<&'s [f64]> {
        let mut pixels = pixels;
        if self.mask.is_some() || pixels.contains(&ABSENT) {
            scratch.pixels.clear();
            scratch.pixels.extend(pixels.iter().filter(|&&pixel| pixel != ABSENT && self.uses(pixel)));
            pixels = &scratch.pixels;
        }
        scratch.costs.resize(pixels.len() * self.count, 0.0);
        if !pixels.is_empty() {
            self.unary.fill(pixels, &mut scratch.costs)?;
        }
        Ok(&scratch.costs)
    }

    #[inline(always)]
    pub fn lowest(&self, pixel: usize, costs: &[f64]) -> Result<f64> {
        // Integers that sort as the floats do, because a minimum of floats would not vectorise.
        let sortable = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let mut lowest = i64::MAX;
        for &cost in costs {
            let cost = if cost.is_nan() { f64::NEG_INFINITY } else { cost };
            lowest = lowest.min(sortable(cost.to_bits().cast_signed()));
        }
        let lowest = f64::from_bits(sortable(lowest).cast_unsigned());
        if lowest.is_finite() { Ok(lowest) } else { Err(self.fault(pixel, costs)) }
    }

    #[cold]
    fn fault(&self, site: usize, costs: &[f64]) -> Error {
        let (name, can_mask) = (self.name(site), matches!(self.names, Names::Pixels(_)));
        let problem = match costs.iter().position(|&cost| cost.is_nan() || cost == f64::NEG_INFINITY) {
            Some(label) => {
                format!("is {} at {name}, label {label}; expected numbers, or +inf to forbid", costs[label])
            }
            None => format!(
                "forbids every label at {name}; allow one{}",
                if can_mask { ", or mask the pixel" } else { "" }
            ),
        };
        Error::Invalid { argument: "unary", problem }
    }
}
