//! One iteration: the sweep over bands of rows, then over strips of columns.
//!
//! A row sweep needs only the unary costs plus the vertical messages, and a column sweep only the unary costs
//! plus the horizontal ones. So there is one volume, and each pass leaves it transposed for the other.

use fearless_simd::prelude::*;
use ndarray::{ArrayViewMut2, Axis};

use super::sweep::{Lines, Onto, sweep};
use super::{Beliefs, Edges, Problem};
use crate::Result;
use crate::grid::{Cost, Labels, Rows, load, load_or_zero, store, transpose};
use crate::model::{LabelSet, PerEdge};
use crate::runtime::{Buffer, Buffer2, Buffer3, Runtime, dispatch, require_memory};
use crate::solve::message::Plan;

pub(super) struct Solver<'a, T: Cost> {
    grid: Grid<'a, T>,
    /// `[band][strip][tile]`.
    volume: Buffer3<T>,
    has_messages: bool,
}

/// What the passes only read.
struct Grid<'a, T: Cost> {
    problem: &'a Problem<'a, T>,
    runtime: &'a Runtime<'a>,
    plan: Plan<T>,
    edges: PerEdge<Rows<'a, T>>,
    height: usize,
    width: usize,
    count: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Along {
    Rows,
    Columns,
}

impl<'a, T: Cost> Solver<'a, T> {
    pub fn new(problem: &'a Problem<T>, runtime: &'a Runtime) -> Result<Self> {
        let [height, width, count] = problem.costs.shape();
        problem.labels.check([height, width, count], problem.pairwise)?;
        let edges = problem.edges.values();
        edges.check("edges", height, width)?;

        let lanes = T::lanes(runtime.simd());
        let (bands, strips, tile) = (height.div_ceil(lanes), width.div_ceil(lanes), lanes * lanes * count);
        // Each task holds up to three copies of its tiles.
        let in_tasks = (runtime.threads().min(bands) * strips).max(runtime.threads().min(strips) * bands);
        require_memory(
            (bands.saturating_mul(strips).saturating_add(3 * in_tasks)).saturating_mul(tile * size_of::<T>()),
        )?;

        let plan = Plan::new(problem.pairwise, problem.labels, count)?;
        let edges = PerEdge { down: Rows::new(edges.down), right: Rows::new(edges.right) };
        let grid = Grid { problem, runtime, plan, edges, height, width, count };
        Ok(Self { grid, volume: Buffer::new((bands, strips, tile))?, has_messages: false })
    }

    /// Runs an iteration. The last one need not keep its messages, which saves a transpose.
    pub fn iterate(&mut self, last: bool) -> Result<Beliefs<T>> {
        self.iterate_with(last, None)
    }

    /// Also writes how far each pixel's lowest belief lies below its [`rival`], if there is room for that.
    pub fn iterate_with(&mut self, last: bool, mut margins: Option<ArrayViewMut2<T>>) -> Result<Beliefs<T>> {
        let Self { grid, volume, has_messages } = self;
        let (runtime, mut volume) = (grid.runtime, volume.view_mut());
        let lanes = T::lanes(runtime.simd());
        runtime.for_each(volume.outer_iter_mut().enumerate(), |(band, tiles)| {
            grid.sweep_band(band * lanes, tiles.into_slice().expect("bands are contiguous"), *has_messages)
        })?;

        let shape = (grid.height, grid.width);
        let (mut labels, mut lowest) = (Buffer2::new(shape)?, Buffer2::new(shape)?);
        let (mut all_labels, mut all_lowest) = (labels.view_mut(), lowest.view_mut());
        let outputs = all_labels
            .axis_chunks_iter_mut(Axis(1), lanes)
            .zip(all_lowest.axis_chunks_iter_mut(Axis(1), lanes));
        let mut margins = margins.as_mut().map(|margins| margins.axis_chunks_iter_mut(Axis(1), lanes));
        let outputs =
            outputs.map(|(labels, lowest)| (labels, lowest, margins.as_mut().and_then(Iterator::next)));
        runtime.for_each(
            volume.axis_iter_mut(Axis(1)).zip(outputs).enumerate(),
            |(strip, (tiles, outputs))| grid.sweep_strip(strip * lanes, tiles, outputs, last),
        )?;
        *has_messages = !last;
        Ok(Beliefs { labels, lowest })
    }
}

impl<T: Cost> Grid<'_, T> {
    /// Turns a band's vertical messages, if it has any, into its unary costs plus horizontal messages.
    fn sweep_band(&self, top: usize, band: &mut [T], has_messages: bool) -> Result<()> {
        let level = self.runtime.simd();
        let mut costs = Buffer::new(band.len())?;
        let costs = costs.as_mut_slice();
        self.problem.costs.fill_band(top, costs, self.runtime)?;
        if has_messages {
            dispatch!(level, simd => add_and_keep(simd, costs, band));
        }
        let mut tiles: Vec<_> = costs.chunks_exact_mut(self.count * T::lanes(level).pow(2)).collect();
        let onto = if has_messages { Onto::Sums } else { Onto::Costs };
        self.with_lines(Along::Rows, top, |lines| {
            let mut finish = |_, _: &mut [T], sums: &mut [T]| dispatch!(level, simd => turn(simd, sums));
            sweep((&self.plan, lines), &mut tiles, (band, onto), &mut finish, self.runtime)
        })
    }

    /// Chooses a strip's labels and, unless this is the last iteration, leaves its vertical messages behind.
    fn sweep_strip(
        &self,
        left: usize,
        tiles: ArrayViewMut2<T>,
        (mut labels, mut lowest, mut margins): (
            ArrayViewMut2<i16>,
            ArrayViewMut2<T>,
            Option<ArrayViewMut2<T>>,
        ),
        last: bool,
    ) -> Result<()> {
        let (level, lanes) = (self.runtime.simd(), T::lanes(self.runtime.simd()));
        let mut sums = Buffer::new(tiles.len())?;
        let sums = sums.as_mut_slice();
        if !last {
            sums.fill(T::default());
        }
        let mut tiles: Vec<_> =
            tiles.into_outer_iter_mut().map(|tile| tile.into_slice().expect("contiguous")).collect();
        let mut finish = |index: usize, tile: &mut [T], sums: &mut [T]| {
            dispatch!(level, simd => {
                if !last {
                    add_and_keep(simd, sums, tile);
                    turn(simd, tile);
                }
                for (y, beliefs) in (index * lanes..self.height).zip(sums.chunks_exact(self.count * lanes)) {
                    let labels = labels.row_mut(y).into_slice().expect("rows are contiguous");
                    let lowest = lowest.row_mut(y).into_slice().expect("rows are contiguous");
                    self.choose(simd, (y, left), beliefs, labels, lowest);
                    if let Some(margins) = &mut margins {
                        let out = margins.row_mut(y).into_slice().expect("rows are contiguous");
                        store(rival::<_, T>(simd, beliefs) - load_or_zero::<_, T::Vector<_>>(simd, lowest, 0), out, 0);
                    }
                }
            });
        };
        let onto = if last { Onto::Costs } else { Onto::Sums };
        self.with_lines(Along::Columns, left, |lines| {
            sweep((&self.plan, lines), &mut tiles, (sums, onto), &mut finish, self.runtime)
        })
    }

    fn candidate_planes(&self) -> usize {
        match self.problem.labels {
            LabelSet::Candidates(candidates) => self.count * candidates.components(),
            LabelSet::Range { .. } => 0,
        }
    }

    /// Gathers the edges and candidates of the rows or columns from `first` on.
    fn with_lines(
        &self,
        along: Along,
        first: usize,
        work: impl FnOnce(&Lines<T>) -> Result<()>,
    ) -> Result<()> {
        let lanes = T::lanes(self.runtime.simd());
        let length = if along == Along::Rows { self.width } else { self.height };
        let per_plane = length.next_multiple_of(lanes) * lanes;
        let planes = self.candidate_planes();
        let mut buffer = Buffer::new(lanes + per_plane * (1 + planes))?;
        let (edges, candidates) = buffer.as_mut_slice().split_at_mut(lanes + per_plane);
        dispatch!(self.runtime.simd(), simd => self.gather(simd, along, first, &mut edges[lanes..], candidates));
        edges[..lanes].fill(T::default());
        edges[length * lanes..].fill(T::default());
        let weighted = matches!(self.problem.edges, Edges::Weights(_));
        work(&Lines { length, count: self.count, edges, weighted, candidates, planes })
    }

    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, along: Along, first: usize, edges: &mut [T], candidates: &mut [T]) {
        let lanes = T::Vector::<S>::LEN;
        let values = if along == Along::Rows { &self.edges.right } else { &self.edges.down };
        for (index, tile) in edges.chunks_exact_mut(lanes * lanes).enumerate() {
            let (top, left) =
                if along == Along::Rows { (first, index * lanes) } else { (index * lanes, first) };
            for (y, out) in (top..).zip(tile.chunks_exact_mut(lanes)) {
                load_or_zero::<S, T::Vector<S>>(simd, values.onwards(y), left).store_slice(out);
            }
            if along == Along::Rows {
                turn(simd, tile);
            }
            let LabelSet::Candidates(labels) = self.problem.labels else { continue };
            let planes = self.candidate_planes();
            let tile = &mut candidates[index * tile.len() * planes..][..tile.len() * planes];
            for (y, out) in (top..).zip(tile.chunks_exact_mut(lanes * planes)) {
                for (index, out) in out.chunks_exact_mut(lanes).enumerate() {
                    T::from_labels::<S>(labels.vector(simd, (y.min(self.height - 1), left), index))
                        .store_slice(out);
                }
            }
            if along == Along::Rows {
                turn(simd, tile);
            }
        }
    }

    /// Writes the labels of lowest belief, and those beliefs, for a vector of pixels from `(y, x)` rightwards.
    #[inline(always)]
    fn choose<S: Simd>(
        &self,
        simd: S,
        (y, x): (usize, usize),
        beliefs: &[T],
        labels: &mut [i16],
        out: &mut [T],
    ) {
        let (lowest, indices) = argmin(simd, beliefs);
        let mut chosen = indices;
        match self.problem.labels {
            LabelSet::Range { first } => chosen = [indices[0] + *first, indices[1] + *first],
            LabelSet::Candidates(candidates) if candidates.components() > 1 => {}
            LabelSet::Candidates(candidates) => {
                for index in 0..self.count {
                    let candidate = candidates.vector(simd, (y, x), index);
                    for half in 0..2 {
                        chosen[half] =
                            indices[half].simd_eq(index as i16).select(candidate[half], chosen[half]);
                    }
                }
            }
        }
        store(lowest, out, 0);
        store(chosen[0], labels, 0);
        if T::Vector::<S>::LEN > S::i16s::LEN {
            store(chosen[1], labels, S::i16s::LEN);
        }
    }
}

/// Each lane's lowest value, and the index of the first vector that has it.
#[inline(always)]
fn argmin<S: Simd, T: Cost>(simd: S, vectors: &[T]) -> (T::Vector<S>, Labels<S>) {
    let lanes = T::Vector::<S>::LEN;
    let (zero, one) = (T::Vector::<S>::splat(simd, false.into()), T::Vector::<S>::splat(simd, true.into()));
    let mut lowest = T::Vector::<S>::splat(simd, T::HIGHEST);
    // A byte counts to 255, so an index is a batch and a place in it.
    let (mut batch, mut best_batch, mut best_place) = (zero, zero, zero);
    for vectors in vectors.chunks(256 * lanes) {
        let (before, mut place) = (lowest, zero);
        for vector in vectors.chunks_exact(lanes) {
            let vector: T::Vector<S> = load(simd, vector, 0);
            best_place = vector.simd_lt(lowest).select(place, best_place);
            lowest = lowest.min(vector);
            place += one;
        }
        best_batch = lowest.simd_lt(before).select(batch, best_batch);
        batch += one;
    }
    let (batch, place) = (T::to_labels::<S>(best_batch), T::to_labels::<S>(best_place));
    (lowest, [batch[0] << 8 | place[0], batch[1] << 8 | place[1]])
}

/// Each lane's lowest value that two vectors both reach, which are three or more apart.
#[inline(always)]
fn rival<S: Simd, T: Cost>(simd: S, vectors: &[T]) -> T::Vector<S> {
    let lanes = T::Vector::<S>::LEN;
    let (mut earlier, mut rival) =
        (T::Vector::<S>::splat(simd, T::HIGHEST), T::Vector::<S>::splat(simd, T::HIGHEST));
    for (behind, own) in vectors.chunks_exact(lanes).zip(vectors.chunks_exact(lanes).skip(3)) {
        earlier = earlier.min(load::<S, T::Vector<S>>(simd, behind, 0));
        rival = rival.min(earlier.max(load::<S, T::Vector<S>>(simd, own, 0)));
    }
    rival
}

/// Adds `other` to `values`, and leaves what `values` were in `other`.
#[inline(always)]
fn add_and_keep<S: Simd, T: Cost>(simd: S, values: &mut [T], other: &mut [T]) {
    let lanes = T::Vector::<S>::LEN;
    for (values, other) in values.chunks_exact_mut(lanes).zip(other.chunks_exact_mut(lanes)) {
        let before = load(simd, values, 0);
        T::plus(before, load(simd, other, 0)).store_slice(values);
        before.store_slice(other);
    }
}

/// Exchanges a tile's rows and columns.
#[inline(always)]
fn turn<S: Simd, T: Cost>(simd: S, tile: &mut [T]) {
    transpose::<S, T::Vector<S>>(simd, tile);
}
