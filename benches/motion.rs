//! Warping and the motion kernels on one thread, at each instruction set, per pixel of a 640×480 pair.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::motion::{ForegroundDetector, Options};
use labelfield::runtime::SimdLevel;
use labelfield::{Runtime, flow, image};
use ndarray::{Array3, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize) = (480, 640);

fn motion(criterion: &mut Criterion) {
    let (mut random, (height, width)) = (ChaCha8Rng::seed_from_u64(0), SHAPE);
    let colours = Array3::from_shape_simple_fn((height, width, 3), || random.random::<u8>());
    let first = colours.index_axis(Axis(2), 0).mapv(f32::from);
    let start = Array3::from_shape_fn((height, width, 2), |(y, x, axis)| 0.02 * [y, x][axis] as f32);
    let video = [0, 1, 2, 3, 4, 5].map(|time| {
        let mut frame = colours.mapv(|value| value / 2 + random.random_range(0..5));
        frame.slice_mut(s![200..320, 100 * time..100 * time + 80, ..]).fill(220);
        frame
    });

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

        let mut detector = ForegroundDetector::new(Options::default());
        let mut frames = video.iter().cycle();
        bench("foreground", &mut || drop(detector.update(frames.next().unwrap().view(), runtime).unwrap()));
    }
}

criterion_group!(benches, motion);
criterion_main!(benches);
