//! The Gibbs sampler: draws from `exp(-energy / temperature)`, its marginals, and annealing.

use ndarray::{ArrayD, ArrayViewD};

use super::local::{self, Heat, Sweeps};
use super::tracker::{self, Outcome, Tracker};
use super::{Reason, ensure_range};
use crate::error::{Result, ensure};
use crate::model::AnyModel;
use crate::runtime::{Runtime, require_memory};

/// The cooling of Pérez and Heitz.
const COOLING: f64 = 0.97;
/// Annealing ends at this share of its first temperature.
const FROZEN: f64 = 1e-3;

/// How to run the sampler.
pub struct Sampling<'a> {
    /// How many times each pixel is drawn anew.
    pub sweeps: u32,
    /// Higher is more random.
    pub temperature: f64,
    /// Labels to start from. By default each pixel starts with a draw from its unary costs alone.
    pub init: Option<ArrayViewD<'a, i32>>,
    /// The same seed gives the same draws.
    pub seed: u64,
    /// Called after each sweep.
    pub progress: Option<Box<dyn FnMut() -> Result<()> + Send + 'a>>,
}

impl Default for Sampling<'_> {
    fn default() -> Self {
        Self { sweeps: 100, temperature: 1.0, init: None, seed: 0, progress: None }
    }
}

/// The labels after some sweeps of the sampler, and -1 where masked.
///
/// ```
/// use labelfield::solve::{Sampling, sample};
/// use labelfield::{Model, Pairwise, Runtime};
///
/// let ising = Model::new(ndarray::Array3::<f32>::zeros((64, 64, 2)), Pairwise::Potts { cost: 2.0 }, 1)?;
/// let spins = sample(&ising, Sampling { temperature: 4.0, ..Sampling::default() }, &Runtime::new()?)?;
/// assert!((1500..2600).contains(&spins.sum()));
/// # Ok::<(), labelfield::Error>(())
/// ```
pub fn sample<'m>(
    model: impl Into<AnyModel<'m>>,
    sampling: Sampling,
    runtime: &Runtime,
) -> Result<ArrayD<i32>> {
    let model = model.into();
    run(model, sampling, None, runtime, |field| Ok(model.shaped(field.labels()?)))
}

/// Each label's probability at each pixel, on a last axis, and NaN where masked.
///
/// After `burn_in` sweeps more, it averages the probabilities that each sweep draws from, which is less noisy
/// than counting the draws.
///
/// ```
/// use labelfield::solve::{Sampling, marginals};
/// use labelfield::{Model, Pairwise, Runtime};
///
/// let pixel = Model::new(ndarray::array![[[0.0, 3f64.ln()]]], Pairwise::Potts { cost: 1.0 }, 1)?;
/// let probabilities = marginals(&pixel, Sampling::default(), 0, &Runtime::new()?)?;
/// assert!((probabilities[[0, 0, 0]] - 0.75).abs() < 0.01);
/// # Ok::<(), labelfield::Error>(())
/// ```
pub fn marginals<'m>(
    model: impl Into<AnyModel<'m>>,
    sampling: Sampling,
    burn_in: u32,
    runtime: &Runtime,
) -> Result<ArrayD<f32>> {
    ensure!(sampling.sweeps > 0, "sweeps", "is 0; expected 1 or more");
    let model = model.into();
    let sites = model.sites();
    let (count, share) = (sites.count, 1.0 / f64::from(sampling.sweeps));
    // The costs, the tallies and the result.
    require_memory(sites.total.saturating_mul(32 + 16 * count))?;
    run(model, sampling, Some(burn_in), runtime, |field| {
        let mut flat = field.tallies(share)?;
        flat.chunks_exact_mut(count)
            .enumerate()
            .filter(|&(pixel, _)| !sites.uses(pixel))
            .for_each(|(_, out)| out.fill(f32::NAN));
        Ok(ArrayD::from_shape_vec([model.shape(), vec![count]].concat(), flat).expect("the sizes agree"))
    })
}

fn run<T>(
    model: AnyModel,
    mut sampling: Sampling,
    tally_after: Option<u32>,
    runtime: &Runtime,
    read: impl FnOnce(&dyn Sweeps) -> Result<T>,
) -> Result<T> {
    let Sampling { temperature, seed, .. } = sampling;
    ensure_range(model)?;
    check_temperature(temperature)?;
    super::require_least_memory(model)?;
    let init =
        sampling.init.map(|init| tracker::start(model, init, runtime)).transpose()?.map(|(labels, _)| labels);
    let heat = |sweep| Some(Heat { temperature, seed, sweep });
    let mut field = local::field(model, init.as_deref(), heat(0), runtime)?;
    for sweep in 0..sampling.sweeps.saturating_add(tally_after.unwrap_or(0)).min(u32::MAX - 1) {
        if tally_after == Some(sweep) {
            field.start_tallies()?;
        }
        field.sweep(heat(sweep + 1))?;
        sampling.progress.as_mut().map_or(Ok(()), |progress| progress())?;
    }
    read(&*field)
}

fn check_temperature(temperature: f64) -> Result<()> {
    ensure!(
        temperature > 0.0 && temperature.is_finite(),
        "temperature",
        "is {temperature}; expected a positive number"
    );
    Ok(())
}

pub(super) fn anneal(
    tracker: &mut Tracker,
    temperature: Option<f64>,
    cooling: Option<f64>,
    seed: u64,
) -> Outcome {
    let (first, cooling) = schedule(tracker, temperature, cooling)?;
    let heat = Heat { temperature: first, seed, sweep: 0 };
    let mut field = local::field(tracker.model, tracker.init.as_deref(), Some(heat), tracker.runtime)?;
    let (mut temperature, mut before) = (first, f64::NAN);
    loop {
        tracker.allow(usize::MAX)?;
        let (is_frozen, sweep) = (temperature < FROZEN * first, tracker.history.len() as u32 + 1);
        field.sweep((!is_frozen).then_some(Heat { temperature, seed, sweep }))?;
        tracker.equivalent_sweeps = Some(sweep.into());
        let energy = tracker.record(field.labels()?)?;
        if energy >= std::mem::replace(&mut before, energy) && is_frozen {
            break;
        }
        temperature *= cooling;
    }
    Ok(Reason::Converged)
}

fn schedule(tracker: &Tracker, temperature: Option<f64>, cooling: Option<f64>) -> Result<(f64, f64)> {
    // The paper's 300 is about its cost of differing from all eight neighbours.
    let neighbours = 2.0 * tracker.model.edge_count() as f64 / tracker.model.sites().total as f64;
    let temperature = temperature.unwrap_or_else(|| (neighbours * tracker.model.typical_edge()).max(1e-300));
    check_temperature(temperature)?;
    // A tenth of the iterations are left for ICM.
    let cooling =
        cooling.or(tracker.limit.map(|sweeps| FROZEN.powf(1.0 / (0.9 * sweeps as f64)))).unwrap_or(COOLING);
    ensure!(cooling > 0.0 && cooling < 1.0, "cooling", "is {cooling}; expected a number between 0 and 1");
    Ok((temperature, cooling))
}
