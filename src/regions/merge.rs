//! Hierarchical merging: the cheapest pair of regions becomes one, again and again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};

use super::distance::{Part, distance, ensure_parts, prepare};
use super::ensure_labels;
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::flat;
use crate::runtime::{Runtime, require_memory};

/// The regions of an image. Label `k` has row `k - 1`.
#[derive(Clone, Copy, Debug)]
pub struct Regions<'a> {
    /// Each pixel's region.
    pub labels: ArrayView2<'a, i32>,
    /// How strong an edge each pixel lies on.
    pub edges: Option<ArrayView2<'a, f32>>,
    /// In pixels. Empty regions take no part.
    pub sizes: ArrayView1<'a, f32>,
    /// Means over each region's pixels.
    pub descriptions: ArrayView2<'a, f32>,
    /// What their columns are.
    pub parts: &'a [Part],
}

/// What it costs to merge two regions: `distance × size^a × edge^b / (contact + apart)^c`, with the powers below.
///
/// Size is `n₁n₂ / (n₁ + n₂)` as a share of all the regions, edge the mean strength along their border, and
/// contact that border's length over the root of the size in pixels.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Linkage {
    /// Higher merges small regions first.
    pub size: f32,
    /// Higher keeps strong edges for longer.
    pub edge: f32,
    /// Higher prefers long borders.
    pub contact: f32,
    /// If positive, regions that do not touch may merge too.
    pub apart: f32,
}

#[derive(Clone, Copy)]
struct Border {
    other: u32,
    length: f32,
    strength: f32,
    /// Of merging, unless the other region has changed since this one did.
    cost: f32,
}

/// Merges until `count` regions are left, or the cheapest merge costs more than `limit`.
///
/// Returns the new label of each old one, 0 included. They count from 1.
pub fn merge(
    regions: Regions,
    linkage: Linkage,
    count: usize,
    limit: f32,
    runtime: &Runtime,
) -> Result<Vec<i32>> {
    let mut merger = Merger::new(regions, linkage, runtime)?;
    let total = merger.sizes.len();
    let (mut into, mut left) =
        ((0..total).collect::<Vec<_>>(), merger.sizes.iter().filter(|&&size| size > 0.0).count());
    (0..total).try_for_each(|region| runtime.checkpoint().map(|()| merger.price(region)))?;
    // The heap has one offer for each region.
    let mut heap: BinaryHeap<_> = (0..total).filter_map(|region| merger.best_offer(region)).collect();
    while let Some(Reverse((cost, own, other, made))) = heap.pop().filter(|_| left > count) {
        let (own, other) = (own as usize, other as usize);
        if merger.changed[own] != made {
            continue;
        }
        if merger.changed[other] > made {
            heap.extend(merger.best_offer(own));
            continue;
        }
        if f32::from_bits(cost) > limit {
            break;
        }
        runtime.checkpoint()?;
        let (a, b) = (own.min(other), own.max(other));
        merger.absorb(a, b);
        (into[b], left) = (a, left - 1);
        heap.extend(merger.best_offer(a));
    }
    let (mut labels, mut next) = (vec![0; total + 1], 0);
    for region in (0..total).filter(|&region| merger.sizes[region] > 0.0) {
        next += i32::from(into[region] == region);
        labels[region + 1] = if into[region] == region { next } else { labels[into[region] + 1] };
    }
    Ok(labels)
}

struct Merger<'a> {
    linkage: Linkage,
    parts: &'a [Part],
    columns: usize,
    sizes: Vec<f32>,
    whole: f32,
    descriptions: Vec<f32>,
    prepared: Vec<f32>,
    borders: Vec<Vec<Border>>,
    /// When each region last changed. Of two neighbours, the later one prices their merge.
    changed: Vec<u32>,
    clock: u32,
}

impl<'a> Merger<'a> {
    fn new(regions: Regions<'a>, linkage: Linkage, runtime: &Runtime) -> Result<Self> {
        let (Regions { labels, edges, sizes, descriptions, parts }, total) = (regions, regions.sizes.len());
        ensure_not_empty("descriptions", descriptions.shape())?;
        ensure_parts("descriptions", &descriptions, parts)?;
        ensure_shape("sizes", sizes.shape(), &[descriptions.nrows()])?;
        edges.map_or(Ok(()), |edges| ensure_shape("edges", edges.shape(), labels.shape()))?;
        let (width, labels, edges, sizes) = (labels.ncols(), flat(labels), edges.map(flat), sizes.to_vec());
        ensure_labels("labels", &labels, total)?;

        let (mut borders, takes_part) =
            ((0..total).map(|_| Vec::with_capacity(8)).collect::<Vec<_>>(), |region: usize| {
                sizes[region] > 0.0
            });
        if linkage.apart > 0.0 {
            require_memory(total.saturating_mul(total).saturating_mul(32))?;
            for region in (0..total).filter(|&region| takes_part(region)) {
                runtime.checkpoint()?;
                let others = (0..total).filter(|&other| other != region && takes_part(other));
                borders[region].extend(others.map(|other| Border {
                    other: other as u32,
                    length: 0.0,
                    strength: 0.0,
                    cost: 0.0,
                }));
            }
        }
        let search = |rows: Range<usize>| Ok(contacts(&labels, edges.as_deref(), width, rows));
        for (own, border) in
            runtime.map_rows(labels.len() / width.max(1), width, search)?.into_iter().flatten()
        {
            if takes_part(own) && takes_part(border.other as usize) {
                lengthen(&mut borders[own], border);
                lengthen(&mut borders[border.other as usize], Border { other: own as u32, ..border });
            }
        }

        let (columns, descriptions) = (descriptions.ncols(), flat(descriptions).into_owned());
        let mut prepared = descriptions.clone();
        descriptions
            .chunks(columns)
            .zip(prepared.chunks_mut(columns))
            .for_each(|(row, out)| prepare(row, parts, out));
        Ok(Self {
            linkage,
            parts,
            columns,
            whole: sizes.iter().sum(),
            sizes,
            descriptions,
            prepared,
            borders,
            changed: (0..total as u32).collect(),
            clock: total as u32,
        })
    }

    /// Works out what it costs to merge a region with each earlier neighbour.
    fn price(&mut self, own: usize) {
        let Self { linkage: Linkage { size, edge, contact, apart }, sizes, changed, columns, .. } = self;
        let row = |region: usize| &self.prepared[region * *columns..][..*columns];
        for border in
            self.borders[own].iter_mut().filter(|border| changed[border.other as usize] < changed[own])
        {
            let other = border.other as usize;
            let pixels = sizes[own] * sizes[other] / (sizes[own] + sizes[other]);
            let strength = if border.length > 0.0 { border.strength / border.length } else { 1.0 };
            let [share, strength, touch] =
                [pixels / self.whole, strength, border.length / pixels.sqrt() + *apart];
            let factor = (*size * share.ln() + *edge * strength.max(f32::MIN_POSITIVE).ln()
                - *contact * touch.ln())
            .exp();
            border.cost = (distance(row(own), row(other), self.parts) * factor).abs();
        }
    }

    /// The bits of the least cost that a region has priced, the region, its partner, and when it changed.
    fn best_offer(&self, own: usize) -> Option<Reverse<(u32, u32, u32, u32)>> {
        let priced =
            self.borders[own].iter().filter(|border| self.changed[border.other as usize] < self.changed[own]);
        let (cost, other) = priced.map(|border| (border.cost.to_bits(), border.other)).min()?;
        Some(Reverse((cost, own as u32, other, self.changed[own])))
    }

    /// Makes `b` part of `a`.
    fn absorb(&mut self, a: usize, b: usize) {
        let share = self.sizes[b] / (self.sizes[a] + self.sizes[b]);
        self.sizes[a] += self.sizes[b];
        let (own, later) = self.descriptions[a * self.columns..].split_at_mut(self.columns);
        own.iter_mut()
            .zip(&later[(b - a - 1) * self.columns..])
            .for_each(|(own, theirs)| *own += share * (theirs - *own));
        prepare(own, self.parts, &mut self.prepared[a * self.columns..][..self.columns]);
        for border in std::mem::take(&mut self.borders[b]) {
            let other = border.other as usize;
            self.borders[other].retain(|border| border.other as usize != b);
            if other != a {
                lengthen(&mut self.borders[a], border);
                lengthen(&mut self.borders[other], Border { other: a as u32, ..border });
            }
        }
        (self.changed[a], self.changed[b], self.clock) = (self.clock, u32::MAX, self.clock + 1);
        self.price(a);
    }
}

/// Pieces of the borders to the right of and below these rows' pixels, each with the region that it is seen from.
fn contacts(labels: &[i32], edges: Option<&[f32]>, width: usize, rows: Range<usize>) -> Vec<(usize, Border)> {
    let (mut found, mut latest) = (Vec::<(usize, Border)>::new(), [usize::MAX; 1024]);
    let mut differing = vec![0; width + 1];
    for (start, (step, length)) in
        rows.flat_map(|row| [(row * width, (1, width - 1)), (row * width, (width, width))])
    {
        let Some(others) = labels.get(start + step..start + step + length) else { continue };
        // Without a branch, which would be a guess at every border.
        let count = (start..).zip(&labels[start..]).zip(others).fold(0, |count, ((pixel, own), other)| {
            differing[count] = pixel;
            count + usize::from(own != other)
        });
        for &pixel in &differing[..count] {
            let (a, b) = (labels[pixel] as usize, labels[pixel + step] as usize);
            let (Some(own), other) = (a.min(b).checked_sub(1), a.max(b) as u32 - 1) else { continue };
            // Where this pair was last put, unless another has taken its slot.
            let place = &mut latest[(own * 61 + other as usize) % 1024];
            if found.get(*place).is_none_or(|known| (known.0, known.1.other) != (own, other)) {
                *place = found.len();
                found.push((own, Border { other, length: 0.0, strength: 0.0, cost: 0.0 }));
            }
            found[*place].1.length += 1.0;
            found[*place].1.strength += edges.map_or(1.0, |edges| 0.5 * (edges[pixel] + edges[pixel + step]));
        }
    }
    found
}

fn lengthen(borders: &mut Vec<Border>, more: Border) {
    match borders.iter_mut().find(|border| border.other == more.other) {
        Some(border) => {
            (border.length, border.strength) = (border.length + more.length, border.strength + more.strength)
        }
        None => borders.push(more),
    }
}
