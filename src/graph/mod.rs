//! Energies on any graph: meshes, point clouds, superpixels. The functions of [`solve`](crate::solve) take them.

mod adjacency;
mod edges;
mod order;

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayD, ArrayView1, ArrayView2};

pub(crate) use adjacency::{Adjacency, Link};
pub use edges::{EdgeCosts, MAX_EDGES};
pub(crate) use edges::{Edges, Prices, Terms, checked};

use crate::error::{Result, ensure, ensure_shape};
use crate::grid::flat;
use crate::model::{Names, Sites, Unary};
use crate::runtime::Runtime;

/// Nodes in a task of adding up an energy.
const GRAIN: usize = 1 << 12;

/// A Markov random field on a list of edges.
///
/// Its energy is the sum of each node's unary cost and each edge's weight times its pairwise cost.
///
/// ```
/// use labelfield::solve::{Method, Options, minimize};
/// use labelfield::{GraphModel, Pairwise, Runtime};
/// use ndarray::array;
///
/// let (unary, triangle) = (array![[0, 9], [2, 1], [0, 9]], array![[0, 1], [1, 2], [2, 0]]);
/// let runtime = Runtime::new()?;
/// let model = GraphModel::new(unary, triangle.view(), Pairwise::Potts { cost: 1.0 }, None, &runtime)?;
/// let solution = minimize(&model, Method::Auto, Options::default(), &runtime)?;
/// assert_eq!((solution.labels, solution.energy), (array![0, 0, 0].into_dyn(), 2.0));
/// # Ok::<(), labelfield::Error>(())
/// ```
pub struct GraphModel<'a> {
    unary: Reordered<'a>,
    pub(crate) edges: Arc<Edges>,
}

impl<'a> GraphModel<'a> {
    /// A model of `(nodes, labels)` costs and `(edges, 2)` node numbers, in any order.
    ///
    /// Repeated edges add up. `weights` are finite and not negative, and by default 1.
    pub fn new<'t, I: Copy + Into<i64>>(
        unary: impl Unary + 'a,
        edges: ArrayView2<I>,
        costs: impl Into<EdgeCosts<'t>>,
        weights: Option<ArrayView1<f64>>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let shape = unary.shape();
        let ends = checked(edges, &shape)?;
        Self::on(unary, Edges::new([shape[0], shape[1]], ends, costs.into(), weights, runtime)?.into())
    }

    /// The same edges with other unary costs, which is much faster than a new model.
    pub fn with_unary<'b>(&self, unary: impl Unary + 'b) -> Result<GraphModel<'b>> {
        GraphModel::on(unary, self.edges.clone())
    }

    pub(crate) fn on(unary: impl Unary + 'a, edges: Arc<Edges>) -> Result<Self> {
        ensure_shape("unary", &unary.shape(), &[edges.order.len(), edges.label_count])?;
        Ok(Self { unary: Reordered { given: Box::new(unary), edges: edges.clone() }, edges })
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> usize {
        self.edges.order.len()
    }

    /// How many labels a node chooses between.
    pub fn label_count(&self) -> usize {
        self.edges.label_count
    }

    /// The energy of a labelling, in `f64`.
    pub fn energy(&self, labels: ArrayView1<i32>, runtime: &Runtime) -> Result<f64> {
        ensure_shape("labels", labels.shape(), &[self.node_count()])?;
        self.energy_of("labels", &self.ordered(&flat(labels)), runtime)
    }

    /// Fails, saying where, if a cost is NaN or minus infinity or a node has every label forbidden.
    ///
    /// Solvers check this themselves.
    pub fn check_costs(&self, runtime: &Runtime) -> Result<()> {
        Sites { unary: &*self.unary.given, names: Names::Nodes(None), ..self.sites() }
            .first_allowed_labels(runtime)
            .map(drop)
    }

    /// The nodes, in the solvers' order.
    pub(crate) fn sites(&self) -> Sites<'_> {
        let names = Names::Nodes(Some(&self.edges.order));
        Sites { total: self.node_count(), count: self.label_count(), unary: &self.unary, mask: None, names }
    }

    /// The caller's labels in the solvers' order.
    pub(crate) fn ordered(&self, labels: &[i32]) -> Vec<i32> {
        self.edges.order.iter().map(|&node| labels[node as usize]).collect()
    }

    /// A solver's labels in the caller's order.
    pub(crate) fn shaped(&self, labels: &[i32]) -> ArrayD<i32> {
        let mut given = vec![0; labels.len()];
        self.edges.order.iter().zip(labels).for_each(|(&node, &label)| given[node as usize] = label);
        ndarray::Array1::from(given).into_dyn()
    }

    pub(crate) fn energy_of(&self, argument: &'static str, labels: &[i32], runtime: &Runtime) -> Result<f64> {
        let count = self.label_count();
        if let Some(node) = labels.iter().position(|&label| label as usize >= count) {
            let (label, name) = (labels[node], self.sites().name(node));
            ensure!(false, argument, "has {label} at {name}, which is not one of the model's labels");
        }
        let mut parts = vec![0.0; labels.len().div_ceil(GRAIN)];
        runtime.for_each(labels.chunks(GRAIN).zip(&mut parts).enumerate(), |(task, (own, part))| {
            let (nodes, mut costs) = (task * GRAIN..task * GRAIN + own.len(), vec![0.0; own.len()]);
            let own: Vec<usize> = own.iter().map(|&label| label as usize).collect();
            self.unary.pick(&nodes.clone().collect::<Vec<_>>(), &own, &mut costs)?;
            *part = costs.iter().sum::<f64>() + self.edges.costs(nodes, labels).sum::<f64>();
            Ok(())
        })?;
        let energy: f64 = parts.iter().sum();
        ensure!(!energy.is_nan(), "unary", "gives no energy for these labels: a cost is NaN");
        Ok(energy)
    }
}

impl fmt::Debug for GraphModel<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("GraphModel");
        fields.field("nodes", &self.node_count()).field("labels", &self.label_count()).finish_non_exhaustive()
    }
}

/// The caller's costs, by the solvers' node numbers.
struct Reordered<'a> {
    given: Box<dyn Unary + 'a>,
    edges: Arc<Edges>,
}

impl Reordered<'_> {
    fn as_given(&self, nodes: &[usize]) -> Vec<usize> {
        nodes.iter().map(|&node| self.edges.order[node] as usize).collect()
    }
}

impl Unary for Reordered<'_> {
    fn shape(&self) -> Vec<usize> {
        self.given.shape()
    }

    fn cost(&self, node: usize, label: usize) -> f64 {
        self.given.cost(self.edges.order[node] as usize, label)
    }

    fn fill(&self, nodes: &[usize], out: &mut [f64]) -> Result<()> {
        self.given.fill(&self.as_given(nodes), out)
    }

    fn pick(&self, nodes: &[usize], labels: &[usize], out: &mut [f64]) -> Result<()> {
        self.given.pick(&self.as_given(nodes), labels, out)
    }

    fn is_stored(&self) -> bool {
        self.given.is_stored()
    }
}
