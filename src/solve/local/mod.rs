//! Sweeps in which each pixel picks a label given its neighbours': the engine of ICM and the Gibbs sampler.
//!
//! Pixels fall into classes by the parity of their coordinates. No two of a class are neighbours, so a whole
//! class updates at once, and as each class is an array of its own, its neighbours are plain shifted loads.

mod classes;
mod visit;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::graph;
use super::neighbours::PairCosts;
use super::random::BLOCK;
use crate::Result;
use crate::grid::Cost;
use crate::model::{AnyModel, Rescaled, Scratch};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};
pub(super) use classes::whole;
use classes::{Classes, Neighbour};
pub(super) use visit::Rule;
use visit::{STRETCH, View, Visit};

/// Costs in a task: 10 µs of work or more.
const GRAIN: usize = 1 << 15;

/// A sweep of the sampler. Without one, each site takes its cheapest label.
#[derive(Clone, Copy)]
pub(super) struct Heat {
    pub temperature: f64,
    pub seed: u64,
    pub sweep: u32,
}

/// Either kind of model, and a labelling of it.
pub(super) trait Sweeps {
    /// Updates every site once, and returns how many changed.
    fn sweep(&mut self, heat: Option<Heat>) -> Result<usize>;

    fn labels(&self) -> Result<Vec<i32>>;

    /// Makes later sweeps of the sampler add up the probabilities that they draw from.
    fn start_tallies(&mut self) -> Result<()>;

    /// The tallies times `factor`, as `[site][label]` in the caller's order.
    fn tallies(&self, factor: f64) -> Result<Vec<f32>>;
}

/// Starts from `init`, or else from a sweep in which sites ignore their neighbours. No later one is hotter.
pub(super) fn field<'a>(
    model: AnyModel<'a>,
    init: Option<&[i32]>,
    heat: Option<Heat>,
    runtime: &'a Runtime<'a>,
) -> Result<Box<dyn Sweeps + 'a>> {
    Ok(match model {
        AnyModel::Grid(model) => Box::new(Field::new(
            Rescaled::new(model, heat.map(|heat| heat.temperature)),
            init,
            heat,
            runtime,
        )?),
        AnyModel::Graph(model) => Box::new(graph::Field::new(model, init, heat, runtime)?),
    })
}

struct Field<'a> {
    shared: Shared<'a>,
    /// Each class's labels, between margins.
    labels: Vec<Buffer<f32>>,
    /// Sums of each class's probabilities, in the layout of the costs, if they are being kept.
    tallies: Vec<Buffer<f64>>,
}

/// What a sweep only reads.
struct Shared<'a> {
    model: Rescaled<'a>,
    runtime: &'a Runtime<'a>,
    classes: Classes<'a>,
    pair_costs: PairCosts,
    /// `[class][direction]`, each between margins.
    weights: Buffer2<f32>,
    /// `[class][neighbour]`: see [`View`].
    is_plain: Vec<Vec<Vec<bool>>>,
    /// Each class's, as a [`Visit`] takes them, unless the model computes them on demand.
    costs: Option<Buffer2<f32>>,
    count: usize,
    sites_per_task: usize,
}

impl<'a> Field<'a> {
    fn new(
        model: Rescaled<'a>,
        init: Option<&[i32]>,
        heat: Option<Heat>,
        runtime: &'a Runtime<'a>,
    ) -> Result<Self> {
        let (classes, count) = (Classes::new(model.model.grid()), model.model.label_count());
        let weights = classes.weights(&model, runtime)?;
        let is_plain = |neighbour: &Neighbour| {
            let stretches = weights.as_slice()[neighbour.weights..][..classes.sites].as_chunks::<STRETCH>().0;
            Ok(stretches
                .iter()
                .map(|weights| weights.iter().fold(true, |all, &weight| all & (weight == 1.0)))
                .collect())
        };
        let of_class = |neighbours: &Vec<_>| runtime.map_each(neighbours.iter(), is_plain);
        let mut shared = Shared {
            is_plain: classes.neighbours.iter().map(of_class).collect::<Result<_>>()?,
            pair_costs: PairCosts::new(&model.scaling.pairwise, count)?,
            weights,
            costs: None,
            sites_per_task: GRAIN.div_ceil(count).next_multiple_of(BLOCK),
            model,
            runtime,
            classes,
            count,
        };
        if shared.model.model.unary.is_stored() {
            shared.costs = Some(shared.store_costs()?);
        }
        let labels = shared.classes.split(init.unwrap_or_default(), runtime)?;
        let mut field = Self { shared, labels, tallies: Vec::new() };
        if init.is_none() {
            field.update(heat, false)?;
        }
        Ok(field)
    }

    fn update(&mut self, heat: Option<Heat>, with_neighbours: bool) -> Result<usize> {
        let Self { shared, labels, tallies } = self;
        let rule = Rule::new(heat, &shared.model.scaling);
        let (classes, step, changes) = (&shared.classes, shared.sites_per_task, AtomicUsize::new(0));
        for colour in classes.colours() {
            let mut all: Vec<&mut [f32]> = labels.iter_mut().map(Buffer::as_mut_slice).collect();
            let own: Vec<_> = all[colour.clone()].iter_mut().map(std::mem::take).collect();
            let views = |class| if with_neighbours { shared.views(class, &all) } else { Vec::new() };
            let views: Vec<_> = colour.clone().map(views).collect();
            let mut tallies = tallies.get_mut(colour.clone()).unwrap_or_default().iter_mut();
            let mut tasks = Vec::new();
            for ((class, own), views) in colour.zip(own).zip(&views) {
                let mut tallies = tallies
                    .next()
                    .map(Buffer::as_mut_slice)
                    .unwrap_or_default()
                    .chunks_mut(step * shared.count);
                let runs = (0..).step_by(step).zip(own[classes.margin..][..classes.sites].chunks_mut(step));
                tasks.extend(runs.map(|(first, labels)| {
                    (first, class, views, labels, tallies.next().unwrap_or_default())
                }));
            }
            // So that each thread keeps to its own part of the grid.
            tasks.sort_by_key(|task| task.0);
            let (runtime, is_small) = (shared.runtime, classes.sites < step && shared.costs.is_some());
            let work = |(first, class, neighbours, labels, tallies): (
                usize,
                usize,
                &Vec<View>,
                &mut [f32],
                &mut [f64],
            )| {
                let (Shared { pair_costs, count, .. }, mut computed) = (&*shared, Vec::new());
                let costs = shared.costs(class, first..first + labels.len(), &mut computed)?;
                let visit = Visit {
                    rule,
                    pair_costs,
                    neighbours,
                    costs,
                    count: *count,
                    first,
                    class_first: class * classes.sites,
                };
                changes
                    .fetch_add(dispatch!(runtime.simd(), simd => visit.run(simd, labels, tallies)), Relaxed);
                Ok(())
            };
            if is_small {
                runtime.checkpoint().and_then(|()| tasks.into_iter().try_for_each(work))?;
            } else {
                runtime.for_each(tasks.into_iter(), work)?;
            }
        }
        Ok(changes.into_inner())
    }
}

impl Sweeps for Field<'_> {
    fn sweep(&mut self, heat: Option<Heat>) -> Result<usize> {
        self.update(heat, true)
    }

    fn labels(&self) -> Result<Vec<i32>> {
        let Shared { classes, runtime, .. } = &self.shared;
        classes.merge(1, runtime, |class, first, pixels| {
            let own = &self.labels[class].as_slice()[classes.margin + first..];
            pixels.zip(own).for_each(|(out, &label)| out[0] = whole(label));
        })
    }

    fn start_tallies(&mut self) -> Result<()> {
        let Shared { classes, runtime, count, .. } = &self.shared;
        self.tallies =
            self.labels.iter().map(|_| runtime.zeros(classes.sites * count)).collect::<Result<_>>()?;
        Ok(())
    }

    fn tallies(&self, factor: f64) -> Result<Vec<f32>> {
        let &Shared { ref classes, runtime, count, .. } = &self.shared;
        let lanes = f32::lanes(runtime.simd());
        classes.merge(count, runtime, |class, first, pixels| {
            for (site, out) in (first..).zip(pixels) {
                let sums = &self.tallies[class].as_slice()[site / lanes * lanes * count + site % lanes..];
                let pairs = out[..count].iter_mut().zip(sums.iter().step_by(lanes));
                pairs.for_each(|(out, sum)| *out = (sum * factor) as f32);
            }
        })
    }
}

impl Shared<'_> {
    fn views<'v>(&'v self, class: usize, labels: &'v [&mut [f32]]) -> Vec<View<'v>> {
        let view = |(neighbour, is_plain): (&Neighbour, &'v Vec<bool>)| View {
            labels: &labels[neighbour.class][neighbour.labels..],
            weights: &self.weights.as_slice()[neighbour.weights..],
            is_plain,
            is_first: neighbour.is_first,
        };
        self.classes.neighbours[class].iter().zip(&self.is_plain[class]).map(view).collect()
    }

    /// The costs that are kept for a site.
    fn width(&self) -> usize {
        if self.count == 2 { 1 } else { self.count }
    }

    fn store_costs(&self) -> Result<Buffer2<f32>> {
        let (size, step) = (self.classes.sites * self.width(), self.sites_per_task);
        let mut costs = Buffer2::new((self.classes.neighbours.len(), size))?;
        for (class, costs) in costs.as_mut_slice().chunks_exact_mut(size).enumerate() {
            let tasks = costs.chunks_mut(step * self.width()).enumerate();
            self.runtime.for_each(tasks, |(index, out)| self.compute(class, index * step, out))?;
        }
        Ok(costs)
    }

    fn compute(&self, class: usize, first: usize, out: &mut [f32]) -> Result<()> {
        let (pixels, scratch) =
            (self.classes.pixels(class, first..first + out.len() / self.width()), &mut Scratch::default());
        if self.count != 2 {
            return self.model.fill(&pixels, out, scratch, self.runtime).map(drop);
        }
        let (lanes, mut both) = (f32::lanes(self.runtime.simd()), vec![0.0; 2 * out.len()]);
        self.model.fill(&pixels, &mut both, scratch, self.runtime)?;
        for (out, both) in out.chunks_exact_mut(lanes).zip(both.chunks_exact(2 * lanes)) {
            out.iter_mut()
                .zip(both.iter().zip(&both[lanes..]))
                .for_each(|(out, (zero, one))| *out = one - zero);
        }
        Ok(())
    }

    fn costs<'c>(
        &'c self,
        class: usize,
        sites: Range<usize>,
        computed: &'c mut Vec<f32>,
    ) -> Result<&'c [f32]> {
        if let Some(costs) = &self.costs {
            return Ok(&costs.as_slice()[(class * self.classes.sites + sites.start) * self.width()..]);
        }
        computed.resize(sites.len() * self.width(), 0.0);
        self.compute(class, sites.start, computed)?;
        Ok(computed)
    }
}
