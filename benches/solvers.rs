//! Belief propagation in floats on one thread, per pixel, label and iteration, for each pairwise form.

use std::ops::ControlFlow::Continue;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::solve::bp;
use labelfield::{Model, Pairwise, Runtime};
use ndarray::{Array2, Array3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ITERATIONS: usize = 4;

fn sweeps(criterion: &mut Criterion) {
    let (mut random, runtime) = (ChaCha8Rng::seed_from_u64(0), Runtime::new().unwrap().with_threads(1));
    let mut group = criterion.benchmark_group("bp");
    for count in [2, 16, 256] {
        let unary = Array3::from_shape_simple_fn((96, 128, count), || f32::from(random.random::<u8>()));
        group.throughput(Throughput::Elements((ITERATIONS * unary.len()) as u64)).sample_size(10);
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
            let (model, options) =
                (Model::new(unary.view(), pairwise).unwrap(), bp::Options::iterations(ITERATIONS));
            group.bench_function(format!("{name}/{count}"), |b| {
                b.iter(|| bp::minimize(&model, options, &runtime, |_| Continue(())).unwrap());
            });
        }
    }
}

criterion_group!(benches, sweeps);
criterion_main!(benches);
