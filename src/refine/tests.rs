//! The kernels against naive references, at every instruction set and thread count.

use ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn, indices};
use proptest::prelude::*;
use rand::RngExt;

use super::*;
use crate::solve::{Method, Options, minimize};
use crate::support::{Random, random, runtimes, seeded};
use crate::{Model, Pairwise, Runtime};

fn shape() -> impl Strategy<Value = Vec<usize>> {
    prop_oneof![prop::collection::vec(1..70_usize, 2), prop::collection::vec(1..19_usize, 3)]
}

fn with_last(shape: &[usize], length: usize) -> IxDyn {
    IxDyn(&[shape, &[length]].concat())
}

/// Slabs of each label, with a few specks.
fn patches(shape: &[usize], count: usize, random: &mut Random) -> ArrayD<i32> {
    let side = random.random_range(2..40);
    ArrayD::from_shape_fn(shape, |at| {
        let patch: usize = at.slice().iter().map(|index| index / side).sum();
        (if random.random_bool(0.01) { random.random_range(0..count) } else { patch % count }) as i32
    })
}

fn probabilities(labels: &ArrayD<i32>, count: usize, random: &mut Random) -> ArrayD<f32> {
    ArrayD::from_shape_fn(with_last(labels.shape(), count), |at| {
        let (&class, pixel) = at.slice().split_last().unwrap();
        if labels[pixel] == class as i32 {
            random.random_range(0.5..1.0)
        } else {
            random.random::<f32>().powi(8)
        }
    })
}

fn whole(shape: &[usize]) -> Vec<std::ops::Range<usize>> {
    shape.iter().map(|&side| 0..side).collect()
}

fn cut(costs: ArrayViewD<f32>, mask: ArrayViewD<bool>, weight: f64, runtime: &Runtime) -> ArrayD<i32> {
    let model = Model::new(costs, Pairwise::Potts { cost: weight }, 1).unwrap().with_mask(mask).unwrap();
    minimize(&model, Method::Cut, Options::default(), runtime).unwrap().labels
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn decisions_and_plain_costs_follow_their_formulas(shape in shape(), count in 2..6_usize, mut random in random()) {
        let given = probabilities(&patches(&shape, count, &mut random), count, &mut random);
        for runtime in runtimes() {
            let found = decide(given.view(), None, &runtime).unwrap();
            let costs = class_costs(given.view(), None, 0.02, None, &runtime).unwrap();
            let pixels = given.rows().into_iter().zip(costs.as_slice().chunks(count));
            for ((row, costs), (&label, &margin)) in
                pixels.zip(found.labels.as_slice().iter().zip(found.margins.as_slice()))
            {
                let mut sorted = row.to_vec();
                sorted.sort_by(|a, b| b.total_cmp(a));
                prop_assert_eq!(row[label as usize], sorted[0]);
                prop_assert!((f32::from(margin) - f32::from(SURE) * (sorted[0] - sorted[1]) / row.sum()).abs() < 1.0);
                prop_assert!(row.iter().zip(costs).all(|(p, cost)| (cost + (p / row.sum()).max(0.02).ln()).abs() < 1e-4));
            }
        }
    }

    #[test]
    fn snapped_costs_are_the_same_bits_everywhere(
        shape in shape(), count in 2..6_usize, channels in 1..5_usize, radius in 0.0..40.0, mut random in random()
    ) {
        let given = probabilities(&patches(&shape, count, &mut random), count, &mut random);
        let colours = ArrayD::from_shape_simple_fn(with_last(&shape, channels), || random.random_range(0..40));
        let radii = vec![radius; shape.len()];
        let snap = Snap { colours: colours.view(), radii: &radii, bandwidth: 50.0, gain: 2.0 };
        let all: Vec<_> = runtimes()
            .map(|runtime| class_costs(given.view(), None, 0.02, Some(snap.clone()), &runtime).unwrap())
            .collect();
        prop_assert!(all[0].as_slice().iter().all(|cost| cost.is_finite()));
        prop_assert!(all.iter().all(|costs| costs.as_slice() == all[0].as_slice()));
    }

    #[test]
    fn borders_count_each_face(shape in shape(), mut random in random()) {
        let labels = patches(&shape, 4, &mut random) - 1;
        let mut faces = ndarray::Array2::<u64>::zeros((shape.len(), 3));
        for (at, axis) in indices(&shape[..]).into_iter().flat_map(|at| (0..shape.len()).map(move |axis| (at.clone(), axis))) {
            let mut next = at.clone();
            next[axis] += 1;
            let ends = [labels[&at], labels.get(&next).copied().unwrap_or(-1)];
            if ends[0] != ends[1] && !ends.contains(&-1) {
                ends.iter().for_each(|&label| faces[[axis, label as usize]] += 1);
            }
        }
        for runtime in runtimes() {
            let found = survey_borders(labels.view(), None, &whole(&shape), &runtime).unwrap();
            prop_assert_eq!(found.faces.slice(ndarray::s![.., ..3]), faces.view());
            prop_assert_eq!(found.areas[2], labels.iter().filter(|&&label| label == 2).count() as u64);
        }
    }

    #[test]
    fn surveys_of_parts_add_up(shape in shape(), axis in 0..3_usize, mut random in random()) {
        let (axis, runtime) = (axis % shape.len(), Runtime::new().unwrap());
        prop_assume!(shape[axis] > 1);
        let labels = patches(&shape, 4, &mut random) - 1;
        let margins = ArrayD::from_shape_simple_fn(&shape[..], || random.random());
        let colours = ArrayD::from_shape_simple_fn(with_last(&shape, 3), || random.random());
        let seam = random.random_range(1..shape[axis]);
        let [all, first, second] = [0..shape[axis], 0..seam, seam..shape[axis]].map(|span| {
            let mut core = whole(&shape);
            core[axis] = span;
            let Borders { areas, faces, margins, specks, sliver_doubts, total_margin } =
                survey_borders(labels.view(), Some(margins.view()), &core, &runtime).unwrap();
            let Profile { changes, across, within } = contrast_profile(labels.view(), colours.view(), &core, &runtime).unwrap();
            let flat = areas.into_iter().chain(faces).chain(margins).chain(specks).chain(sliver_doubts);
            ndarray::Array1::from_iter(flat.chain(changes).chain(across).chain(within).chain([total_margin]))
        });
        prop_assert_eq!(all, first + second);
    }

    #[test]
    fn settling_keeps_the_minimum(shape in shape(), weight in 0.1..6.0_f32, mut random in random()) {
        let given = probabilities(&patches(&shape, 2, &mut random), 2, &mut random);
        let costs = given.mapv(|p| -p.max(0.02).ln() + 1e-3 * random.random::<f32>());
        let hidden = if random.random() { 0.02 } else { 0.0 };
        let mask = ArrayD::from_shape_simple_fn(&shape[..], || !random.random_bool(hidden));
        for runtime in runtimes() {
            let mut rest = costs.clone();
            let (settled, open) = settle(rest.view_mut(), Some(mask.view()), &vec![weight; shape.len()], &runtime).unwrap();
            let mut labels = cut(rest.view(), open.view(), weight.into(), &runtime);
            labels.zip_mut_with(&settled.view(), |label, &settled| *label = settled.max(*label));
            prop_assert_eq!(labels, cut(costs.view(), mask.view(), weight.into(), &runtime));
        }
    }
}

#[test]
fn sure_halves_settle_but_for_their_border() {
    let mut costs =
        ArrayD::from_shape_fn(IxDyn(&[64, 128, 2]), |at| 4.0 * f32::from((at[1] < 61) == (at[2] == 1)));
    let (_, open) = settle(costs.view_mut(), None, &[6.0, 6.0], &Runtime::new().unwrap()).unwrap();
    assert_eq!(open.iter().filter(|&&open| open).count(), 64 * (8 + 2));
}
