//! Hierarchical merging: the cheapest pair of regions becomes one, again and again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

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
    let mut merger = Merger::new(regions, linkage)?;
    let total = merger.sizes.len();
    let (mut into, mut left): (Vec<usize>, _) =
        ((0..total).collect(), merger.sizes.iter().filter(|&&size| size > 0.0).count());
    let offers = (0..total).flat_map(|a| merger.borders[a].iter().map(move |border| (a, border)));
    let mut heap: BinaryHeap<_> = offers
        .filter(|(a, border)| *a < border.other as usize)
        .map(|(a, border)| merger.offer(a, border, 0))
        .collect();
    // An offer is stale once either region has changed since it was made.
    let (mut changed, mut clock) = (vec![0; total], 0);
    while let Some(Reverse((cost, a, b, made))) = heap.pop().filter(|_| left > count) {
        let (a, b) = (a as usize, b as usize);
        if changed[a] > made || changed[b] > made {
            continue;
        }
        if f32::from_bits(cost) > limit {
            break;
        }
        runtime.checkpoint()?;
        merger.absorb(a, b);
        clock += 1;
        (into[b], changed[a], changed[b], left) = (a, clock, clock, left - 1);
        heap.extend(merger.borders[a].iter().map(|border| merger.offer(a, border, clock)));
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
}

impl<'a> Merger<'a> {
    fn new(regions: Regions<'a>, linkage: Linkage) -> Result<Self> {
        let (Regions { labels, edges, sizes, descriptions, parts }, total) = (regions, regions.sizes.len());
        ensure_not_empty("descriptions", descriptions.shape())?;
        ensure_parts("descriptions", &descriptions, parts)?;
        ensure_shape("sizes", sizes.shape(), &[descriptions.nrows()])?;
        edges.map_or(Ok(()), |edges| ensure_shape("edges", edges.shape(), labels.shape()))?;
        let (width, labels, edges, sizes) = (labels.ncols(), flat(labels), edges.map(flat), sizes.to_vec());
        ensure_labels("labels", &labels, total)?;

        let (mut borders, takes_part) = (vec![Vec::new(); total], |region: usize| sizes[region] > 0.0);
        if linkage.apart > 0.0 {
            require_memory(total * total * 32)?;
            for region in (0..total).filter(|&region| takes_part(region)) {
                let others = (0..total).filter(|&other| other != region && takes_part(other));
                borders[region].extend(others.map(|other| Border {
                    other: other as u32,
                    length: 0.0,
                    strength: 0.0,
                }));
            }
        }
        let mut touch = |near: usize, far: usize| {
            let [a, b] = [near, far].map(|pixel| (labels[pixel] as usize).wrapping_sub(1));
            if a < total && b < total && takes_part(a) && takes_part(b) {
                let strength = edges.as_ref().map_or(1.0, |edges| 0.5 * (edges[near] + edges[far]));
                lengthen(&mut borders[a], Border { other: b as u32, length: 1.0, strength });
                lengthen(&mut borders[b], Border { other: a as u32, length: 1.0, strength });
            }
        };
        for start in (0..labels.len()).step_by(width.max(1)) {
            let rights = (start + 1..start + width).map(|far| (far - 1, far));
            let downs = (start + width..labels.len().min(start + 2 * width)).map(|far| (far - width, far));
            rights
                .chain(downs)
                .filter(|&(near, far)| labels[near] != labels[far])
                .for_each(|(near, far)| touch(near, far));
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
        })
    }

    /// The bits of the cost, the two regions in order, and the time.
    fn offer(&self, a: usize, border: &Border, clock: u32) -> Reverse<(u32, u32, u32, u32)> {
        let (b, Linkage { size, edge, contact, apart }) = (border.other as usize, self.linkage);
        let row = |region: usize| &self.prepared[region * self.columns..][..self.columns];
        let pixels = self.sizes[a] * self.sizes[b] / (self.sizes[a] + self.sizes[b]);
        let strength = if border.length > 0.0 { border.strength / border.length } else { 1.0 };
        let factor = (pixels / self.whole).powf(size) * strength.powf(edge)
            / (border.length / pixels.sqrt() + apart).powf(contact);
        Reverse((
            (distance(row(a), row(b), self.parts) * factor).abs().to_bits(),
            a.min(b) as u32,
            a.max(b) as u32,
            clock,
        ))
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
    }
}

fn lengthen(borders: &mut Vec<Border>, more: Border) {
    match borders.iter_mut().find(|border| border.other == more.other) {
        Some(border) => {
            (border.length, border.strength) = (border.length + more.length, border.strength + more.strength)
        }
        None => borders.push(more),
    }
}
