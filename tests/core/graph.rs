//! Models on graphs, against enumeration and at every instruction set.

use labelfield::graph::EdgeCosts;
use labelfield::solve::{Method, Options, Sampling, marginals, minimize};
use labelfield::{GraphModel, Pairwise, Runtime};
use ndarray::{Array1, Array2, Array3};
use proptest::prelude::*;
use rand::RngExt;

use crate::{Random, random, runtimes, seeded};

fn edges(nodes: usize, count: usize, random: &mut Random) -> Array2<u32> {
    let mut edge = || {
        let first = random.random_range(0..nodes as u32);
        [first, (first + random.random_range(1..nodes.min(40) as u32)) % nodes as u32]
    };
    (0..count).map(|_| edge()).collect::<Vec<_>>().into()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn directed_cuts_equal_enumeration(nodes in 2..11_usize, count in 0..30_usize, mut random in random()) {
        let (runtime, edges) = (Runtime::new().unwrap(), edges(nodes, count, &mut random));
        let unary = Array2::from_shape_simple_fn((nodes, 2), || random.random_range(0..30));
        let tables = Array3::from_shape_fn((count, 2, 2), |(_, a, b)| f64::from(random.random_range(0..9) * if a == b { -1 } else { 1 }));
        let energy = |bits: usize| {
            let label = |node: u32| bits >> node & 1;
            let pairs = edges.outer_iter().enumerate().map(|(edge, ends)| tables[[edge, label(ends[0]), label(ends[1])]]);
            pairs.sum::<f64>() + (0..nodes).map(|node| f64::from(unary[[node, bits >> node & 1]])).sum::<f64>()
        };
        let model = GraphModel::new(unary.view(), edges.view(), EdgeCosts::Tables(tables.view()), None, &runtime).unwrap();
        let found = minimize(&model, Method::Cut, Options::default(), &runtime).unwrap();
        prop_assert_eq!(found.energy, (0..1 << nodes).map(energy).fold(f64::INFINITY, f64::min));
        let other = model.with_unary(&unary + 1).unwrap();
        prop_assert_eq!(other.energy(found.labels.view().into_dimensionality().unwrap(), &runtime).unwrap(), found.energy + nodes as f64);
    }

    #[test]
    fn every_runtime_gives_the_same_bits(nodes in prop_oneof![2..90_usize, Just(3300)], count in prop_oneof![2..10_usize, Just(16), Just(21)], kind in 0..4, mut random in random()) {
        let edges = edges(nodes, 2 * nodes, &mut random);
        let unary = Array2::from_shape_simple_fn((nodes, count), || random.random::<f32>());
        let weights = Array1::from_shape_simple_fn(2 * nodes, || random.random::<f64>());
        let table = Array2::from_shape_simple_fn((count, count), || random.random::<f64>());
        let forms = [Pairwise::Potts { cost: 0.4 }, Pairwise::Linear { slope: 0.1, cap: Some(0.5) }, Pairwise::Quadratic { scale: 0.1, cap: None }, Pairwise::Table(table)];
        let results: Vec<_> = runtimes().map(|runtime| {
            let model = GraphModel::new(unary.view(), edges.view(), forms[kind as usize].clone(), Some(weights.view()), &runtime).unwrap();
            let found = [Method::Auto, Method::Anneal { temperature: None, cooling: None }].map(|method| {
                let found = minimize(&model, method, Options { iterations: Some(3), ..Options::default() }, &runtime).unwrap();
                (found.labels, found.history, found.bound)
            });
            (found, marginals(&model, Sampling { sweeps: 2, ..Sampling::default() }, 0, &runtime).unwrap())
        }).collect();
        prop_assert!(results.iter().all(|result| *result == results[0]));
    }
}
