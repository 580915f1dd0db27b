//! Warping and the motion kernels on one thread, at each instruction set, per pixel of a 640×480 pair.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::image::background::{self, Lighting};
use labelfield::runtime::SimdLevel;
use labelfield::{Runtime, flow, image};
use ndarray::{Array2, Array3, Axis};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize) = (480, 640);

fn motion(criterion: &mut Criterion) {
    let (mut random, (height, width)) = (ChaCha8Rng::seed_from_u64(0), SHAPE);
    let colours = Array3::from_shape_simple_fn((height, width, 3), || random.random::<u8>());
    let first = colours.index_axis(Axis(2), 0).mapv(f32::from);
    let start = Array3::from_shape_fn((height, width, 2), |(y, x, axis)| 0.02 * [y, x][axis] as f32);
    let lighting = Lighting { gain: 1.0, unit: 1.0 };

    for level in SimdLevel::available() {
        let runtime = &Runtime::new().unwrap().with_threads(1).with_simd(level);
        let mut group = criterion.benchmark_group(format!("motion/{level}"));
        group.throughput(Throughput::Elements(first.len() as u64)).sample_size(20);
        let mut bench = |name: &str, job: &mut dyn FnMut()| {
            group.bench_function(name, |bencher| bencher.iter(&mut *job));
        };

        bench("warp", &mut || {
            drop(
                flow::warp(
                    colours.view(),
                    start.view(),
                    flow::Interpolation::Linear,
                    |value| (value + 0.5) as u8,
                    runtime,
                )
                .unwrap(),
            )
        });
        bench("change test", &mut || drop(image::change_statistic(first.view(), 5, runtime).unwrap()));

        let (mut model, kinds) = (Array3::ones((height, 10, width)), Array2::zeros(SHAPE));
        bench("background", &mut || {
            let frame = background::features(colours.view(), runtime).unwrap();
            background::surprise(frame.view(), model.view(), lighting, runtime).unwrap();
            background::learn(frame.view(), model.view_mut(), (kinds.view(), [0.05; 3]), lighting, runtime)
                .unwrap();
        });
    }
}

criterion_group!(benches, motion);
criterion_main!(benches);
