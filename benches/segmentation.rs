//! The marcher, the feature kernels and the pixel classifier on one thread, per pixel of a 512×512 image.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::classify::{Ferns, Multiscale};
use labelfield::march::{self, Order};
use labelfield::regions::{self, Linear};
use labelfield::runtime::SimdLevel;
use labelfield::{Runtime, image};
use ndarray::{Array2, Array3, Array4, ArrayD, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SIDE: usize = 512;
const PIXELS: Throughput = Throughput::Elements((SIDE * SIDE) as u64);

fn marching(criterion: &mut Criterion) {
    let (mut random, runtime) = (ChaCha8Rng::seed_from_u64(0), &Runtime::new().unwrap().with_threads(1));
    let mut group = criterion.benchmark_group("marching");
    group.throughput(PIXELS).sample_size(20);
    let cases = [
        (&[SIDE, SIDE][..], 1, 0.99),
        (&[SIDE, SIDE], 1000, 0.99),
        (&[SIDE, SIDE], 10, 0.01),
        (&[64; 3], 10, 0.99),
    ];
    for (shape, labels, slowest) in cases {
        let mut seeds = ArrayD::zeros(shape);
        (1..=labels)
            .for_each(|label| seeds.as_slice_mut().unwrap()[random.random_range(0..SIDE * SIDE)] = label);
        let speed = ArrayD::from_shape_simple_fn(shape, || random.random_range(slowest..=1.0_f32));
        for order in [Order::First, Order::Second] {
            let options = march::Options { order, ..Default::default() };
            let name = format!("{}-D, {labels} labels, speeds from {slowest}, {order:?} order", shape.len());
            group.bench_function(name, |bencher| {
                bencher.iter(|| march::fast_marching(seeds.view(), speed.view(), &options, runtime).unwrap())
            });
        }
    }
    let seeds = ArrayD::from_shape_simple_fn(&[SIDE, SIDE][..], || u8::from(random.random_bool(0.01)));
    let (speed, options) = (ndarray::arr0(1.0).into_dyn(), march::Options::default());
    group.bench_function("exact distances", |bencher| {
        bencher.iter(|| march::fast_marching(seeds.view(), speed.view(), &options, runtime).unwrap())
    });
    let phi = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| (y as f64 / 40.0).sin() + (x as f64 / 30.0).sin())
        .into_dyn();
    group.bench_function("signed distances", |bencher| {
        bencher.iter(|| march::signed_distance(phi.view(), &[1.0], f64::INFINITY, runtime).unwrap())
    });
}

fn features(criterion: &mut Criterion) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let colours = Array4::from_shape_simple_fn((1, SIDE, SIDE, 3), || random.random::<u8>());
    let values = colours.mapv(f32::from);
    let (grey, points) =
        (values.index_axis(Axis(3), 0).to_owned(), values.to_shape((SIDE * SIDE, 3)).unwrap());
    let centres = Linear::around(points.slice(s![..32, ..])).unwrap();
    let costs = Array2::from_shape_simple_fn((SIDE * SIDE, 6), || random.random_range(0.0..20.0));
    let labels =
        Array3::from_shape_fn((1, SIDE / 2, SIDE / 2), |(_, y, x)| (1 + (y / 40 + x / 50) % 6) as i32);

    for level in SimdLevel::available() {
        let runtime = &Runtime::new().unwrap().with_threads(1).with_simd(level);
        let mut group = criterion.benchmark_group(format!("features/{level}"));
        group.throughput(PIXELS).sample_size(20);
        let mut bench = |name: &str, job: &dyn Fn()| {
            group.bench_function(name, |bencher| bencher.iter(job));
        };
        let shrink = || image::shrink(colours.view(), [1, 2, 2], runtime).unwrap();
        let half = shrink();
        bench("lab", &|| drop(image::lab(colours.view().into_dyn(), runtime).unwrap()));
        bench("shrink", &|| drop(shrink()));
        bench("convolve", &|| drop(image::convolve(values.view(), [&[0.2; 5]; 2], 2, runtime).unwrap()));
        bench("texture", &|| drop(image::texture(grey.view(), 3, 4, runtime).unwrap()));
        bench("quantise", &|| drop(centres.cheapest(points.view(), runtime).unwrap()));
        bench("posteriors", &|| drop(regions::posteriors(costs.view(), 1.0, runtime).unwrap()));
        let multiscale = || Multiscale::new(values.view(), [f32::INFINITY, 1.0, 1.0], 5, runtime).unwrap();
        let (features, marked) = (multiscale(), Vec::from_iter(0..4000));
        let samples = features.sample(&marked, runtime).unwrap();
        let (classes, odds) = ([1, 2].repeat(2000), vec![1.0; features.count()]);
        let fit = || Ferns::fit(samples.view(), &classes, &odds, 256, runtime).unwrap();
        let ferns = fit();
        bench("multiscale", &|| drop(multiscale()));
        bench("fit ferns", &|| drop(fit()));
        bench("classify", &|| drop(ferns.costs(&features, runtime).unwrap()));
        bench("enlarge", &|| {
            drop(regions::enlarge_labels(labels.view(), half.view(), colours.view(), 0.2, runtime).unwrap())
        });
    }
}

criterion_group!(benches, marching, features);
criterion_main!(benches);
