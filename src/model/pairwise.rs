//! What it costs for two neighbours to take different labels.

use ndarray::Array2;

use crate::error::{Result, ensure, ensure_shape};
use crate::grid::Curve;

/// The cost of an edge as a function of the labels `a` and `b` at its ends, before its weight.
#[derive(Clone, Debug, PartialEq)]
pub enum Pairwise {
    /// `cost` where the labels differ.
    Potts {
        /// The cost of any change.
        cost: f64,
    },
    /// `cost` where `|a - b|` exceeds `threshold`.
    Binary {
        /// The cost of a large jump.
        cost: f64,
        /// The largest jump that is free.
        threshold: u32,
    },
    /// `min(slope·|a - b|, cap)`.
    Linear {
        /// The cost of each step.
        slope: f64,
        /// The highest cost, if any.
        cap: Option<f64>,
    },
    /// `min(scale·(a - b)², cap)`.
    Quadratic {
        /// The cost of a single step.
        scale: f64,
        /// The highest cost, if any.
        cap: Option<f64>,
    },
    /// Any finite costs. The row is the label of the edge's upper or left pixel.
    Table(Array2<f64>),
}

/// The two kinds of [`Pairwise`] that solvers tell apart.
pub(crate) enum Form<'a> {
    Curve(Curve),
    Table(&'a Array2<f64>),
}

impl Pairwise {
    /// The cost of labels `a` and `b`.
    ///
    /// # Panics
    /// If a label lies outside a table.
    #[inline]
    pub fn cost(&self, a: i32, b: i32) -> f64 {
        match self.form() {
            Form::Curve(curve) => curve.at(a.abs_diff(b) as usize),
            Form::Table(table) => table[[a as usize, b as usize]],
        }
    }

    #[inline]
    pub(crate) fn form(&self) -> Form<'_> {
        let curve = |free: u32, linear, quadratic, cap: Option<f64>| {
            Form::Curve(Curve { free: free.into(), linear, quadratic, cap: cap.unwrap_or(f64::INFINITY) })
        };
        match *self {
            Self::Potts { cost } => curve(0, cost, 0.0, Some(cost)),
            Self::Binary { cost, threshold } => curve(threshold, cost, 0.0, Some(cost)),
            Self::Linear { slope, cap } => curve(0, slope, 0.0, cap),
            Self::Quadratic { scale, cap } => curve(0, 0.0, scale, cap),
            Self::Table(ref table) => Form::Table(table),
        }
    }

    /// The lowest and highest cost of labels at most `span` apart.
    pub(crate) fn bounds(&self, span: usize) -> (f64, f64) {
        match self.form() {
            Form::Curve(curve) => (0.0, curve.at(span)),
            Form::Table(table) => table.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &cost| {
                (low.min(cost), high.max(cost))
            }),
        }
    }

    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let times = |cost: f64| cost * factor;
        match *self {
            Self::Potts { cost } => Self::Potts { cost: times(cost) },
            Self::Binary { cost, threshold } => Self::Binary { cost: times(cost), threshold },
            Self::Linear { slope, cap } => Self::Linear { slope: times(slope), cap: cap.map(times) },
            Self::Quadratic { scale, cap } => Self::Quadratic { scale: times(scale), cap: cap.map(times) },
            Self::Table(ref table) => Self::Table(table.mapv(times)),
        }
    }

    pub(crate) fn check(&self, labels: usize) -> Result<()> {
        match self.form() {
            Form::Curve(Curve { linear, quadratic, cap, .. }) => ensure!(
                (0.0..f64::INFINITY).contains(&(linear + quadratic)) && cap >= 0.0,
                "pairwise",
                "is {self:?}; expected finite costs that are not negative"
            ),
            Form::Table(table) => {
                ensure_shape("pairwise", table.shape(), &[labels, labels])?;
                if let Some((at, cost)) = table.indexed_iter().find(|(_, cost)| !cost.is_finite()) {
                    ensure!(false, "pairwise", "is {cost} at {at:?}; expected finite costs");
                }
            }
        }
        Ok(())
    }
}
