//! Energies on a grid: a unary cost for each pixel's label, and a pairwise cost on each edge.

mod labels;
mod pairwise;
mod rescaled;
mod unary;

use ndarray::{Array2, ArrayView2};

pub use labels::{Candidates, LabelSet, MAX_LABELS};
pub(crate) use pairwise::Form;
pub use pairwise::Pairwise;
pub(crate) use rescaled::Rescaled;
pub use unary::{BandCosts, Unary};

use crate::error::{Error, Result, ensure, ensure_shape};
use crate::grid::View2;
use crate::runtime::Runtime;

/// One value for each edge of a 4-connected grid.
#[derive(Clone, Copy, Debug)]
pub struct PerEdge<A> {
    /// The edges to the pixel below, with shape `(rows - 1, columns)`.
    pub down: A,
    /// The edges to the pixel on the right, with shape `(rows, columns - 1)`.
    pub right: A,
}

impl<T> PerEdge<ArrayView2<'_, T>> {
    pub(crate) fn check(&self, argument: &'static str, height: usize, width: usize) -> Result<()> {
        ensure_shape(argument, self.down.shape(), &[height - 1, width])?;
        ensure_shape(argument, self.right.shape(), &[height, width - 1])
    }
}

impl<A> PerEdge<A> {
    /// Converts both arrays, to views for instance.
    pub fn map<'a, B>(&'a self, convert: impl Fn(&'a A) -> B) -> PerEdge<B> {
        PerEdge { down: convert(&self.down), right: convert(&self.right) }
    }
}

/// A Markov random field on a 4-connected image.
///
/// Its energy is the sum of each pixel's unary cost and each edge's weight times its pairwise cost.
///
/// ```
/// use labelfield::{Model, Pairwise, Runtime};
/// use ndarray::array;
///
/// let unary = array![[[0, 5], [3, 1]]];
/// let model = Model::new(unary, Pairwise::Potts { cost: 4.0 })?;
/// assert_eq!(model.energy(array![[0, 1]].view(), &Runtime::new()?)?, 0.0 + 1.0 + 4.0);
/// # Ok::<(), labelfield::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model<'a, U> {
    unary: U,
    pairwise: Pairwise,
    labels: LabelSet<'a>,
    weights: Option<PerEdge<View2<'a, f64>>>,
    mask: Option<View2<'a, bool>>,
}

impl<'a, U: Unary> Model<'a, U> {
    /// A model with labels from 0, unit weights and no mask.
    pub fn new(unary: U, pairwise: Pairwise) -> Result<Self> {
        let labels = LabelSet::Range { first: 0 };
        labels.check(unary.shape(), &pairwise)?;
        Ok(Self { unary, pairwise, labels, weights: None, mask: None })
    }

    /// Says which labels the unary costs are for. A label that a pixel has twice must cost the same twice.
    pub fn with_labels(self, labels: LabelSet<'a>) -> Result<Self> {
        labels.check(self.shape(), &self.pairwise)?;
        Ok(Self { labels, ..self })
    }

    /// Multiplies each edge's cost by a weight, which is finite and not negative.
    pub fn with_weights(self, weights: PerEdge<ArrayView2<'a, f64>>) -> Result<Self> {
        let [height, width, _] = self.shape();
        weights.check("weights", height, width)?;
        let allowed = |weight: &f64| (0.0..f64::INFINITY).contains(weight);
        for (axis, array) in [weights.down, weights.right].iter().enumerate() {
            if !array.fold(true, |all, weight| all & allowed(weight)) {
                let (at, weight) =
                    array.indexed_iter().find(|(_, weight)| !allowed(weight)).expect("just seen");
                let problem =
                    format!("along axis {axis} has {weight} at {at:?}; expected finite weights, 0 or more");
                return Err(Error::Invalid { argument: "weights", problem });
            }
        }
        Ok(Self { weights: Some(weights), ..self })
    }

    /// Leaves out the pixels where `mask` is false, and their edges.
    pub fn with_mask(self, mask: ArrayView2<'a, bool>) -> Result<Self> {
        ensure_shape("mask", mask.shape(), &self.shape()[..2])?;
        Ok(Self { mask: Some(mask), ..self })
    }

    /// Rows, columns and labels.
    pub fn shape(&self) -> [usize; 3] {
        self.unary.shape()
    }

    /// Fails, saying where, if a cost is NaN or minus infinity or a pixel has every label forbidden.
    ///
    /// Solvers check this themselves.
    pub fn check_costs(&self, runtime: &Runtime) -> Result<()> {
        rescaled::lowest_costs(self, runtime).map(drop)
    }

    /// The energy of a labelling, in `f64` from the costs as given. Labels of masked pixels are ignored.
    pub fn energy(&self, labels: ArrayView2<i32>, runtime: &Runtime) -> Result<f64> {
        let [height, width, _] = self.shape();
        ensure_shape("labels", labels.shape(), &[height, width])?;
        let mut rows = vec![0.0; height];
        let step = Runtime::rows_per_task(width);
        runtime.for_each(rows.chunks_mut(step).enumerate(), |(index, sums)| {
            (index * step..)
                .zip(sums)
                .try_for_each(|(y, sum)| self.row_energy(labels, y).map(|energy| *sum = energy))
        })?;
        Ok(rows.iter().sum())
    }

    /// The costs of a row's pixels, and of their edges to the left and upwards.
    fn row_energy(&self, labels: ArrayView2<i32>, y: usize) -> Result<f64> {
        let [_, width, count] = self.shape();
        let index = |y, x| match self.labels.index(y, x, labels[[y, x]], count) {
            Some(index) => Ok(index),
            None => {
                let problem =
                    format!("has {} at {:?}, which is not one of the model's labels", labels[[y, x]], (y, x));
                Err(Error::Invalid { argument: "labels", problem })
            }
        };
        let mut sum = 0.0;
        for x in (0..width).filter(|&x| self.uses(y, x)) {
            let label = labels[[y, x]];
            sum += self.unary.cost(y, x, index(y, x)?).into();
            if x > 0 && self.uses(y, x - 1) {
                sum += self.weight_right(y, x - 1) * self.pairwise.cost(labels[[y, x - 1]], label);
            }
            if y > 0 && self.uses(y - 1, x) {
                index(y - 1, x)?;
                sum += self.weight_down(y - 1, x) * self.pairwise.cost(labels[[y - 1, x]], label);
            }
        }
        ensure!(!sum.is_nan(), "unary", "gives no energy for row {y}: a cost is NaN");
        Ok(sum)
    }

    /// A solver's labels as callers get them: -1 where masked.
    pub(crate) fn masked_labels(&self, labels: ArrayView2<i16>) -> Array2<i32> {
        let mut labels = labels.mapv(i32::from);
        if let Some(mask) = &self.mask {
            labels.zip_mut_with(mask, |label, &used| *label = if used { *label } else { -1 });
        }
        labels
    }

    pub(crate) fn label_set(&self) -> &LabelSet<'a> {
        &self.labels
    }

    #[inline]
    fn uses(&self, y: usize, x: usize) -> bool {
        self.mask.as_ref().is_none_or(|mask| mask[[y, x]])
    }

    #[inline]
    fn weight_down(&self, y: usize, x: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.down[[y, x]])
    }

    #[inline]
    fn weight_right(&self, y: usize, x: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.right[[y, x]])
    }
}
