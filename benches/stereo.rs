//! The stereo kernels on one thread, at each instruction set, per pixel of a 768×512 pair.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::image::{self, BlockCost, CandidateCosts, CellCosts, Frame, Pair, disparity};
use labelfield::model::BandCosts;
use labelfield::runtime::{Buffer2, SimdLevel};
use labelfield::solve::bp::{self, Edges, Problem};
use labelfield::{Cost, Pairwise, Runtime};
use ndarray::{Array2, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize) = (512, 768);
const DISPARITIES: usize = 64;

fn fill_bands(costs: &dyn BandCosts<u8>, band: &mut Vec<u8>, runtime: &Runtime) {
    let ([height, width, count], lanes) = (costs.shape(), u8::lanes(runtime.simd()));
    band.resize(width.next_multiple_of(lanes) * count * lanes, 0);
    for top in (0..height).step_by(lanes) {
        costs.fill_band(top, band, runtime).unwrap();
    }
}

fn stereo(criterion: &mut Criterion) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let scene = Array2::from_shape_simple_fn((SHAPE.0, SHAPE.1 + 20), || random.random::<u8>());
    let [left, right] = [0, 20].map(|shift| scene.slice(s![.., shift..shift + SHAPE.1]).to_owned());
    let pair =
        Pair::new(Frame::new(left.view(), None).unwrap(), Frame::new(right.view(), None).unwrap()).unwrap();
    let floats = [&left, &right].map(|image| image.mapv(f32::from));
    let whole = Array2::from_shape_fn(SHAPE, |(y, x)| ((x + y) / 24) as i16);
    let (pairwise, range) = (Pairwise::Linear { slope: 8.0, cap: Some(56.0) }, (0, DISPARITIES as i16 - 1));

    for level in SimdLevel::available() {
        let runtime = &Runtime::new().unwrap().with_threads(1).with_simd(level);
        let mut group = criterion.benchmark_group(format!("stereo/{level}"));
        group.throughput(Throughput::Elements(whole.len() as u64)).sample_size(20);

        let candidates = disparity::candidates(whole.slice(s![..;2, ..;2]), 1, range, runtime).unwrap();
        let (cells, pixels) =
            (CellCosts::new(&pair, 0, DISPARITIES), CandidateCosts::new(&pair, candidates.view()).unwrap());
        let searches: [(_, &dyn BandCosts<u8>, _, _); 2] = [
            ("cells", &cells, cells.labels(), left.slice(s![..;2, ..;2])),
            ("candidates", &pixels, pixels.labels(), left.view()),
        ];
        for (name, costs, labels, guide) in searches {
            let (mut band, caps) = (Vec::new(), image::contrast_caps(guide, 128, (56, 8), runtime).unwrap());
            let problem = Problem {
                costs,
                labels: &labels,
                pairwise: &pairwise,
                edges: Edges::Caps(caps.map(Buffer2::view)),
            };
            group.bench_function(format!("{name}/costs"), |b| {
                b.iter(|| fill_bands(costs, &mut band, runtime))
            });
            group.bench_function(format!("{name}/costs and sweeps"), |b| {
                b.iter(|| bp::propagate(&problem, 1, runtime).unwrap())
            });
        }
        group.bench_function("subpixel", |b| {
            b.iter(|| disparity::subpixel(&pair, whole.view(), range, runtime).unwrap())
        });
        let (images, first) = ((floats[0].view(), floats[1].view()), Array2::zeros(SHAPE));
        let blocks = BlockCost { block: 5, outside: 12.0, right_mask: None };
        group.bench_function("block costs", |b| {
            b.iter(|| image::block_costs(images, (first.view(), DISPARITIES), blocks, runtime).unwrap());
        });
    }
}

criterion_group!(benches, stereo);
criterion_main!(benches);
