//! Every solver on every kind of model, against enumeration and naive versions.

use std::ops::ControlFlow::{Break, Continue};

use labelfield::model::Unary;
use labelfield::solve::{Method, Options, Reason, Sampling, Solution, Step, marginals, minimize, sample};
use labelfield::{Error, Model, Pairwise, Runtime};
use ndarray::{Array2, Array3, ArrayD, Dimension};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};

use crate::general::Case;
use crate::{Random, random, runtimes, seeded};

const TRWS: Method = Method::Trws { tolerance: 0.0 };
const ICM: Method = Method::Icm { changes: 0 };
const MULTISCALE: Method = Method::Multiscale { levels: 4, changes: 0 };
const ANNEAL: Method = Method::Anneal { temperature: None, cooling: Some(0.8) };
const METHODS: [Method; 7] = [Method::Auto, Method::Bp, TRWS, ICM, MULTISCALE, ANNEAL, Method::Cut];

/// Few enough pixels to enumerate.
fn tiny() -> impl Strategy<Value = Vec<usize>> {
    let shapes: [&[usize]; 9] =
        [&[1, 1], &[1, 6], &[5, 1], &[2, 3], &[3, 2], &[2, 4], &[2, 2, 2], &[2, 1, 3], &[3, 1, 1]];
    proptest::sample::select(shapes.map(<[usize]>::to_vec).to_vec())
}

/// Up to several vectors, slabs and groups of slabs.
fn shape() -> impl Strategy<Value = Vec<usize>> {
    let long_and_short = |short: usize| (1..short, 1..short, 30..75_usize, 0..3_usize);
    prop_oneof![
        proptest::collection::vec(1..45_usize, 2),
        proptest::collection::vec(1..8_usize, 3),
        long_and_short(5).prop_map(|(a, b, long, turn)| [a, b, long, a, b][turn..turn + 3].to_vec()),
    ]
}

fn solve(model: &Model, method: Method, iterations: Option<usize>) -> Solution {
    minimize(model, method, Options { iterations, ..Options::default() }, &Runtime::new().unwrap()).unwrap()
}

fn is_submodular(case: &Case) -> bool {
    case.pair(0, 1) + case.pair(1, 0) >= case.pair(0, 0) + case.pair(1, 1)
}

fn cuts_apply(case: &Case, method: Method) -> bool {
    method != Method::Cut || case.count != 2 || is_submodular(case)
}

struct OnDemand<'a>(&'a Case);

impl Unary for OnDemand<'_> {
    fn shape(&self) -> Vec<usize> {
        self.0.unary.raw_dim().slice().to_vec()
    }

    fn cost(&self, pixel: usize, label: usize) -> f64 {
        self.0.cost(pixel, label)
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_optimum_lies_between_every_bound_and_every_energy(shape in tiny(), count in 1..4_usize, mut random in random()) {
        let mut case = Case::new(&shape, count, &mut random);
        case.unary *= [1.0, 0.1][random.random_range(0..2)];
        let optimum = case.optimum();
        for method in METHODS.into_iter().filter(|&method| cuts_apply(&case, method)) {
            let solution = solve(&case.model(), method, None);
            assert!((solution.energy - case.energy(&case.table(), &case.read(&solution.labels))).abs() < 1e-9);
            assert!(solution.bound_history.iter().all(|&bound| bound <= optimum + 1e-9), "{method:?}");
            assert!(solution.reason != Reason::Optimal || solution.energy <= optimum + 1e-9);
        }
    }

    #[test]
    fn two_labels_are_cut_exactly(shape in shape(), mut random in random()) {
        let case = Case::new(&shape, 2, &mut random);
        let result = minimize(&case.model(), Method::Cut, Options::default(), &Runtime::new().unwrap());
        if is_submodular(&case) {
            // For these TRW-S converges to the optimum, and whole energies are at least 1 apart.
            let (cut, bound) = (result.unwrap(), solve(&case.model(), Method::Trws { tolerance: 1e-6 }, Some(500)).bound.unwrap());
            assert!(bound <= cut.energy && cut.energy < bound + 0.9, "{} against {bound}", cut.energy);
        } else {
            assert!(matches!(result, Err(Error::Invalid { argument: "pairwise", .. })));
        }
    }

    #[test]
    fn no_expansion_improves_on_a_cut_of_a_metric(shape in tiny(), mut random in random()) {
        let case = Case { pairwise: Pairwise::Linear { slope: 3.0, cap: Some(5.0) }, ..Case::new(&shape, 3, &mut random) };
        let solution = solve(&case.model(), Method::Cut, None);
        let found = case.read(&solution.labels);
        for (labels, energy) in case.enumerate() {
            let is_expansion = |new: usize| labels.iter().zip(&found).all(|(&label, &old)| label == old || label == new);
            assert!(energy >= solution.energy || !(0..3).any(is_expansion));
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn propagation_equals_the_naive_one_on_any_grid(shape in shape(), count in 1..6_usize, mut random in random()) {
        let case = Case::new(&shape, count, &mut random);
        prop_assume!(shape.iter().filter(|&&side| side > 1).count() > 1);
        assert_eq!(case.read(&solve(&case.model(), Method::Bp, Some(2)).labels), case.propagate(2));
    }

    #[test]
    fn trws_has_the_bounds_of_raster_order(shape in shape(), count in 2..6_usize, mut random in random()) {
        let case = Case::new(&shape, count, &mut random);
        let solution = solve(&case.model(), TRWS, Some(4));
        assert!(solution.bound_history.iter().all(|&bound| bound <= solution.energy));
        if case.grid.connectivity() == 1 {
            for (found, expected) in solution.bound_history.iter().zip(case.raster_bounds(4)) {
                assert!((found - expected).abs() < 1e-4 * case.grid.pixels() as f64, "{found} against {expected}");
            }
        }
    }

    #[test]
    fn descent_never_raises_the_energy_and_icm_ends_in_a_local_minimum(shape in shape(), count in 1..20_usize, mut random in random()) {
        let case = Case::new(&shape, count, &mut random);
        for method in [ICM, MULTISCALE, Method::Cut].into_iter().filter(|&method| cuts_apply(&case, method)) {
            let solution = solve(&case.model(), method, None);
            assert!(solution.history.is_sorted_by(|before, after| after <= before), "{method:?}");
            let (labels, table) = (case.read(&solution.labels), case.table());
            assert_eq!(solution.energy, case.energy(&table, &labels));
            let mut local = Array2::from_shape_fn((labels.len(), count), |(pixel, label)| case.cost(pixel, label));
            for (edge, label) in case.edges.iter().flat_map(|edge| (0..count).map(move |label| (edge, label))) {
                local[[edge.ends[0], label]] += edge.weight * table[[label, labels[edge.ends[1]]]];
                local[[edge.ends[1], label]] += edge.weight * table[[labels[edge.ends[0]], label]];
            }
            assert!(method == Method::Cut || local.indexed_iter().all(|((pixel, _), &cost)| cost >= local[[pixel, labels[pixel]]]));
        }
    }

    #[test]
    fn a_coarse_labelling_has_the_energy_of_its_blocks(shape in shape(), count in 1..5_usize, level in 0..4_u32, mut random in random()) {
        let (case, runtime) = (Case::new(&shape, count, &mut random), Runtime::new().unwrap());
        let is_refused = level > 0 && case.grid.connectivity() > 1 && case.table() != case.table().t();
        for model in [case.model(), case.model_of(OnDemand(&case))] {
            let coarse = model.coarsen(level, &runtime);
            assert_eq!(coarse.is_err(), is_refused);
            let Ok(coarse) = coarse else { continue };
            let mut labels = solve(&coarse, ICM, Some(1)).labels.mapv(|label| label.max(0));
            // Mostly labels that are allowed, as infinity equals too much.
            for changed in [0.0, 0.3] {
                labels.mapv_inplace(|label| if random.random_bool(changed) { random.random_range(0..count as i32) } else { label });
                let block = |pixel| case.grid.coordinates(pixel).iter().map(|index| index >> level).collect::<Vec<_>>();
                let repeated: Vec<_> = (0..case.grid.pixels()).map(|pixel| labels[&block(pixel)[..]] as usize).collect();
                assert_eq!(coarse.energy(labels.view(), &runtime).unwrap(), case.energy(&case.table(), &repeated));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn results_are_the_same_bits_everywhere(shape in shape(), count in 2..7_usize, mut random in random()) {
        let mut case = Case::new(&shape, count, &mut random);
        case.unary *= 0.37;
        let models = [case.model(), case.model_of(OnDemand(&case))];
        let runs = || runtimes().zip(models.iter().cycle());
        for method in METHODS.into_iter().filter(|&method| cuts_apply(&case, method)) {
            let run = |(runtime, model)| minimize(model, method, Options { iterations: Some(6), ..Options::default() }, &runtime).unwrap();
            let all: Vec<_> = runs().map(run).map(|solution| (solution.labels, solution.history, solution.bound_history)).collect();
            assert!(all.iter().all(|result| *result == all[0]), "{method:?}");
        }
        let sampling = || Sampling { sweeps: 3, temperature: 5.0, ..Sampling::default() };
        let all: Vec<_> = runs().map(|(runtime, model)| marginals(model, sampling(), 1, &runtime).unwrap().mapv(f32::to_bits)).collect();
        assert!(all.iter().all(|result| *result == all[0]));
    }

    #[test]
    fn the_sampler_has_the_enumerated_marginals(shape in tiny(), count in 2..4_usize, mut random in random()) {
        let case = Case::new(&shape, count, &mut random);
        // Warm enough for a single chain to visit every mode.
        let temperature = 8.0 + case.table().fold(0.0, |highest: f64, cost| highest.max(*cost)) * case.grid.offsets().len() as f64;
        let (optimum, mut exact) = (case.optimum(), Array2::<f64>::zeros((case.grid.pixels(), count)));
        for (labels, energy) in case.enumerate() {
            labels.iter().enumerate().for_each(|(pixel, &label)| exact[[pixel, label]] += ((optimum - energy) / temperature).exp());
        }
        let sampling = Sampling { sweeps: 4000, temperature, ..Sampling::default() };
        let found = marginals(&case.model(), sampling, 50, &Runtime::new().unwrap()).unwrap();
        for (((pixel, _), odds), &found) in exact.indexed_iter().zip(&found) {
            assert!(if case.uses(pixel) { (odds / exact.row(pixel).sum() - f64::from(found)).abs() < 0.02 } else { found.is_nan() });
        }
    }
}

#[test]
fn an_ising_magnet_follows_onsager() {
    let ising = Model::new(Array3::<f32>::zeros((160, 160, 2)), Pairwise::Potts { cost: 2.0 }, 1).unwrap();
    let up = ArrayD::ones(ising.grid().shape());
    for temperature in [1.8, 2.0, 2.15, 3.0] {
        let sampling = Sampling { sweeps: 300, temperature, init: Some(up.view()), ..Sampling::default() };
        let probabilities = marginals(&ising, sampling, 150, &Runtime::new().unwrap()).unwrap();
        // Away from the free borders.
        let found = 2.0 * probabilities.slice(ndarray::s![30..130, 30..130, 1]).mean().unwrap() - 1.0;
        let exact = (1.0 - (2.0_f64 / temperature).sinh().powi(-4)).max(0.0).powf(0.125);
        assert!((f64::from(found) - exact).abs() < 0.02, "{found} against {exact} at {temperature}");
    }
}

#[test]
fn seeds_give_different_draws_of_the_right_frequencies() {
    let unary = Array3::from_shape_fn((200, 200, 4), |(_, _, label)| {
        [0.0, f64::INFINITY, 2.0_f64.ln(), f64::INFINITY][label]
    });
    let model = Model::new(unary, Pairwise::Potts { cost: 0.0 }, 1).unwrap();
    let [first, second] = [0, 1 << 40].map(|seed| {
        sample(&model, Sampling { sweeps: 1, seed, ..Sampling::default() }, &Runtime::new().unwrap()).unwrap()
    });
    let share = |labels: ArrayD<bool>| labels.mapv(f64::from).mean().unwrap();
    assert_eq!(share(first.mapv(|label| label % 2 == 1)), 0.0);
    assert!((share(first.mapv(|label| label == 2)) - 1.0 / 3.0).abs() < 0.01);
    assert!((share((first - second).mapv(|step| step == 0)) - 5.0 / 9.0).abs() < 0.01);
}

#[test]
fn a_cut_in_many_runs_is_exact() {
    let random = &mut Random::seed_from_u64(0);
    for (shape, connectivity) in [(vec![260, 270, 2], 1), (vec![150, 140, 2], 2), (vec![40, 25, 25, 2], 1)] {
        let unary = ArrayD::from_shape_simple_fn(shape, || random.random_range(0..40));
        let model = Model::new(unary, Pairwise::Potts { cost: 4.0 }, connectivity).unwrap();
        let bound = solve(&model, Method::Trws { tolerance: 0.0 }, Some(150)).bound.unwrap();
        let gap = solve(&model, Method::Cut, None).energy - bound;
        assert!((0.0..1.0).contains(&gap), "{gap}");
    }
}

#[test]
fn each_method_stops_when_told_and_keeps_better_first_labels() {
    let (runtime, random) = (Runtime::new().unwrap(), &mut Random::seed_from_u64(3));
    let unary = Array3::from_shape_simple_fn((30, 30, 6), || random.random_range(0..20));
    let model = Model::new(unary, Pairwise::Potts { cost: 6.0 }, 1).unwrap();
    let best = solve(&model, Method::Auto, None);
    for method in METHODS {
        let run = |options| minimize(&model, method, options, &runtime).unwrap();
        let limited = run(Options { iterations: Some(2), ..Options::default() });
        assert_eq!((limited.reason, limited.history.len()), (Reason::Iterations, 2), "{method:?}");
        let target = run(Options { target_energy: Some(1e9), ..Options::default() });
        assert_eq!((target.reason, target.history.len()), (Reason::TargetEnergy, 1));
        let second = |step: Step| if step.iteration == 2 { Break(()) } else { Continue(()) };
        let stopped = run(Options { callback: Some(Box::new(second)), ..Options::default() });
        assert_eq!((stopped.reason, stopped.history.len()), (Reason::Callback, 2));
        assert!(
            run(Options { init: Some(best.labels.view()), iterations: Some(2), ..Options::default() }).energy
                <= best.energy
        );
    }
}
