//! All of a graph model but its unary costs: checked, reordered, and with repeated edges added up.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, ArrayView3};

use super::order::Lists;
use super::{Adjacency, Link};
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{MAX_PIXELS, flat};
use crate::model::{Form, LabelSet, Pairwise};
use crate::runtime::{Buffer, Runtime, require_memory};

/// The most edges in a graph.
pub const MAX_EDGES: usize = (1 << 30) - 1;

/// What the edges of a graph cost before their weights.
#[derive(Clone, Debug)]
pub enum EdgeCosts<'a> {
    /// The same for all. A table's row is the label of the edge's first node.
    Shared(Pairwise),
    /// A table for each edge: `(edges, first node's label, second node's label)`.
    Tables(ArrayView3<'a, f64>),
}

impl From<Pairwise> for EdgeCosts<'_> {
    fn from(pairwise: Pairwise) -> Self {
        Self::Shared(pairwise)
    }
}

pub(crate) struct Edges {
    /// The caller's number of each node.
    pub order: Vec<u32>,
    pub adjacency: Adjacency,
    pub label_count: usize,
    pub terms: Terms,
}

pub(crate) enum Terms {
    Shared {
        pairwise: Pairwise,
        weights: Vec<f64>,
        /// Whether each edge's first node is its higher one. Empty if that makes no difference.
        is_reversed: Vec<bool>,
    },
    /// Weighted, as `[edge][lower node's label][higher node's label]`.
    Tables(Vec<f64>),
}

/// Each edge's nodes, given the `shape` of the unary costs.
pub(crate) fn checked<I: Copy + Into<i64>>(
    edges: ArrayView2<I>,
    shape: &[usize],
) -> Result<Buffer<[u32; 2]>> {
    ensure!(shape.len() == 2, "unary", "has shape {shape:?}; expected (nodes, labels)");
    ensure_not_empty("unary", shape)?;
    let nodes = shape[0];
    ensure_shape("edges", edges.shape(), &[edges.nrows(), 2])?;
    ensure!(edges.nrows() <= MAX_EDGES, "edges", "has {} rows; the limit is {MAX_EDGES}", edges.nrows());
    ensure!(nodes <= MAX_PIXELS, "unary", "has {nodes} nodes; the limit is {MAX_PIXELS}");
    require_memory(96 * edges.nrows() + 40 * nodes)?;
    let given = flat(edges);
    let pairs = || given.as_chunks::<2>().0.iter().map(|ends| ends.map(Into::into));
    let is_good = |[a, b]: [i64; 2]| ((a as u64) < nodes as u64) & ((b as u64) < nodes as u64) & (a != b);
    if let Some((edge, [a, b])) = pairs().enumerate().find(|&(_, ends)| !is_good(ends)) {
        ensure!(
            false,
            "edges",
            "has ({a}, {b}) at edge {edge}; expected two different nodes from 0 to {}",
            nodes - 1
        );
    }
    let mut ends = Buffer::new(edges.nrows())?;
    ends.as_mut_slice().iter_mut().zip(pairs()).for_each(|(out, pair)| *out = pair.map(|node| node as u32));
    Ok(ends)
}

impl Edges {
    pub fn new(
        [nodes, label_count]: [usize; 2],
        mut ends: Buffer<[u32; 2]>,
        costs: EdgeCosts,
        weights: Option<ArrayView1<f64>>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let ends = ends.as_mut_slice();
        let weights = weights.map_or_else(|| vec![1.0; ends.len()].into(), flat);
        check_costs(&costs, &weights, [ends.len(), label_count])?;
        let order = Lists::new(nodes, ends)?.breadth_first(runtime)?;
        let (adjacency, slots) = Adjacency::new(ends, &order, runtime)?;
        let sums =
            Sums { slots: slots.as_slice(), weights: &weights, edges: adjacency.ends().len(), label_count };
        let terms = match costs {
            EdgeCosts::Shared(pairwise) => sums.shared(pairwise)?,
            EdgeCosts::Tables(tables) => sums.tables(|edge, a, b| tables[[edge, a, b]])?,
        };
        let (Terms::Shared { weights: numbers, .. } | Terms::Tables(numbers)) = &terms;
        ensure!(
            numbers.iter().all(|number| number.is_finite()),
            "weights",
            "make some edge's cost too large for a float"
        );
        Ok(Self { order, adjacency, label_count, terms })
    }

    /// The terms, ready to be asked for one cost after another.
    #[inline(always)]
    pub fn prices(&self) -> Prices<'_> {
        match &self.terms {
            Terms::Shared { pairwise, weights, is_reversed } => {
                Prices::Shared(pairwise.form(), weights, is_reversed)
            }
            Terms::Tables(tables) => Prices::Tables(tables, self.label_count),
        }
    }

    /// What the edges that lead up from these nodes cost.
    pub fn costs(&self, nodes: Range<usize>, labels: &[i32]) -> impl Iterator<Item = f64> {
        let (prices, edges) = (self.prices(), self.adjacency.edges_from(nodes));
        edges.clone().zip(&self.adjacency.ends()[edges]).map(
            #[inline(always)]
            move |(edge, &[lower, higher])| {
                prices.of(edge, [labels[lower as usize] as usize, labels[higher as usize] as usize])
            },
        )
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Prices<'a> {
    Shared(Form<'a>, &'a [f64], &'a [bool]),
    Tables(&'a [f64], usize),
}

impl Prices<'_> {
    /// An edge's cost, given the labels of its two nodes.
    #[inline(always)]
    pub fn of(&self, edge: usize, [lower, higher]: [usize; 2]) -> f64 {
        match *self {
            Self::Shared(form, weights, is_reversed) => {
                let (a, b) =
                    if is_reversed.get(edge) == Some(&true) { (higher, lower) } else { (lower, higher) };
                weights[edge] * form.cost(a, b)
            }
            Self::Tables(tables, count) => tables[(edge * count + lower) * count + higher],
        }
    }

    /// What a link's edge costs if neither of its ends takes a `new` label, only its own, only the other, and both.
    #[inline(always)]
    pub fn of_move(&self, link: &Link, [own, other]: [usize; 2], new: usize) -> [f64; 4] {
        let edge = link.edge as usize;
        if let Self::Shared(Form::Curve(curve), weights, _) = self {
            let cost = |a: usize, b: usize| weights[edge] * curve.between(a as i32, b as i32);
            return [cost(own, other), cost(new, other), cost(own, new), 0.0];
        }
        let cost = |own, other| self.of(edge, if link.step > 0 { [own, other] } else { [other, own] });
        [cost(own, other), cost(new, other), cost(own, new), cost(new, new)]
    }
}

fn check_costs(costs: &EdgeCosts, weights: &[f64], [edges, count]: [usize; 2]) -> Result<()> {
    ensure_shape("weights", &[weights.len()], &[edges])?;
    if let Some(edge) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
        ensure!(false, "weights", "has {} at edge {edge}; expected finite weights, 0 or more", weights[edge]);
    }
    let labels = LabelSet::Range { first: 0 };
    match costs {
        EdgeCosts::Shared(pairwise) => labels.check([1, 1, count], pairwise),
        EdgeCosts::Tables(tables) => {
            ensure_shape("pairwise", tables.shape(), &[edges, count, count])?;
            if let Some(((edge, a, b), cost)) = tables.indexed_iter().find(|(_, cost)| !cost.is_finite()) {
                ensure!(
                    false,
                    "pairwise",
                    "is {cost} at edge {edge}, labels ({a}, {b}); expected finite costs"
                );
            }
            labels.check([1, 1, count], &Pairwise::Potts { cost: 0.0 })
        }
    }
}

/// Adds the caller's edges to their places.
struct Sums<'a> {
    /// See [`Adjacency::new`].
    slots: &'a [u32],
    weights: &'a [f64],
    edges: usize,
    label_count: usize,
}

impl Sums<'_> {
    fn shared(&self, pairwise: Pairwise) -> Result<Terms> {
        let mut is_reversed = Vec::new();
        if !pairwise.is_symmetric() {
            is_reversed = vec![false; self.edges];
            self.slots.iter().for_each(|&slot| is_reversed[slot as usize / 2] = slot % 2 == 1);
            // An edge that runs both ways is no multiple of the table.
            if self.slots.iter().any(|&slot| is_reversed[slot as usize / 2] != (slot % 2 == 1)) {
                let form = pairwise.form();
                return self.tables(|_, a, b| form.cost(a, b));
            }
        }
        let mut weights = vec![0.0; self.edges];
        self.slots.iter().zip(self.weights).for_each(|(&slot, weight)| weights[slot as usize / 2] += weight);
        Ok(Terms::Shared { pairwise, weights, is_reversed })
    }

    fn tables(&self, cost: impl Fn(usize, usize, usize) -> f64) -> Result<Terms> {
        let count = self.label_count;
        require_memory((8 * count * count).saturating_mul(self.edges))?;
        let mut tables = vec![0.0; self.edges * count * count];
        for (edge, (&slot, weight)) in self.slots.iter().zip(self.weights).enumerate() {
            let table = &mut tables[slot as usize / 2 * count * count..][..count * count];
            for (lower, row) in table.chunks_exact_mut(count).enumerate() {
                for (higher, sum) in row.iter_mut().enumerate() {
                    *sum += weight
                        * if slot % 2 == 1 { cost(edge, higher, lower) } else { cost(edge, lower, higher) };
                }
            }
        }
        Ok(Terms::Tables(tables))
    }
}
