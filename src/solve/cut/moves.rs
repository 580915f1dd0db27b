//! Expansion moves (Boykov, Veksler and Zabih 2001, doi:10.1109/34.969114): the best set of pixels to give one
//! label, found by a minimum cut.

use super::flow::{Graph, Run};
use super::search::Node;
use crate::Result;
use crate::grid::set_bits;
use crate::model::{Form, Model};
use crate::runtime::{Buffer2, Runtime, require_memory};

/// Pixels in a task of building the graph.
const GRAIN: usize = 1 << 13;

/// A labelling of finite energy, and the means to improve it.
pub(in crate::solve) struct Moves<'a> {
    model: &'a Model<'a>,
    runtime: &'a Runtime<'a>,
    /// With 0 where masked.
    pub labels: Vec<i32>,
    weights: Vec<Buffer2<f64>>,
    /// Whether each pixel takes part in the present move.
    is_member: Vec<bool>,
    graph: Graph,
    is_cleared: bool,
}

impl<'a> Moves<'a> {
    /// Fails unless they fit, with `beside` more bytes a pixel.
    pub fn require_memory(model: &Model, beside: usize) -> Result<()> {
        let per_pixel = 64 + 24 * model.grid().directions().len() + beside;
        require_memory(model.grid().pixels().saturating_mul(per_pixel))
    }

    pub fn new(model: &'a Model<'a>, labels: Vec<i32>, runtime: &'a Runtime<'a>) -> Result<Self> {
        let (pixels, directions) = (model.grid().pixels(), model.grid().directions());
        Self::require_memory(model, 0)?;
        let weights = directions
            .iter()
            .map(|&direction| model.weight_plane(direction, |weight| weight, runtime))
            .collect::<Result<_>>()?;
        let mut strides: Vec<isize> = directions
            .iter()
            .flat_map(|direction| [direction.stride as isize, -(direction.stride as isize)])
            .collect();
        if strides.is_empty() {
            // A single pixel, whose arcs lead nowhere.
            strides = vec![1, -1];
        }
        let (graph, is_member) = (Graph::new(pixels, strides)?, vec![false; pixels]);
        Ok(Self { model, runtime, labels, weights, is_member, graph, is_cleared: false })
    }

    /// Gives `label` to the best subset of the pixels whose bits are `offered`. Returns how many changed.
    pub fn expand(&mut self, label: usize, offered: impl Iterator<Item = u64>) -> Result<usize> {
        let (mut pixels, total) = (Vec::with_capacity(self.labels.len()), self.labels.len());
        let is_open = |&pixel: &usize| self.labels[pixel] as usize != label && self.model.uses(pixel);
        for (first, word) in (0..total).step_by(64).zip(offered) {
            match word {
                u64::MAX => pixels.extend((first..total.min(first + 64)).filter(is_open)),
                _ => pixels.extend(set_bits(word).map(|bit| first + bit).filter(is_open)),
            }
        }
        let gains = self.gains(label, &mut pixels)?;
        if pixels.is_empty() {
            return Ok(0);
        }
        pixels.iter().for_each(|&pixel| self.is_member[pixel] = true);
        self.build(label, &pixels, &gains)?;
        self.graph.solve(&pixels, self.runtime)?;

        let (arcs, mut changes) = (self.graph.strides.len(), vec![0; self.labels.len().div_ceil(GRAIN)]);
        let pixel_states =
            self.labels.chunks_mut(GRAIN).zip(self.is_member.chunks_mut(GRAIN)).zip(&mut changes);
        self.runtime.for_each(
            self.graph.runs(GRAIN).zip(pixel_states),
            |(run, ((labels, is_member), changes))| {
                let members = &pixels[run.share_of(&pixels)];
                for pixel in members.iter().map(|pixel| pixel - run.first) {
                    let takes_it = std::mem::take(&mut run.nodes[pixel]).is_on_source_side();
                    labels[pixel] = if takes_it { label as i32 } else { labels[pixel] };
                    (*changes, is_member[pixel]) = (*changes + usize::from(takes_it), false);
                }
                for stretch in members.chunk_by(|a, b| a + 1 == *b) {
                    run.capacities[(stretch[0] - run.first) * arcs..][..stretch.len() * arcs].fill(0.0);
                }
                Ok(())
            },
        )?;
        Ok(changes.iter().sum())
    }

    /// What each pixel's unary cost would fall by. Drops the pixels that forbid the label.
    fn gains(&self, label: usize, pixels: &mut Vec<usize>) -> Result<Vec<f64>> {
        let mut gains = vec![0.0; pixels.len()];
        self.runtime.for_each(pixels.chunks(GRAIN).zip(gains.chunks_mut(GRAIN)), |(pixels, gains)| {
            let (present, mut costs): (Vec<_>, _) =
                (pixels.iter().map(|&pixel| self.labels[pixel] as usize).collect(), vec![0.0; pixels.len()]);
            self.model.unary.pick(pixels, &present, gains)?;
            self.model.unary.pick(pixels, &vec![label; pixels.len()], &mut costs)?;
            gains.iter_mut().zip(costs).for_each(|(gain, cost)| *gain -= cost);
            Ok(())
        })?;
        if !gains.iter().fold(true, |all, gain| all & gain.is_finite()) {
            let mut allowed = gains.iter().map(|gain| gain.is_finite());
            pixels.retain(|_| allowed.next() == Some(true));
            gains.retain(|gain| gain.is_finite());
        }
        Ok(gains)
    }

    /// Each pixel works out its own node from its own edges, so that tasks share nothing.
    fn build(&mut self, new: usize, pixels: &[usize], gains: &[f64]) -> Result<()> {
        let Self { model, runtime, labels, weights, is_member, graph, is_cleared } = self;
        let was_cleared = std::mem::replace(is_cleared, true);
        let (form, strides): (Form, _) = (model.pairwise().form(), graph.strides.clone());
        let weights: Vec<&[f64]> = weights.iter().map(Buffer2::as_slice).collect();
        // From any label to the new one, with the edge's first pixel keeping its own, and with its second.
        let mixed: Vec<[f64; 2]> =
            (0..model.label_count()).map(|old| [form.cost(old, new), form.cost(new, old)]).collect();
        let agreeing: Vec<f64> = (0..model.label_count()).map(|old| form.cost(old, old)).collect();
        runtime.for_each(graph.runs(GRAIN), |run| {
            let (members, Run { first, nodes, excess, capacities }) = (run.share_of(pixels), run);
            if !was_cleared {
                nodes.fill(Node::default());
                excess.fill(0.0);
                capacities.fill(0.0);
            }
            for (&pixel, &(mut gain)) in pixels[members.clone()].iter().zip(&gains[members]) {
                let own = labels[pixel] as usize;
                let capacities = &mut capacities[(pixel - first) * strides.len()..][..strides.len()];
                for ((strides, weights), capacities) in
                    strides.as_chunks::<2>().0.iter().zip(&weights).zip(capacities.as_chunks_mut::<2>().0)
                {
                    for side in 0..2 {
                        let other = pixel.wrapping_add_signed(strides[side]);
                        let Some(&theirs) = labels.get(other) else { continue };
                        let (theirs, weight) = (theirs as usize, weights[[pixel, other][side]]);
                        let ends = [own, theirs];
                        let neither =
                            if own == theirs { agreeing[own] } else { form.cost(ends[side], ends[1 - side]) };
                        let (only_own, only_theirs) = (mixed[theirs][1 - side], mixed[own][side]);
                        // The edge is a cost for each end, plus this for disagreeing. Where it is negative the edge
                        // is not submodular; dropping it overprices those moves, so no move raises the energy.
                        let coupling = if is_member[other] {
                            0.5 * (only_own + only_theirs - neither - agreeing[new])
                        } else {
                            0.0
                        };
                        gain += weight * (neither - only_own + coupling);
                        capacities[side] = if coupling > 0.0 { weight * coupling } else { 0.0 };
                    }
                }
                excess[pixel - first] = gain;
            }
            Ok(())
        })
    }
}
