//! The flow and motion kernels on one thread, at each instruction set, per pixel of a 640×480 pair.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use labelfield::image::background::{self, Lighting};
use labelfield::image::flow::{self, Blocks, Proposals, Refinement, Search};
use labelfield::model::PerEdge;
use labelfield::runtime::SimdLevel;
use labelfield::solve::bp::{self, Edges, Problem};
use labelfield::{Pairwise, Runtime, image};
use ndarray::{Array2, Array3, Axis};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize) = (480, 640);

fn motion(criterion: &mut Criterion) {
    let (mut random, (height, width)) = (ChaCha8Rng::seed_from_u64(0), SHAPE);
    let colours = Array3::from_shape_simple_fn((height, width, 3), || random.random::<u8>());
    let [first, second] = [0, 1].map(|channel| colours.index_axis(Axis(2), channel).mapv(f32::from));
    let start = Array3::from_shape_fn((height, width, 2), |(y, x, axis)| 0.02 * [y, x][axis] as f32);
    let search = Search {
        moves: (0..9).map(|i| [i / 3 - 1, i % 3 - 1, 0, 0]).collect(),
        radius: 0,
        stride: 1,
        worst: 56,
        unseen: 22,
    };
    let refinement = Refinement {
        gains: [1.0; 2],
        smoothness: 0.6,
        edges: 0.025,
        noise: 4.0,
        softness: [0.03, 1e-4],
        rounds: 3,
        sweeps: 5,
        relaxation: 1.9,
        blur: 0.3,
    };
    let (vectors, lighting) =
        (flow::whole_vectors(start.view(), None).unwrap(), Lighting { gain: 1.0, unit: 1.0 });
    let (rows, columns, _) = vectors.view().dim();
    let (down, right) =
        (Array2::from_elem((rows - 1, columns), 255), Array2::from_elem((rows, columns - 1), 255));

    for level in SimdLevel::available() {
        let runtime = &Runtime::new().unwrap().with_threads(1).with_simd(level);
        let mut group = criterion.benchmark_group(format!("motion/{level}"));
        group.throughput(Throughput::Elements(first.len() as u64)).sample_size(20);
        let mut bench = |name: &str, job: &mut dyn FnMut()| {
            group.bench_function(name, |bencher| bencher.iter(&mut *job));
        };

        let describe = || Blocks::new(first.view(), second.view(), [0.5; 2], runtime).unwrap();
        let blocks = describe();
        let propose = || Proposals::new(&blocks, vectors.view(), &search, runtime).unwrap();
        let (proposals, edges) = (propose(), Edges::Caps(PerEdge { down: down.view(), right: right.view() }));
        let pairwise = &Pairwise::Linear { slope: 2.0, cap: Some(14.0) };
        let problem = Problem { costs: &proposals, labels: &proposals.labels(), pairwise, edges };
        bench("describe blocks", &mut || drop(describe()));
        bench("propose vectors", &mut || drop(propose()));
        bench("choose vectors", &mut || drop(bp::propagate(&problem, 1, runtime).unwrap()));
        bench("refine", &mut || {
            drop(flow::refine(first.view(), second.view(), start.view(), &refinement, runtime).unwrap())
        });
        bench("warp", &mut || {
            drop(flow::warp(colours.view(), start.view(), |value| (value + 0.5) as u8, runtime).unwrap())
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
