//! Random models on any grid, as plain lists of edges, and naive solvers for those.

use labelfield::{Grid, Model, Pairwise};
use ndarray::{Array2, ArrayD, Dimension, IxDyn};
use rand::RngExt;

use crate::Random;

pub struct Edge {
    pub direction: usize,
    pub ends: [usize; 2],
    pub weight: f64,
}

/// A model of whole numbers, which `f32` adds exactly.
pub struct Case {
    pub grid: Grid,
    pub count: usize,
    pub unary: ArrayD<f64>,
    pub pairwise: Pairwise,
    pub weights: Vec<ArrayD<f64>>,
    pub mask: ArrayD<bool>,
    /// Those between unmasked pixels, by direction and then in C order.
    pub edges: Vec<Edge>,
}

impl Case {
    pub fn new(shape: &[usize], count: usize, random: &mut Random) -> Self {
        let mut whole = |below: usize| random.random_range(0..below) as f64;
        let grid = Grid::new(shape, 1 + whole(shape.len()) as usize).unwrap();
        let cap = (whole(3) > 0.0).then_some(whole(30));
        let mut pairwise = match whole(6) as u8 {
            0 => Pairwise::Potts { cost: whole(9) },
            1 => Pairwise::Binary { cost: whole(9), threshold: whole(2) as u32 },
            2 => Pairwise::Linear { slope: whole(6), cap },
            3 => Pairwise::Quadratic { scale: whole(3), cap },
            4 => Pairwise::Table(Array2::from_shape_fn(
                (count, count),
                |(a, b)| if a == b { -2.0 } else { 3.0 },
            )),
            _ => Pairwise::Table(Array2::from_shape_simple_fn((count, count), || whole(12) - 3.0)),
        };
        if !matches!(pairwise, Pairwise::Table(_)) && whole(3) == 0.0 {
            let vectors = Array2::from_shape_simple_fn((count, 2), || whole(5) as i16 - 2);
            pairwise = Pairwise::Vectors { vectors, form: Box::new(pairwise) };
        }
        let (allowed, masked) = (whole(count) as usize, whole(2) * 1.5);
        let cost = |at: IxDyn| {
            if at[shape.len()] != allowed && whole(10) == 0.0 { f64::INFINITY } else { whole(30) - 5.0 }
        };
        let unary = ArrayD::from_shape_fn([shape, &[count]].concat(), cost);
        let weights: Vec<_> = (0..grid.offsets().len())
            .map(|d| ArrayD::from_shape_simple_fn(grid.edge_shape(d), || whole(4)))
            .collect();
        let mask = ArrayD::from_shape_simple_fn(shape, || whole(10) >= masked);

        let mut edges = Vec::new();
        for ((direction, offset), weights) in grid.offsets().enumerate().zip(&weights) {
            for (corner, &weight) in weights.indexed_iter() {
                let axes = || corner.slice().iter().zip(offset).zip(shape);
                let ends = [-1, 1].map(|side| {
                    axes().fold(0, |pixel, ((at, &step), length)| {
                        pixel * length + at + usize::from(step == side)
                    })
                });
                if ends.iter().all(|&end| mask.as_slice().unwrap()[end]) {
                    edges.push(Edge { direction, ends, weight });
                }
            }
        }
        Self { grid, count, unary, pairwise, weights, mask, edges }
    }

    pub fn model(&self) -> Model<'_> {
        self.model_of(self.unary.view())
    }

    pub fn model_of<'a>(&'a self, unary: impl labelfield::model::Unary + 'a) -> Model<'a> {
        let model = Model::new(unary, self.pairwise.clone(), self.grid.connectivity()).unwrap();
        model
            .with_weights(self.weights.iter().map(|weights| weights.view()))
            .unwrap()
            .with_mask(self.mask.view())
            .unwrap()
    }

    pub fn uses(&self, pixel: usize) -> bool {
        self.mask.as_slice().unwrap()[pixel]
    }

    pub fn cost(&self, pixel: usize, label: usize) -> f64 {
        if self.uses(pixel) { self.unary.as_slice().unwrap()[pixel * self.count + label] } else { 0.0 }
    }

    pub fn pair(&self, a: usize, b: usize) -> f64 {
        let (form, steps) = match &self.pairwise {
            Pairwise::Vectors { vectors, form } => {
                (&**form, (&vectors.row(a) - &vectors.row(b)).mapv(f64::from))
            }
            form => (form, ndarray::array![a as f64 - b as f64]),
        };
        let (length, squared) = (steps.mapv(f64::abs).sum(), steps.mapv(|step| step * step).sum());
        match *form {
            Pairwise::Potts { cost } => cost * f64::from(length > 0.0),
            Pairwise::Binary { cost, threshold } => cost * f64::from(length > threshold.into()),
            Pairwise::Linear { slope, cap } => (slope * length).min(cap.unwrap_or(f64::MAX)),
            Pairwise::Quadratic { scale, cap } => (scale * squared).min(cap.unwrap_or(f64::MAX)),
            Pairwise::Table(ref table) => table[[a, b]],
            Pairwise::Vectors { .. } => unreachable!("vectors do not nest"),
        }
    }

    pub fn table(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.count, self.count), |(a, b)| self.pair(a, b))
    }

    pub fn energy(&self, table: &Array2<f64>, labels: &[usize]) -> f64 {
        let unary: f64 = labels.iter().enumerate().map(|(pixel, &label)| self.cost(pixel, label)).sum();
        unary
            + self.edges.iter().map(|edge| edge.weight * table[edge.ends.map(|end| labels[end])]).sum::<f64>()
    }

    /// A solver's labels, with 0 for the -1 of exactly the masked pixels.
    pub fn read(&self, labels: &ArrayD<i32>) -> Vec<usize> {
        assert_eq!(labels.mapv(|label| label != -1), self.mask);
        labels.iter().map(|&label| label.max(0) as usize).collect()
    }

    /// Every labelling and its energy.
    pub fn enumerate(&self) -> impl Iterator<Item = (Vec<usize>, f64)> {
        let (pixels, table) = (self.grid.pixels() as u32, self.table());
        (0..self.count.pow(pixels)).map(move |code| {
            let labels: Vec<_> = (0..pixels).map(|pixel| code / self.count.pow(pixel) % self.count).collect();
            let energy = self.energy(&table, &labels);
            (labels, energy)
        })
    }

    pub fn optimum(&self) -> f64 {
        self.enumerate().fold(f64::INFINITY, |lowest, (_, energy)| lowest.min(energy))
    }

    /// `min over a of (costs[a] + the edge)` for each label of the edge's end `to`.
    fn message(&self, table: &Array2<f64>, edge: &Edge, to: usize, costs: &[f64]) -> Vec<f64> {
        let pair = |a, b| edge.weight * table[if to == 1 { [a, b] } else { [b, a] }];
        (0..self.count)
            .map(|b| (0..self.count).map(|a| costs[a] + pair(a, b)).fold(f64::INFINITY, f64::min))
            .collect()
    }

    fn beliefs(&self) -> Vec<Vec<f64>> {
        (0..self.grid.pixels())
            .map(|pixel| (0..self.count).map(|label| self.cost(pixel, label)).collect())
            .collect()
    }

    /// Belief propagation along each direction, the last axis first, with a message each way on each edge.
    pub fn propagate(&self, iterations: usize) -> Vec<usize> {
        let (rank, table, mut beliefs) = (self.grid.shape().len(), self.table(), self.beliefs());
        let mut messages = vec![[vec![0.0; self.count], vec![0.0; self.count]]; self.edges.len()];
        let directions: Vec<_> = (0..rank).rev().chain(rank..self.weights.len()).collect();
        for &direction in directions.iter().cycle().take(iterations * directions.len()) {
            let along: Vec<_> =
                (0..self.edges.len()).filter(|&index| self.edges[index].direction == direction).collect();
            for (index, to) in
                along.iter().map(|&index| (index, 1)).chain(along.iter().rev().map(|&index| (index, 0)))
            {
                let edge = &self.edges[index];
                let costs: Vec<_> = beliefs[edge.ends[1 - to]]
                    .iter()
                    .zip(&messages[index][1 - to])
                    .map(|(b, m)| b - m)
                    .collect();
                let new = self.message(&table, edge, to, &costs);
                let lowest = new.iter().copied().fold(f64::INFINITY, f64::min);
                for (label, old) in messages[index][to].iter_mut().enumerate() {
                    beliefs[edge.ends[to]][label] += new[label] - lowest - *old;
                    *old = new[label] - lowest;
                }
            }
        }
        beliefs
            .iter()
            .map(|own| (0..self.count).min_by(|&a, &b| own[a].total_cmp(&own[b])).unwrap())
            .collect()
    }

    /// The bound of each forward pass of TRW-S in raster order.
    pub fn raster_bounds(&self, iterations: usize) -> Vec<f64> {
        let (table, unary, pixels) = (self.table(), self.beliefs(), self.grid.pixels());
        let mut incident = vec![[Vec::new(), Vec::new()]; pixels];
        for (index, edge) in self.edges.iter().enumerate().filter(|(_, edge)| edge.weight > 0.0) {
            (0..2).for_each(|side| incident[edge.ends[side]][side].push(index));
        }
        let mut messages = vec![vec![0.0; self.count]; self.edges.len()];
        let mut pass = |side: usize| {
            let mut bound = 0.0;
            for pixel in (0..pixels).map(|step| if side == 0 { step } else { pixels - 1 - step }) {
                let edges = &incident[pixel];
                let belief = |label: usize| {
                    unary[pixel][label] + edges.iter().flatten().map(|&e| messages[e][label]).sum::<f64>()
                };
                let beliefs: Vec<f64> = (0..self.count).map(belief).collect();
                let lowest = beliefs.iter().copied().fold(f64::INFINITY, f64::min);
                let share = 1.0 / edges[0].len().max(edges[1].len()) as f64;
                bound += lowest;
                for &index in &edges[side] {
                    let costs: Vec<_> =
                        beliefs.iter().zip(&messages[index]).map(|(b, m)| share * (b - lowest) - m).collect();
                    let new = self.message(&table, &self.edges[index], 1 - side, &costs);
                    let taken = new.iter().copied().fold(f64::INFINITY, f64::min);
                    messages[index] = new.iter().map(|value| value - taken).collect();
                    bound += taken;
                }
            }
            bound
        };
        (0..iterations).map(|_| (pass(0), pass(1)).0).collect()
    }
}
