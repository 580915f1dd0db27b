//! The whole stereo and flow jobs on a real pair, per pixel: at each instruction set on one thread, and on all.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use image::imageops::FilterType;
use labelfield::image::{BlockCost, Image, Scale, block_costs, intensity};
use labelfield::runtime::SimdLevel;
use labelfield::{Runtime, flow, stereo};
use ndarray::Array2;

/// The motorcycle, enlarged `zoom` times.
fn read(side: &str, zoom: u32) -> Array2<u8> {
    let small = image::open(format!("examples/motorcycle/{side}.png")).unwrap();
    let pixels =
        small.resize_exact(zoom * small.width(), zoom * small.height(), FilterType::Lanczos3).into_luma8();
    Array2::from_shape_vec((pixels.height() as usize, pixels.width() as usize), pixels.into_raw()).unwrap()
}

fn jobs(criterion: &mut Criterion) {
    let usual = || Runtime::new().unwrap();
    let serial = SimdLevel::available()
        .map(|level| (2, format!("{level}, 1 thread"), usual().with_threads(1).with_simd(level)));
    for (zoom, name, runtime) in serial.chain([1, 2, 5].map(|zoom| (zoom, "all threads".into(), usual()))) {
        let (left, right, runtime) = (read("left", zoom), read("right", zoom), &runtime);
        let (left, right) = (left.view(), right.view());
        let mut group = criterion.benchmark_group(format!("{}×{}, {name}", left.ncols(), left.nrows()));
        group.throughput(Throughput::Elements(left.len() as u64)).sample_size(10);
        let mut bench = |name: &str, job: &dyn Fn()| {
            group.bench_function(name, |bencher| bencher.iter(job));
        };

        let given = stereo::Options { disparity_range: Some((0, 32 * zoom as i16)), ..Default::default() };
        let matchers = [
            ("stereo", given),
            ("stereo, no range", stereo::Options::default()),
            ("stereo, accurate", stereo::Options { quality: stereo::Quality::Accurate, ..given }),
        ];
        for (name, options) in matchers {
            bench(name, &|| drop(stereo::Matcher::new(options).compute(left, right, runtime).unwrap()));
        }
        for (name, quality) in [
            ("flow, fastest", flow::Quality::Fastest),
            ("flow", flow::Quality::Fast),
            ("flow, accurate", flow::Quality::Accurate),
        ] {
            let estimator = flow::Estimator::new(flow::Options { quality, ..Default::default() });
            bench(name, &|| drop(estimator.compute(left, right, runtime).unwrap()));
        }
        bench("front end", &|| {
            drop(intensity(left, Scale::measure(&[Image::from(left)], runtime).unwrap(), runtime).unwrap())
        });

        let (floats, first) = ([left, right].map(|image| image.mapv(f32::from)), Array2::zeros(left.dim()));
        let blocks = BlockCost { block: 5, outside: 12.0, right_mask: None };
        bench("the paper's block costs, 16 disparities", &|| {
            drop(
                block_costs((floats[0].view(), floats[1].view()), (first.view(), 16), blocks, runtime)
                    .unwrap(),
            )
        });
    }
}

criterion_group!(benches, jobs);
criterion_main!(benches);
