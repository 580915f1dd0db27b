//! A plane over an image, and its robust fit.

/// Sums are kept in this many parts, so that they vectorise and have the same bits on any machine.
const LANES: usize = 8;

/// `level + per_column × x + per_row × y`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
pub(crate) struct Plane {
    pub level: f32,
    pub per_column: f32,
    pub per_row: f32,
}

/// `N` values at places, where `N` is a multiple of [`LANES`]. Those without a weight are ignored.
pub(super) struct Points<const N: usize> {
    pub y: [f32; N],
    pub x: [f32; N],
    pub value: [f32; N],
    pub weight: [f32; N],
}

impl<const N: usize> Points<N> {
    pub const NONE: Self = Self { y: [0.0; N], x: [0.0; N], value: [0.0; N], weight: [0.0; N] };

    #[inline(always)]
    pub fn set(&mut self, index: usize, [y, x]: [f32; 2], value: f32, weight: f32) {
        (self.y[index], self.x[index], self.value[index], self.weight[index]) = (y, x, value, weight);
    }

    #[inline(always)]
    pub fn residual(&self, index: usize, plane: Plane) -> f32 {
        self.value[index] - plane.at([self.y[index], self.x[index]])
    }
}

impl Plane {
    #[inline(always)]
    pub fn at(self, [y, x]: [f32; 2]) -> f32 {
        self.level + self.per_column * x + self.per_row * y
    }

    /// The nearest plane that most points agree with, by iteratively reweighted least squares.
    ///
    /// The loss is Geman and McClure's, with each of the `widths` in turn. A slope needs points that are more than
    /// `baseline` apart, and their places should be centred on 0.
    #[inline(always)]
    pub(super) fn fit<const N: usize>(mut self, points: &Points<N>, widths: &[f32], baseline: f32) -> Self {
        for width in widths {
            let mut weights = [0.0; N];
            for (index, weight) in weights.iter_mut().enumerate() {
                let spread = 1.0 + (points.residual(index, self) * width.recip()).powi(2);
                *weight = points.weight[index] / (spread * spread);
            }
            let [mut across, mut down] = [weights; 2];
            for index in 0..N {
                (across[index], down[index]) =
                    (weights[index] * points.x[index], weights[index] * points.y[index]);
            }
            let (total, x, y) =
                (dot(&weights, &[1.0; N]), dot(&weights, &points.x), dot(&weights, &points.y));
            if total < 1e-6 {
                break;
            }
            // The normal equations, about the points' centre of mass.
            let (value, ridge) = (dot(&weights, &points.value) / total, total * baseline * baseline);
            let xx = dot(&across, &points.x) - x * x / total + ridge;
            let yy = dot(&down, &points.y) - y * y / total + ridge;
            let xy = dot(&across, &points.y) - x * y / total;
            let (xv, yv) = (dot(&across, &points.value) - x * value, dot(&down, &points.value) - y * value);
            let determinant = xx * yy - xy * xy;
            let (per_column, per_row) =
                ((xv * yy - yv * xy) / determinant, (yv * xx - xv * xy) / determinant);
            self = Self { level: value - (per_column * x + per_row * y) / total, per_column, per_row };
        }
        self
    }
}

#[inline(always)]
fn dot<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}
