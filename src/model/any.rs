//! What solvers ask of a model, whether it is on a grid or a graph.

use ndarray::{ArrayD, ArrayView2, ArrayViewD};

use super::{Model, Pairwise, Sites};
use crate::error::{Result, ensure_shape};
use crate::graph::{GraphModel, Terms};
use crate::grid::flat;
use crate::runtime::Runtime;

/// About how many edges a typical one is judged by.
const SAMPLES: usize = 1 << 13;
/// A weight counts for at most this many medians, so that hard constraints do not set the scale.
const HEAVIEST: f64 = 100.0;

/// Either kind of model. References to both convert to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AnyModel<'a> {
    /// On an image or a volume.
    Grid(&'a Model<'a>),
    /// On a list of edges.
    Graph(&'a GraphModel<'a>),
}

impl<'a, 'm: 'a> From<&'a Model<'m>> for AnyModel<'a> {
    fn from(model: &'a Model<'m>) -> Self {
        Self::Grid(model)
    }
}

impl<'a, 'm: 'a> From<&'a GraphModel<'m>> for AnyModel<'a> {
    fn from(model: &'a GraphModel<'m>) -> Self {
        Self::Graph(model)
    }
}

impl<'a> AnyModel<'a> {
    pub(crate) fn sites(self) -> Sites<'a> {
        match self {
            Self::Grid(model) => model.sites(),
            Self::Graph(model) => model.sites(),
        }
    }

    /// That of a labelling.
    pub(crate) fn shape(self) -> Vec<usize> {
        match self {
            Self::Grid(model) => model.grid().shape().to_vec(),
            Self::Graph(model) => vec![model.node_count()],
        }
    }

    /// On a grid, those that would leave it or are masked count too.
    pub(crate) fn edge_count(self) -> usize {
        match self {
            Self::Grid(model) => model.grid().pixels() * model.grid().directions().len(),
            Self::Graph(model) => model.edges.adjacency.ends().len(),
        }
    }

    /// None if each edge has its own.
    pub(crate) fn pairwise(self) -> Option<&'a Pairwise> {
        match self {
            Self::Grid(model) => Some(model.pairwise()),
            Self::Graph(model) => match &model.edges.terms {
                Terms::Shared { pairwise, .. } => Some(pairwise),
                Terms::Tables(_) => None,
            },
        }
    }

    /// The caller's labels as solvers hold them: in their order, and with 0 where masked.
    pub(crate) fn ordered(self, argument: &'static str, labels: ArrayViewD<i32>) -> Result<Vec<i32>> {
        ensure_shape(argument, labels.shape(), &self.shape())?;
        let labels = flat(labels);
        Ok(match self {
            Self::Grid(model) => {
                (0..).zip(&*labels).map(|(pixel, &label)| if model.uses(pixel) { label } else { 0 }).collect()
            }
            Self::Graph(model) => model.ordered(&labels),
        })
    }

    /// The reverse.
    pub(crate) fn shaped(self, labels: Vec<i32>) -> ArrayD<i32> {
        match self {
            Self::Grid(model) => model.shaped(labels),
            Self::Graph(model) => model.shaped(&labels),
        }
    }

    pub(crate) fn energy_of(self, argument: &'static str, labels: &[i32], runtime: &Runtime) -> Result<f64> {
        match self {
            Self::Grid(model) => model.energy_of(argument, labels, runtime),
            Self::Graph(model) => model.energy_of(argument, labels, runtime),
        }
    }

    /// The cost of the smallest change of label across an ordinary edge: the scale of the smoothing.
    pub(crate) fn typical_edge(self) -> f64 {
        let step = self.pairwise().map_or(1.0, Pairwise::smallest_step);
        // Where few edges have a weight, a sample may miss them all.
        let samples = [SAMPLES, usize::MAX]
            .into_iter()
            .map(|most| self.weights(self.edge_count().div_ceil(most).max(1)));
        let Some(mut weights) = samples.into_iter().find(|weights| !weights.is_empty()) else { return 0.0 };
        let (count, middle) = (weights.len() as f64, weights.len() / 2);
        let heaviest = HEAVIEST * *weights.select_nth_unstable_by(middle, f64::total_cmp).1;
        weights.iter().map(|weight| weight.min(heaviest) / count).sum::<f64>() * step
    }

    /// The positive weights of about one edge in `every`. That of a table is its smallest step.
    fn weights(self, every: usize) -> Vec<f64> {
        let mut weights = Vec::new();
        match self {
            Self::Grid(model) => {
                // As many rows as columns are skipped.
                let (grid, every) = (model.grid(), every.isqrt() | 1);
                let mut own = vec![0.0; grid.width()];
                for direction in grid.directions() {
                    for row in (0..grid.rows()).step_by(every) {
                        model.weights_of_row(direction, row, &mut own);
                        weights.extend(own.iter().step_by(every));
                    }
                }
            }
            Self::Graph(model) => match (&model.edges.terms, model.label_count()) {
                (Terms::Shared { weights: all, .. }, _) => weights.extend(all.iter().step_by(every)),
                (Terms::Tables(tables), count) => {
                    weights.extend(tables.chunks_exact(count * count).step_by(every).map(|table| {
                        Pairwise::smallest_step_in(
                            ArrayView2::from_shape((count, count), table).expect("it is square"),
                        )
                    }))
                }
            },
        }
        weights.retain(|&weight| weight > 0.0);
        weights
    }

    /// The sum of those terms of a labelling's energy that lie over `limit` above their own lowest.
    pub(crate) fn outliers(self, labels: &[i32], limit: f64, runtime: &Runtime) -> Result<f64> {
        let (sites, outlier) = (self.sites(), |excess: f64| if excess > limit { excess } else { 0.0 });
        let (cheapest, mut sum) = (sites.cheapest_labels(runtime)?, 0.0);
        let mut differing = sites.used(0..sites.total);
        differing.retain(|&site| labels[site] != cheapest[site]);
        for differing in differing.chunks(super::BATCH) {
            let [mut own, mut lowest] = [(); 2].map(|()| vec![0.0; differing.len()]);
            for (labels, out) in [(labels, &mut own), (&cheapest, &mut lowest)] {
                sites.unary.pick(
                    differing,
                    &differing.iter().map(|&site| labels[site] as usize).collect::<Vec<_>>(),
                    out,
                )?;
            }
            sum += own.iter().zip(lowest).map(|(own, lowest)| outlier(own - lowest)).sum::<f64>();
        }
        let floor = self.pairwise().map_or(0.0, |pairwise| pairwise.bounds(sites.count - 1).0);
        match self {
            Self::Grid(model) => {
                let (grid, form) = (model.grid(), model.pairwise().form());
                let mut weights = vec![0.0; grid.width()];
                for direction in grid.directions() {
                    for row in 0..grid.rows() {
                        model.weights_of_row(direction, row, &mut weights);
                        let near = &labels[row * grid.width()..];
                        let ends = near.iter().zip(near.get(direction.stride..).unwrap_or_default());
                        let excesses = weights
                            .iter()
                            .zip(ends)
                            .map(|(weight, (&a, &b))| weight * (form.cost(a as usize, b as usize) - floor));
                        sum += excesses.map(outlier).sum::<f64>();
                    }
                }
            }
            Self::Graph(model) => {
                let lowest = |edge: usize| match &model.edges.terms {
                    Terms::Shared { weights, .. } => weights[edge] * floor,
                    Terms::Tables(tables) => tables[edge * sites.count.pow(2)..][..sites.count.pow(2)]
                        .iter()
                        .copied()
                        .fold(f64::INFINITY, f64::min),
                };
                sum += model
                    .edges
                    .costs(0..sites.total, labels)
                    .enumerate()
                    .map(|(edge, cost)| outlier(cost - lowest(edge)))
                    .sum::<f64>();
            }
        }
        Ok(sum)
    }
}
