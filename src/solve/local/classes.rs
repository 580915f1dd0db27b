//! A grid's pixels as one flat array of sites for each parity of their coordinates.

use std::ops::Range;
use std::slice::ChunksMut;

use crate::Result;
use crate::grid::{Direction, Grid, flatten};
use crate::model::{ABSENT, Rescaled};
use crate::runtime::{Buffer, Buffer2, Runtime};
use crate::solve::random::BLOCK;

pub(super) struct Classes<'a> {
    grid: &'a Grid,
    /// The grid of a class's sites, some of which lie outside an odd side.
    half: Grid,
    /// Even sums first.
    parities: Vec<[usize; 3]>,
    directions: Vec<Direction>,
    /// Sites in a class, padded to whole vectors.
    pub sites: usize,
    /// Sites before and after them, for shifted loads. An offset that wraps around a row meets a weight of 0.
    pub margin: usize,
    pub neighbours: Vec<Vec<Neighbour>>,
}

/// Where a class's first site finds one of its neighbours.
pub(super) struct Neighbour {
    pub class: usize,
    /// In that class's labels.
    pub labels: usize,
    /// In all the weights.
    pub weights: usize,
    pub is_first: bool,
}

impl<'a> Classes<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        let all = (0..8).map(|bits| [bits >> 2, bits >> 1 & 1, bits & 1]);
        let mut parities: Vec<[usize; 3]> = all.filter(|&parity| grid.pixel(parity).is_some()).collect();
        parities.sort_by_key(|parity| parity.iter().sum::<usize>() % 2);
        let (half, directions) = (grid.coarsened(1), grid.directions());
        let reach =
            directions.iter().map(|direction| flatten(direction.offset.map(isize::abs), half.sides) as usize);
        let (sites, margin) =
            (half.pixels().next_multiple_of(BLOCK), reach.max().unwrap_or(0).next_multiple_of(16));
        let mut classes = Self { grid, half, parities, directions, sites, margin, neighbours: Vec::new() };
        classes.neighbours = (0..classes.parities.len()).map(|class| classes.neighbours_of(class)).collect();
        classes
    }

    fn neighbours_of(&self, own: usize) -> Vec<Neighbour> {
        let mut neighbours = Vec::new();
        for (index, direction) in self.directions.iter().enumerate() {
            for sign in [1, -1] {
                let moved =
                    [0, 1, 2].map(|axis| self.parities[own][axis] as isize + sign * direction.offset[axis]);
                let class = self.class(moved.map(|index| (index & 1) as usize));
                let labels =
                    self.margin.wrapping_add_signed(flatten(moved.map(|index| index >> 1), self.half.sides));
                let (owner, at) = if sign > 0 { (own, self.margin) } else { (class, labels) };
                let weights = (owner * self.directions.len() + index) * self.padded() + at;
                neighbours.push(Neighbour { class, labels, weights, is_first: sign < 0 });
            }
        }
        neighbours
    }

    /// The classes that can update together: the two colours of a checkerboard, or each on its own.
    pub fn colours(&self) -> impl Iterator<Item = Range<usize>> {
        let is_checkerboard = self.grid.connectivity() == 1;
        let alike = move |a: &[usize; 3], b: &[usize; 3]| {
            is_checkerboard && (a.iter().chain(b).sum::<usize>() % 2 == 0)
        };
        self.parities
            .chunk_by(alike)
            .scan(0, |end, colour| Some(std::mem::replace(end, *end + colour.len())..*end))
    }

    fn class(&self, parity: [usize; 3]) -> usize {
        self.parities.iter().position(|&known| known == parity).expect("edges join pixels of the grid")
    }

    fn padded(&self) -> usize {
        self.sites + 2 * self.margin
    }

    /// The class and first site of a row's even pixels, and of its odd ones.
    fn runs(&self, row: usize) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let (width, [z, y, _]) = (self.grid.width(), self.grid.position(row * self.grid.width()));
        let first = self.half.pixel([z / 2, y / 2, 0]).expect("inside");
        (0..width.min(2))
            .map(move |x| (self.class([z % 2, y % 2, x]), first, row * width + x..(row + 1) * width))
    }

    /// The pixel at each of these sites.
    pub fn pixels(&self, class: usize, sites: Range<usize>) -> Vec<usize> {
        let (mut pixels, parity) = (Vec::with_capacity(sites.len()), self.parities[class]);
        while pixels.len() < sites.len() {
            let [z, y, x] = self.half.position(sites.start + pixels.len());
            let columns = (x..self.half.width()).take(sites.len() - pixels.len());
            let pixel = |x: usize| self.grid.pixel([2 * z + parity[0], 2 * y + parity[1], 2 * x + parity[2]]);
            pixels.extend(columns.map(|x| pixel(x).unwrap_or(ABSENT)));
        }
        pixels
    }

    pub fn weights(&self, model: &Rescaled, runtime: &Runtime) -> Result<Buffer2<f32>> {
        let mut weights = Buffer2::new((self.parities.len() * self.directions.len(), self.padded()))?;
        for (index, &direction) in self.directions.iter().enumerate() {
            let plane = model.weights(direction, runtime)?;
            let outs = weights
                .as_mut_slice()
                .chunks_exact_mut(self.padded())
                .skip(index)
                .step_by(self.directions.len());
            self.deal(plane.as_slice(), |weight| weight, outs, runtime)?;
        }
        Ok(weights)
    }

    /// Each class's share of `labels`, or zeros if there are none.
    pub fn split(&self, labels: &[i32], runtime: &Runtime) -> Result<Vec<Buffer<f32>>> {
        let mut classes: Vec<_> =
            self.parities.iter().map(|_| Buffer::new(self.padded())).collect::<Result<_>>()?;
        self.deal(labels, |label| label as f32, classes.iter_mut().map(Buffer::as_mut_slice), runtime)?;
        Ok(classes)
    }

    /// Writes each class's share of the pixels' `values`, if there are any, and zeros elsewhere.
    fn deal<'o, T: Copy + Sync>(
        &self,
        values: &[T],
        convert: impl Fn(T) -> f32 + Sync,
        outs: impl ExactSizeIterator<Item = &'o mut [f32]>,
        runtime: &Runtime,
    ) -> Result<()> {
        runtime.for_each(outs.enumerate(), |(own, out)| {
            out.fill(0.0);
            let runs = (0..self.grid.rows()).flat_map(|row| self.runs(row));
            for (_, first, pixels) in runs.filter(|&(class, ..)| class == own) {
                let pairs = values.get(pixels).unwrap_or_default().chunks(2);
                out[self.margin + first..]
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(out, pair)| *out = convert(pair[0]));
            }
            Ok(())
        })
    }

    /// An array of `size` values a pixel.
    ///
    /// `fill` gets a run's class, its first site, and chunks that each start with its next pixel.
    pub fn merge<T: Clone + Default + Send>(
        &self,
        size: usize,
        runtime: &Runtime,
        fill: impl Fn(usize, usize, ChunksMut<T>) + Sync,
    ) -> Result<Vec<T>> {
        let length = self.grid.width() * size;
        let (mut values, step) =
            (vec![T::default(); self.grid.rows() * length], Runtime::rows_per_task(length));
        runtime.for_each(values.chunks_mut(step * length).enumerate(), |(index, rows)| {
            for (row, out) in (index * step..).zip(rows.chunks_exact_mut(length)) {
                for (x, (class, first, _)) in self.runs(row).enumerate() {
                    fill(class, first, out[x * size..].chunks_mut(2 * size));
                }
            }
            Ok(())
        })?;
        Ok(values)
    }
}

/// A label that a float holds. Adding 2²³ moves it into the low bits, which is faster than a saturating cast.
#[inline(always)]
pub(in crate::solve) fn whole(label: f32) -> i32 {
    i32::from((label + 8_388_608.0).to_bits() as u16)
}
