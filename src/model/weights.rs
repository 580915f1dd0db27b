//! The weights of edges.

use bytemuck::Pod;
use ndarray::{ArrayBase, ArrayView2, Data, Dimension};

use super::Model;
use crate::error::{Error, Result, ensure, ensure_shape};
use crate::grid::{Direction, flat};
use crate::runtime::{Buffer2, Runtime, dispatch, simd_level};

/// One value for each edge of a 4-connected image.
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

/// Copies one direction's weights from an index on, whatever their type and whoever owns them.
pub(super) type Reader<'a> = Box<dyn Fn(usize, &mut [f64]) + Send + Sync + 'a>;

fn reader<'a, T: Copy + Into<f64> + 'a, D: Dimension + 'a>(
    array: ArrayBase<impl Data<Elem = T> + Send + Sync + 'a, D>,
) -> Reader<'a> {
    Box::new(move |from, out| {
        let weights = &array.as_slice().expect("it is in C order")[from..];
        out.iter_mut().zip(weights).for_each(|(out, &weight)| *out = weight.into());
    })
}

impl<'a> Model<'a> {
    /// Multiplies each edge's cost by a weight, which is finite and not negative.
    ///
    /// There is an array for each of the grid's [offsets](crate::Grid::offsets), with its
    /// [edge shape](crate::Grid::edge_shape).
    pub fn with_weights<T, S, D>(mut self, weights: impl IntoIterator<Item = ArrayBase<S, D>>) -> Result<Self>
    where
        T: Copy + Into<f64> + Send + Sync + 'a,
        S: Data<Elem = T> + Send + Sync + 'a,
        D: Dimension + 'a,
    {
        let (weights, expected): (Vec<_>, _) = (weights.into_iter().collect(), self.grid.offsets().len());
        ensure!(
            weights.len() == expected,
            "weights",
            "has {} arrays; expected {expected}, one for each offset",
            weights.len()
        );
        (self.weights, self.heaviest) = (Vec::new(), 0.0);
        for (direction, array) in weights.into_iter().enumerate() {
            ensure_shape("weights", array.shape(), &self.grid.edge_shape(direction))?;
            // As integers, weights keep their order, and negative ones and NaN come after infinity.
            let key = |&weight: &T| (weight.into() + 0.0).to_bits();
            let values = flat(array.view());
            let heaviest = f64::from_bits(
                dispatch!(simd_level()?, _ => values.iter().fold(0, |heaviest, weight| heaviest.max(key(weight)))),
            );
            drop(values);
            if !(0.0..f64::INFINITY).contains(&heaviest) {
                let array = array.view().into_dyn();
                let (at, _) = array
                    .indexed_iter()
                    .find(|(_, weight)| key(weight) == heaviest.to_bits())
                    .expect("just seen");
                let at = at.slice();
                let problem =
                    format!("array {direction} has {heaviest} at {at:?}; expected finite weights, 0 or more");
                return Err(Error::Invalid { argument: "weights", problem });
            }
            self.heaviest = self.heaviest.max(heaviest);
            self.weights.push(match array.is_standard_layout() {
                true => reader(array),
                false => reader(array.as_standard_layout().into_owned()),
            });
        }
        Ok(self)
    }

    /// The converted [weights](Self::weights_of_row) of every row.
    pub(crate) fn weight_plane<T: Pod + Send>(
        &self,
        direction: Direction,
        convert: impl Fn(f64) -> T + Sync,
        runtime: &Runtime,
    ) -> Result<Buffer2<T>> {
        let width = self.grid.width();
        runtime.build_rows((self.grid.rows(), width), |rows, out| {
            let mut weights = vec![0.0; width];
            dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                self.weights_of_row(direction, row, &mut weights);
                out.iter_mut().zip(&weights).for_each(|(out, &weight)| *out = convert(weight));
            });
            Ok(())
        })
    }

    /// The sum of the weights of all edges.
    pub(crate) fn total_weight(&self, runtime: &Runtime) -> Result<f64> {
        let (width, directions) = (self.grid.width(), self.grid.directions());
        let parts = runtime.map_rows(self.grid.rows(), width, |rows| {
            let (mut weights, mut sums) = (vec![0.0; width], vec![0.0; width]);
            for (row, &direction) in
                rows.flat_map(|row| directions.iter().map(move |direction| (row, direction)))
            {
                self.weights_of_row(direction, row, &mut weights);
                sums.iter_mut().zip(&weights).for_each(|(sum, weight)| *sum += weight);
            }
            Ok(sums.iter().sum::<f64>())
        })?;
        Ok(parts.iter().sum())
    }

    /// Writes the weight of the edge from each pixel of a row, which is 0 where there is no such edge.
    #[inline(always)]
    pub(crate) fn weights_of_row(&self, direction: Direction, row: usize, out: &mut [f64]) {
        let (offset, width, [_, height, edges]) =
            (direction.offset, self.grid.width(), self.grid.edge_sides(direction.offset));
        let (z, y) = (row / self.grid.sides[1], row % self.grid.sides[1]);
        let (other_z, other_y) = (z.wrapping_add_signed(offset[0]), y.wrapping_add_signed(offset[1]));
        if self.grid.pixel([other_z, other_y, 0]).is_none() {
            return out.fill(0.0);
        }
        (out[0], out[width - 1]) = (0.0, 0.0);
        let first = usize::from(offset[2] < 0);
        let out = &mut out[first..][..edges];
        match self.weights.get(direction.index) {
            Some(read) => read((z * height + y.min(other_y)) * edges, out),
            None => out.fill(1.0),
        }
        if let Some(mask) = &self.mask {
            let near = &mask[row * width + first..];
            for ((weight, &near), &far) in out.iter_mut().zip(near).zip(&near[direction.stride..]) {
                *weight = if near & far { *weight } else { 0.0 };
            }
        }
    }
}
