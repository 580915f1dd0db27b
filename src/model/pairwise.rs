//! What it costs for two neighbours to take different labels.

use ndarray::{Array2, ArrayView1, ArrayView2};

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
    /// Any finite costs. The row is the label of the edge's first pixel in C order.
    Table(Array2<f64>),
    /// One of the first four forms over labels that stand for vectors, such as displacements.
    ///
    /// `|a - b|` is then the sum over the components, and `(a - b)²` the squared Euclidean length.
    Vectors {
        /// One row for each label.
        vectors: Array2<i16>,
        /// The cost as a function of their difference.
        form: Box<Pairwise>,
    },
}

/// The kinds of [`Pairwise`] that solvers tell apart.
#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Curve(Curve),
    Table(&'a Array2<f64>),
    Vectors(Curve, &'a Array2<i16>),
}

impl Form<'_> {
    #[inline(always)]
    pub fn cost(&self, a: usize, b: usize) -> f64 {
        match self {
            Self::Curve(curve) => curve.between(a as i32, b as i32),
            Self::Table(table) => table[[a, b]],
            Self::Vectors(curve, vectors) => of_steps(
                curve,
                (0..vectors.ncols()).map(|axis| vectors[[a, axis]].abs_diff(vectors[[b, axis]])),
            ),
        }
    }
}

#[inline]
fn of_steps(curve: &Curve, steps: impl Iterator<Item = u16>) -> f64 {
    let (length, squared) =
        steps.map(f64::from).fold((0.0, 0.0), |sums, step| (sums.0 + step, sums.1 + step * step));
    curve.of(length, squared)
}

impl Pairwise {
    /// A cost that `f32` can still add up.
    pub(crate) const HIGHEST_RESCALED: f64 = 1e25;

    /// The cost of labels `a` and `b`.
    ///
    /// # Panics
    /// If a label has no row in a table or among vectors.
    #[inline]
    pub fn cost(&self, a: i32, b: i32) -> f64 {
        self.form().cost(a as usize, b as usize)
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
            Self::Vectors { ref vectors, ref form } => match form.form() {
                Form::Curve(curve) => Form::Vectors(curve, vectors),
                refused_by_check => refused_by_check,
            },
        }
    }

    /// The lowest cost, and one that none exceeds, for labels at most `span` apart.
    pub(crate) fn bounds(&self, span: usize) -> (f64, f64) {
        match self.form() {
            Form::Curve(curve) => (0.0, curve.at(span)),
            Form::Table(table) => table.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &cost| {
                (low.min(cost), high.max(cost))
            }),
            Form::Vectors(curve, vectors) => {
                let ends = |axis: ArrayView1<i16>| {
                    axis.fold((i16::MAX, i16::MIN), |(low, high), &v| (low.min(v), high.max(v)))
                };
                (
                    0.0,
                    of_steps(
                        &curve,
                        vectors.columns().into_iter().map(ends).map(|(low, high)| high.abs_diff(low)),
                    ),
                )
            }
        }
    }

    /// What the cheapest change of label that is not free costs. For a table, the median over its rows.
    pub(crate) fn smallest_step(&self) -> f64 {
        match self.form() {
            Form::Curve(curve) | Form::Vectors(curve, _) => curve.at(curve.free as usize + 1),
            Form::Table(table) => Self::smallest_step_in(table.view()),
        }
    }

    pub(crate) fn smallest_step_in(table: ArrayView2<f64>) -> f64 {
        let step = |row: ArrayView1<f64>| {
            let lowest = row.fold(f64::INFINITY, |lowest, &cost| lowest.min(cost));
            row.iter().map(|cost| cost - lowest).filter(|&step| step > 0.0).min_by(f64::total_cmp)
        };
        let mut steps: Vec<f64> = table.outer_iter().filter_map(step).collect();
        steps.sort_by(f64::total_cmp);
        steps.get(steps.len() / 2).copied().unwrap_or(0.0)
    }

    /// Whether the form is known to obey the triangle inequality.
    pub(crate) fn is_metric(&self) -> bool {
        matches!(self.form(), Form::Curve(curve) | Form::Vectors(curve, _) if curve.at(2) <= 2.0 * curve.at(1) && curve.free == 0.0)
    }

    pub(crate) fn is_symmetric(&self) -> bool {
        !matches!(self, Self::Table(table) if table != table.t())
    }

    /// `(self - floor) × factor`, where only a table has a floor. A table is cut off at the highest rescaled
    /// cost, and if it then equals one of the faster forms, becomes it.
    pub(crate) fn rescaled(&self, floor: f64, factor: f64) -> Self {
        let times = |cost: f64| cost * factor;
        match *self {
            Self::Potts { cost } => Self::Potts { cost: times(cost) },
            Self::Binary { cost, threshold } => Self::Binary { cost: times(cost), threshold },
            Self::Linear { slope, cap } => Self::Linear { slope: times(slope), cap: cap.map(times) },
            Self::Quadratic { scale, cap } => Self::Quadratic { scale: times(scale), cap: cap.map(times) },
            Self::Vectors { ref vectors, ref form } => {
                Self::Vectors { vectors: vectors.clone(), form: Box::new(form.rescaled(0.0, factor)) }
            }
            Self::Table(ref table) => {
                let table = table.mapv(|cost| times(cost - floor).min(Self::HIGHEST_RESCALED));
                let (step, cap) =
                    (table.get((0, 1)).copied().unwrap_or(0.0), Some(table[[0, table.ncols() - 1]]));
                let equals =
                    |form: &Self| table.indexed_iter().all(|((a, b), &cost)| form.form().cost(a, b) == cost);
                let forms = [Self::Linear { slope: step, cap }, Self::Quadratic { scale: step, cap }];
                forms.into_iter().find(equals).unwrap_or(Self::Table(table))
            }
        }
    }

    pub(crate) fn check(&self, labels: usize) -> Result<()> {
        if let Self::Vectors { vectors, form } = self {
            ensure_shape("vectors", vectors.shape(), &[labels, vectors.ncols().max(1)])?;
            ensure!(
                matches!(form.form(), Form::Curve(_)),
                "vectors",
                "need a Potts, binary, linear or quadratic form"
            );
            return form.check(labels);
        }
        match self.form() {
            Form::Curve(Curve { linear, quadratic, cap, .. })
            | Form::Vectors(Curve { linear, quadratic, cap, .. }, _) => ensure!(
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
