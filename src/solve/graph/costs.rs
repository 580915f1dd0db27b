//! A graph's costs in `f32`, as rows of labels that are padded to whole vectors.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::error::{Error, Result};
use crate::graph::{Adjacency, GraphModel, Link, Terms};
use crate::grid::{Cost, load};
use crate::model::{AnyModel, BATCH, Form, Pairwise, Scaling, Scratch};
use crate::runtime::{Buffer, Runtime, SimdLevel, dispatch, require_memory};

pub(super) struct Costs<'a> {
    pub graph: &'a Adjacency,
    /// The caller's number of each node.
    pub order: &'a [u32],
    pub simd: SimdLevel,
    /// Of labels, and of the values in a row.
    pub count: usize,
    pub stride: usize,
    pub scaling: Scaling,
    /// The energy if every node and edge had its lowest cost.
    pub floor: f64,
    /// The padding is infinite.
    unary: Buffer<f32>,
    pub weights: Vec<f32>,
    is_reversed: &'a [bool],
    pub pairs: Pairs,
}

pub(super) enum Pairs {
    /// The cost of each jump, from the longest downwards to the longest upwards.
    Jumps(Vec<f32>),
    /// Rows for each label of the edge's second node, and for each of its first.
    Table([Vec<f32>; 2]),
    /// As `[edge][lower node's label][higher node's label]`, without padding.
    Tables(Vec<f32>),
}

impl<'a> Costs<'a> {
    pub fn new(model: &'a GraphModel, temperature: Option<f64>, runtime: &Runtime) -> Result<Self> {
        let (count, edges) = (model.label_count(), &*model.edges);
        // Wider vectors are no use if they would be half padding.
        let fits = |level: &SimdLevel| {
            f32::lanes(*level)
                <= f32::lanes(runtime.simd()).min(if count.div_ceil(8) % 2 == 1 { 8 } else { 16 })
        };
        let simd = Some(runtime.simd())
            .filter(fits)
            .or(SimdLevel::available().rfind(fits))
            .expect("the scalar level fits");
        let stride = count.next_multiple_of(f32::lanes(simd));
        let (scaling, weights, is_reversed, pairs, edge_floor) = match &edges.terms {
            Terms::Shared { pairwise, weights, is_reversed } => {
                let scaling = Scaling::new(
                    pairwise,
                    count - 1,
                    weights.iter().copied().fold(0.0, f64::max),
                    temperature,
                );
                let scaled = weights.iter().map(|weight| (weight * scaling.weight_scale) as f32).collect();
                let (pairs, floor) = (
                    Pairs::shared(scaling.pairwise.form(), count, stride)?,
                    scaling.edge_floor * weights.iter().sum::<f64>(),
                );
                (scaling, scaled, &is_reversed[..], pairs, floor)
            }
            Terms::Tables(tables) => {
                let typical = AnyModel::Graph(model).typical_edge();
                let scaling = Scaling::new(&Pairwise::Potts { cost: 1.0 }, 1, typical, temperature);
                let (pairs, floor) = Pairs::own(tables, count, scaling.scale)?;
                (scaling, vec![1.0; edges.adjacency.ends().len()], &[][..], pairs, floor)
            }
        };
        let (unary, floor) = rows(model, stride, scaling.scale, runtime)?;
        let (graph, order, floor) = (&edges.adjacency, &edges.order[..], floor + edge_floor);
        Ok(Self { graph, order, simd, count, stride, scaling, floor, unary, weights, is_reversed, pairs })
    }

    #[inline(always)]
    pub fn unary<S: Simd>(&self, simd: S, node: usize, piece: usize) -> S::f32s {
        load(simd, self.unary.as_slice(), node * self.stride + piece * S::f32s::LEN)
    }

    #[inline(always)]
    pub fn links(&self, node: usize) -> &[Link] {
        &self.graph.links.as_slice()[self.graph.places(node)]
    }

    pub fn has_direction(&self) -> bool {
        !self.is_reversed.is_empty()
    }

    /// Whether a link starts at the node whose label is its table's row.
    #[inline(always)]
    pub fn is_from_first(&self, link: &Link) -> bool {
        (link.step > 0) != (self.is_reversed.get(link.edge as usize) == Some(&true))
    }

    /// What a link's edge costs a piece of its own node's labels, if the other has the label `theirs`.
    #[inline(always)]
    pub fn given<S: Simd>(&self, simd: S, link: &Link, theirs: usize, piece: usize) -> S::f32s {
        let (edge, first, count) = (link.edge as usize, piece * S::f32s::LEN, self.count);
        let row: S::f32s = match &self.pairs {
            Pairs::Jumps(jumps) => load(simd, jumps, count - 1 - theirs + first),
            Pairs::Table(rows) => {
                load(simd, &rows[usize::from(!self.is_from_first(link))], theirs * self.stride + first)
            }
            Pairs::Tables(tables) => {
                let (start, step) = if link.step > 0 { (theirs, count) } else { (theirs * count, 1) };
                S::f32s::from_fn(simd, |lane| {
                    tables[edge * count * count + start + (first + lane).min(count - 1) * step]
                })
            }
        };
        row * self.weights[edge]
    }
}

impl Pairs {
    fn shared(form: Form, count: usize, stride: usize) -> Result<Self> {
        if let Form::Curve(curve) = form {
            return Ok(Self::Jumps(
                (0..count + stride)
                    .map(|place| curve.at(place.abs_diff(count - 1).min(count - 1)) as f32)
                    .collect(),
            ));
        }
        require_memory(8 * count * stride)?;
        let entries =
            || (0..count).flat_map(|theirs| (0..stride).map(move |own| (own.min(count - 1), theirs)));
        Ok(Self::Table([
            entries().map(|(own, theirs)| form.cost(own, theirs) as f32).collect(),
            entries().map(|(own, theirs)| form.cost(theirs, own) as f32).collect(),
        ]))
    }

    /// With the sum of what was taken from them.
    fn own(tables: &[f64], count: usize, scale: f64) -> Result<(Self, f64)> {
        require_memory(4 * tables.len())?;
        let (mut scaled, mut floor) = (Vec::with_capacity(tables.len()), 0.0);
        for table in tables.chunks_exact(count * count) {
            let lowest = table.iter().copied().fold(f64::INFINITY, f64::min);
            scaled.extend(
                table.iter().map(|cost| ((cost - lowest) * scale).min(Pairwise::HIGHEST_RESCALED) as f32),
            );
            floor += lowest;
        }
        Ok((Self::Tables(scaled), floor))
    }
}

/// The unary costs, and the sum of what was taken from them.
fn rows(model: &GraphModel, stride: usize, scale: f64, runtime: &Runtime) -> Result<(Buffer<f32>, f64)> {
    let (sites, step) = (model.sites(), (BATCH / 4 / model.label_count()).max(1));
    let (mut unary, mut floors) =
        (Buffer::new(sites.total.saturating_mul(stride))?, vec![0.0; sites.total.div_ceil(step)]);
    runtime.for_each(unary.as_mut_slice().chunks_mut(step * stride).zip(&mut floors).enumerate(), |(task, (out, floor))| {
        let (nodes, mut scratch): (Range<usize>, _) = (task * step..task * step + out.len() / stride, Scratch::default());
        let fetched = sites.fetch(&sites.used(nodes.clone()), &mut scratch)?;
        out.fill(f32::INFINITY);
        dispatch!(runtime.simd(), _ => for ((node, costs), out) in nodes.zip(fetched.chunks_exact(sites.count)).zip(out.chunks_exact_mut(stride)) {
            let lowest = sites.lowest(node, costs)?;
            out.iter_mut().zip(costs).for_each(|(out, cost)| *out = ((cost - lowest) * scale) as f32);
            *floor += lowest;
        }; Ok::<(), Error>(()))
    })?;
    Ok((unary, floors.iter().sum()))
}
