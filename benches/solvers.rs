//! The solvers on one thread, per pixel and label, on a noisy picture of discs.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::solve::{Method, Options, Sampling, minimize, sample};
use labelfield::{GraphModel, Model, Pairwise, Runtime};
use ndarray::{Array2, Array3};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn noisy_discs(side: usize, count: usize) -> Array3<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    Array3::from_shape_fn((side, side, count), |(y, x, label)| {
        let ring = (y as f32).hypot(x as f32) as usize / 24 % count;
        random.random_range(0.0..40.0) + if label == ring { 0.0 } else { 12.0 }
    })
}

fn limited(iterations: Option<usize>) -> Options<'static> {
    Options { iterations, ..Options::default() }
}

fn methods(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap().with_threads(1);
    for (count, connectivity) in [(2, 1), (16, 1), (16, 2)] {
        let unary = noisy_discs(256, count);
        let model = Model::new(unary.view(), Pairwise::Potts { cost: 10.0 }, connectivity).unwrap();
        let mut group = criterion.benchmark_group(format!("{count} labels, connectivity {connectivity}"));
        group.throughput(Throughput::Elements(unary.len() as u64)).sample_size(10);
        for (name, method, iterations) in [
            ("auto", Method::Auto, None),
            ("bp, 10 iterations", Method::Bp, Some(10)),
            ("trws, 10 iterations", Method::Trws { tolerance: 0.0 }, Some(10)),
            ("icm", Method::Icm { changes: 0 }, None),
            ("multiscale", Method::Multiscale { levels: 4, changes: 0 }, None),
            ("anneal, 50 sweeps", Method::Anneal { temperature: None, cooling: None }, Some(50)),
            ("cut", Method::Cut, None),
        ] {
            group.bench_function(name, |b| {
                b.iter(|| minimize(&model, method, limited(iterations), &runtime).unwrap())
            });
        }
        let sampling = || Sampling { temperature: 10.0, ..Sampling::default() };
        group.bench_function("sample, 100 sweeps", |b| {
            b.iter(|| sample(&model, sampling(), &runtime).unwrap())
        });
    }
}

/// The sweeps of belief propagation for each pairwise form.
fn messages(criterion: &mut Criterion) {
    let (mut random, runtime) = (ChaCha8Rng::seed_from_u64(0), Runtime::new().unwrap().with_threads(1));
    let mut group = criterion.benchmark_group("messages");
    for count in [16, 256] {
        let unary = noisy_discs(96, count);
        group.throughput(Throughput::Elements(unary.len() as u64)).sample_size(10);
        for (name, pairwise) in [
            ("potts", Pairwise::Potts { cost: 20.0 }),
            ("linear", Pairwise::Linear { slope: 5.0, cap: Some(50.0) }),
            ("capped quadratic", Pairwise::Quadratic { scale: 2.0, cap: Some(50.0) }),
            ("quadratic", Pairwise::Quadratic { scale: 2.0, cap: None }),
            (
                "table",
                Pairwise::Table(Array2::from_shape_simple_fn((count, count), || {
                    random.random_range(0.0..50.0)
                })),
            ),
        ] {
            let model = Model::new(unary.view(), pairwise, 1).unwrap();
            group.bench_function(format!("{name}/{count}"), |b| {
                b.iter(|| minimize(&model, Method::Bp, limited(Some(4)), &runtime).unwrap())
            });
        }
    }
}

/// The discs as a shuffled triangle mesh, from its arrays to its labels.
fn graphs(criterion: &mut Criterion) {
    const SIDE: usize = 256;
    let (runtime, mut pixels) = (Runtime::new().unwrap().with_threads(1), Vec::from_iter(0..SIDE * SIDE));
    pixels.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let mut nodes = vec![0; pixels.len()];
    (0..).zip(&pixels).for_each(|(node, &pixel)| nodes[pixel] = node);
    let inner = (0..SIDE * (SIDE - 1)).filter(|pixel| pixel % SIDE < SIDE - 1);
    let edges: Vec<[u32; 2]> =
        inner.flat_map(|pixel| [1, SIDE, SIDE + 1].map(|step| [nodes[pixel], nodes[pixel + step]])).collect();
    let (edges, mut group) = (Array2::from(edges), criterion.benchmark_group("graph"));
    for count in [2, 16] {
        let costs = noisy_discs(SIDE, count);
        let unary = Array2::from_shape_fn((pixels.len(), count), |(node, label)| {
            costs[[pixels[node] / SIDE, pixels[node] % SIDE, label]]
        });
        group.throughput(Throughput::Elements(unary.len() as u64)).sample_size(10);
        group.bench_function(format!("{count} labels"), |b| {
            b.iter(|| {
                let model = GraphModel::new(
                    unary.view(),
                    edges.view(),
                    Pairwise::Potts { cost: 7.0 },
                    None,
                    &runtime,
                );
                minimize(&model.unwrap(), Method::Auto, limited(None), &runtime).unwrap()
            })
        });
    }
}

criterion_group!(benches, methods, messages, graphs);
criterion_main!(benches);
