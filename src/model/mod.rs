//! Energies on a grid: a unary cost for each pixel's label, and a pairwise cost on each edge.

mod any;
mod coarsen;
mod energy;
mod labels;
mod pairwise;
mod rescaled;
mod sites;
mod unary;
mod weights;

use std::borrow::Cow;
use std::fmt;

use ndarray::{ArrayD, ArrayView, Dimension};

pub use any::AnyModel;
pub(crate) use coarsen::Blocks;
pub use labels::{Candidates, LabelSet, MAX_LABELS};
pub(crate) use pairwise::Form;
pub use pairwise::Pairwise;
pub(crate) use rescaled::{Rescaled, Scaling};
pub(crate) use sites::{ABSENT, BATCH, Names, Scratch, Sites};
pub use unary::{BandCosts, Unary};
pub use weights::PerEdge;

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::Runtime;

/// A Markov random field on an image or a volume.
///
/// Its energy is the sum of each pixel's unary cost and each edge's weight times its pairwise cost.
///
/// ```
/// use labelfield::{Model, Pairwise, Runtime};
/// use ndarray::array;
///
/// let unary = array![[[0, 5], [3, 1]]];
/// let model = Model::new(unary, Pairwise::Potts { cost: 4.0 }, 1)?;
/// assert_eq!(model.energy(array![[0, 1]].view(), &Runtime::new()?)?, 0.0 + 1.0 + 4.0);
/// # Ok::<(), labelfield::Error>(())
/// ```
pub struct Model<'a> {
    grid: Grid,
    count: usize,
    pub(crate) unary: Box<dyn Unary + 'a>,
    pairwise: Pairwise,
    pub(crate) labels: LabelSet<'a>,
    /// Empty if every weight is 1.
    weights: Vec<weights::Reader<'a>>,
    heaviest: f64,
    mask: Option<Cow<'a, [bool]>>,
}

impl<'a> Model<'a> {
    /// A model with labels from 0, unit weights and no mask. `connectivity` is that of [`Grid::new`].
    pub fn new(unary: impl Unary + 'a, pairwise: Pairwise, connectivity: usize) -> Result<Self> {
        let shape = unary.shape();
        ensure!(
            (3..=4).contains(&shape.len()),
            "unary",
            "has shape {shape:?}; expected 2 or 3 axes, and the labels"
        );
        ensure_not_empty("unary", &shape)?;
        let (grid, count) = (Grid::new(&shape[..shape.len() - 1], connectivity)?, shape[shape.len() - 1]);
        let labels = LabelSet::Range { first: 0 };
        labels.check([grid.rows(), grid.width(), count], &pairwise)?;
        Ok(Self {
            grid,
            count,
            unary: Box::new(unary),
            pairwise,
            labels,
            weights: Vec::new(),
            heaviest: 1.0,
            mask: None,
        })
    }

    /// Makes the unary costs those of a few candidates a pixel, in a 4-connected image. Only belief
    /// propagation solves such a model. A label that a pixel has twice must cost the same twice.
    pub fn with_candidates(self, candidates: Candidates<'a>) -> Result<Self> {
        ensure!(self.is_four_connected_image(), "candidates", "need a 2-D model with connectivity 1");
        ensure!(candidates.components() == 1, "candidates", "are vectors, which a model does not take");
        let labels = LabelSet::Candidates(candidates);
        labels.check([self.grid.rows(), self.grid.width(), self.count], &self.pairwise)?;
        Ok(Self { labels, ..self })
    }

    /// Leaves out the pixels where `mask` is false, and their edges.
    pub fn with_mask<D: Dimension>(self, mask: ArrayView<'a, bool, D>) -> Result<Self> {
        ensure_shape("mask", mask.shape(), self.grid.shape())?;
        Ok(Self { mask: Some(flat(mask)), ..self })
    }

    /// The pixels and their neighbours.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// How many labels a pixel chooses between.
    pub fn label_count(&self) -> usize {
        self.count
    }

    /// The cost of an edge before its weight.
    pub fn pairwise(&self) -> &Pairwise {
        &self.pairwise
    }

    /// Fails, saying where, if a cost is NaN or minus infinity or a pixel has every label forbidden.
    ///
    /// Solvers check this themselves.
    pub fn check_costs(&self, runtime: &Runtime) -> Result<()> {
        self.sites().first_allowed_labels(runtime).map(drop)
    }

    #[inline]
    pub(crate) fn sites(&self) -> Sites<'_> {
        let (total, names) = (self.grid.pixels(), Names::Pixels(&self.grid));
        Sites { total, count: self.count, unary: &*self.unary, mask: self.mask.as_deref(), names }
    }

    pub(crate) fn is_four_connected_image(&self) -> bool {
        self.grid.offsets().len() == 2
    }

    #[inline]
    pub(crate) fn uses(&self, pixel: usize) -> bool {
        self.mask.as_ref().is_none_or(|mask| mask[pixel])
    }

    /// A solver's labels as callers get them: in the grid's shape, and -1 where masked.
    pub(crate) fn shaped(&self, mut labels: Vec<i32>) -> ArrayD<i32> {
        for (label, &used) in labels.iter_mut().zip(self.mask.as_deref().unwrap_or_default()) {
            *label = if used { *label } else { -1 };
        }
        ArrayD::from_shape_vec(self.grid.shape(), labels).expect("there is a label for each pixel")
    }
}

impl fmt::Debug for Model<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Model");
        fields
            .field("shape", &self.grid.shape())
            .field("labels", &self.count)
            .field("pairwise", &self.pairwise);
        fields.finish_non_exhaustive()
    }
}
