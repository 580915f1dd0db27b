//! The state of as many slabs as a vector has lanes.

use super::slabs::Slabs;
use crate::Result;
use crate::model::{Rescaled, Scratch};
use crate::runtime::{Buffer, Buffer2, Runtime};

pub(super) struct Group {
    /// `[column][plane][label][lane]`.
    pub costs: Buffer<f32>,
    /// `[site][link][label][lane]`. An edge has one message, to whichever of its pixels is visited next.
    pub messages: Buffer<f32>,
    /// `[site][link][lane]`.
    pub weights: Buffer<f32>,
    /// `[site][lane]`, where the ghost has a vector for each link.
    pub labels: Buffer<f32>,
    /// `[site][word][lane]`: whole numbers, with a bit for each label.
    pub plausible: Vec<f32>,
    /// The edges to the previous group and to the next, as `[head's column][crossing]`: the message, the weight
    /// and the tail's label.
    pub mail: [Vec<f32>; 2],
    /// Each slab's sum of its pixels' lowest costs, and its share of the bound.
    pub floors: [f64; 16],
    pub bounds: [f64; 16],
}

impl Group {
    pub fn allocate(slabs: &Slabs, count: usize) -> Result<Self> {
        let edges = (slabs.ghost() + 1) * slabs.links.len() * slabs.lanes;
        Ok(Self {
            costs: Buffer::new(slabs.columns * slabs.thickness * count * slabs.lanes)?,
            messages: Buffer::new(edges * count)?,
            weights: Buffer::new(edges)?,
            labels: Buffer::new((slabs.ghost() + slabs.links.len()) * slabs.lanes)?,
            plausible: Vec::new(),
            mail: [(); 2].map(|()| vec![0.0; slabs.length * slabs.crossings.len() * (count + 2)]),
            floors: [0.0; 16],
            bounds: [0.0; 16],
        })
    }

    /// Copies the weights from a plane for each direction.
    pub fn fill_weights(&mut self, slabs: &Slabs, index: usize, planes: &[Buffer2<f32>]) {
        let (lanes, weights) = (slabs.lanes, self.weights.as_mut_slice());
        let mut pixels = vec![0; slabs.thickness * lanes];
        weights.fill(0.0);
        for column in 0..slabs.columns {
            let weights = &mut weights[slabs.site(column, 0) * planes.len() * lanes..];
            for (at, (&link, plane)) in slabs.links.iter().zip(planes).enumerate() {
                slabs.first_pixels(index, column, link, &mut pixels);
                let plane = plane.as_slice();
                for (pixels, site) in
                    pixels.chunks_exact(lanes).zip(weights.chunks_exact_mut(planes.len() * lanes))
                {
                    for (out, &pixel) in site[at * lanes..].iter_mut().zip(pixels) {
                        *out = plane.get(pixel).copied().unwrap_or(0.0);
                    }
                }
            }
        }
    }

    /// Copies the unary costs, and clears the messages and labels.
    pub fn fill_costs(
        &mut self,
        slabs: &Slabs,
        index: usize,
        model: &Rescaled,
        runtime: &Runtime,
    ) -> Result<()> {
        for buffer in [&mut self.messages, &mut self.labels] {
            for part in buffer.as_mut_slice().chunks_mut(1 << 20) {
                runtime.checkpoint()?;
                part.fill(0.0);
            }
        }
        let (mut pixels, mut scratch) = (vec![0; slabs.thickness * slabs.lanes], Scratch::default());
        let columns = self.costs.as_mut_slice().chunks_exact_mut(pixels.len() * model.model.label_count());
        for (column, costs) in columns.enumerate() {
            slabs.pixels(index, column, &mut pixels);
            let floors = model.fill(&pixels, costs, &mut scratch, runtime)?;
            self.floors.iter_mut().zip(floors).for_each(|(total, floor)| *total += floor);
        }
        Ok(())
    }
}
