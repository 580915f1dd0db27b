//! TRW-S and local sweeps on graphs.
//!
//! A node's labels lie in the vector lanes while its edges are added up, however many it has. Tiles of those rows are
//! then transposed, so that the grid's messages and choices do the rest with an edge or a node in each lane.

mod costs;
mod local;
mod schedule;
mod trws;

use fearless_simd::prelude::*;

use crate::grid::{load, transpose};
pub(super) use local::Field;
pub(super) use trws::Solver;

/// Rows of some vectors each, in square tiles.
struct Tiles {
    values: Vec<f32>,
    /// Vectors in a row.
    pieces: usize,
}

impl Tiles {
    fn new(pieces: usize) -> Self {
        Self { values: Vec::new(), pieces }
    }

    #[inline(always)]
    fn make_room<S: Simd>(&mut self, rows: usize) {
        let size = rows.next_multiple_of(S::f32s::LEN) * self.pieces * S::f32s::LEN;
        if size > self.values.len() {
            self.values.resize(size, 0.0);
        }
    }

    #[inline(always)]
    fn place<S: Simd>(&self, row: usize, piece: usize) -> usize {
        let lanes = S::f32s::LEN;
        ((row / lanes * self.pieces + piece) * lanes + row % lanes) * lanes
    }

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, row: usize, piece: usize) -> S::f32s {
        load(simd, &self.values, self.place::<S>(row, piece))
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, row: usize, piece: usize, vector: S::f32s) {
        let place = self.place::<S>(row, piece);
        vector.store_slice(&mut self.values[place..place + S::f32s::LEN]);
    }

    /// Turns a tile from `[piece][row][label]` to `[label][row]` or back, and returns it.
    #[inline(always)]
    fn turn<S: Simd>(&mut self, simd: S, tile: usize) -> &mut [f32] {
        let square = S::f32s::LEN * S::f32s::LEN;
        let values = &mut self.values[tile * self.pieces * square..][..self.pieces * square];
        for square in values.chunks_exact_mut(square) {
            transpose::<S, S::f32s>(simd, square);
        }
        values
    }
}
