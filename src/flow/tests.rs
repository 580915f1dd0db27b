//! The private kernels against naive references, at every instruction set that the machine has.

use ndarray::{Array2, Array3, array, s};
use proptest::prelude::*;
use rand::RngExt;

use super::blocks::{BLOCK, Blocks};
use super::consistency::{fill_occlusions, forward_backward_check};
use super::resample::upsample;
use super::search::{Proposals, Search};
use super::variational::{Refinement, refine};
use crate::Pairwise;
use crate::model::PerEdge;
use crate::solve::bp::{self, Edges, Problem};
use crate::support::{naive, near, noise, random, runtimes, seeded, side, volume};

const REFINEMENT: Refinement = Refinement {
    gain: 1.0,
    smoothness: 1.0,
    edges: 0.02,
    noise: 4.0,
    epsilons: [0.03, 1e-4],
    fixed_point_iterations: 4,
    sor_sweeps: 5,
    omega: 1.9,
    blur: 0.3,
};

/// The census of the pixel `(y, x)` from a block's corner.
fn census(image: &Array2<f32>, corner: (usize, usize), (y, x): (isize, isize)) -> u16 {
    let is_darker = |i: isize| {
        near(image, corner, y, x) - 1.5 > near(image, corner, y + i / 3 * 2 - 2, x + i % 3 * 2 - 2)
    };
    (0..9).map(|i| u16::from(is_darker(i)) << i).sum()
}

/// The differing bits of two blocks if the second starts inside, and else half the first's detail, up to 50.
fn distance([own, other]: [&Array2<f32>; 2], corner: (usize, usize), [u, v]: [i16; 2]) -> u8 {
    let ((height, width), pixels) = (own.dim(), (0..16).map(|at| (at / 4, at % 4)));
    let top = corner.0.checked_add_signed(v.into()).filter(|&y| y < height);
    let left = corner.1.checked_add_signed(u.into()).filter(|&x| x + BLOCK <= width.next_multiple_of(BLOCK));
    let differing = |a, b: u16| (census(own, corner, a) ^ b).count_ones() as u8;
    match top.zip(left) {
        Some(target) => pixels.map(|pixel| differing(pixel, census(other, target, pixel))).sum(),
        None => {
            let pairs =
                pixels.flat_map(|(y, x)| [((y, x), ((y + 1).min(3), x)), ((y, x), (y, (x + 1).min(3)))]);
            (pairs.map(|(a, b)| differing(a, census(own, corner, b))).sum::<u8>() / 2).min(50)
        }
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn candidate_vectors_are_costed_and_chosen_naively(h in side(), w in side(), wide: bool, mut random in random()) {
        let (h, w) = if wide { (h, 2 * w) } else { (h, w) };
        let images = [(); 2].map(|()| noise((h, w), &mut random).mapv(f32::from));
        let (half, columns) = (h.div_ceil(BLOCK), w.div_ceil(BLOCK));
        let current = Array3::from_shape_simple_fn((2 * half, columns, 2), || random.random_range(-5..=5));
        let search = Search { moves: vec![[0; 4], [0, 0, 1, -1], [1, -2, 0, 0]], radius: 0, stride: 1, worst: 70, unseen: 50 };
        let vector = |(y, x): (usize, usize), index: usize| {
            let ([down, right, u, v], first) = (search.moves[index], y / half * half);
            let (y, x) = ((y + down as usize).min(first + half - 1), x.saturating_add_signed(right.into()));
            [current[[y, x, 0]] + u, current[[y, x, 1]] + v]
        };
        let costs = Array3::from_shape_fn((2 * half, columns, 3), |(y, x, index)| {
            let pair = [&images[y / half], &images[1 - y / half]];
            distance(pair, (y % half * BLOCK, x * BLOCK), vector((y, x), index)).min(70)
        });
        let pair = |from, a, to, b| {
            let (a, b) = (vector(from, a), vector(to, b));
            f64::from((3 * (a[0].abs_diff(b[0]) + a[1].abs_diff(b[1]))).min(20))
        };
        let best = naive::propagate(&costs.mapv(f64::from), &pair, 1, 255.0);
        let expected = Array3::from_shape_fn(current.dim(), |(y, x, axis)| vector((y, x), best[[y, x]])[axis]);

        let (down, right) = (Array2::from_elem((2 * half - 1, columns), 255), Array2::from_elem((2 * half, columns - 1), 255));
        for runtime in runtimes() {
            let blocks = Blocks::new(images[0].view(), images[1].view(), [1.5; 2], &runtime).unwrap();
            let proposals = Proposals::new(&blocks, current.view(), &search, &runtime).unwrap();
            prop_assert_eq!(&volume(&proposals, &runtime), &costs);
            let (pairwise, edges) = (&Pairwise::Linear { slope: 3.0, cap: Some(20.0) }, Edges::Caps(PerEdge { down: down.view(), right: right.view() }));
            let beliefs = bp::propagate(&Problem { costs: &proposals, labels: &proposals.labels(), pairwise, edges }, 1, &runtime).unwrap();
            prop_assert_eq!(proposals.chosen(beliefs.labels.view()).unwrap().view().to_owned(), &expected);
        }
    }

    #[test]
    fn refinement_has_the_same_bits_everywhere(h in side(), w in side(), wildness in 0..3, mut random in random()) {
        let [mut first, second] = [(); 2].map(|()| noise((h, w), &mut random).mapv(f32::from));
        first[[h / 2, w / 2]] = f32::NAN;
        let start = Array3::from_shape_simple_fn((h, w, 2), || 0.3 + random.random::<f32>() * [0.1, 0.75, 300.0][wildness as usize]);
        let flows: Vec<_> = runtimes().map(|runtime| refine(first.view(), second.view(), start.view(), &REFINEMENT, &runtime).unwrap()).collect();
        prop_assert!(flows.iter().all(|flow| flow.as_slice() == flows[0].as_slice()));
    }

    #[test]
    fn upsampling_keeps_a_linear_flow(h in side(), w in side()) {
        let (rows, columns) = (h.div_ceil(2), w.div_ceil(2));
        let coarse = Array3::from_shape_fn((rows, columns, 2), |(y, x, axis)| [x, y][axis] as f32);
        for runtime in runtimes() {
            for ((y, x, axis), &found) in upsample(coarse.view(), (h, w), &runtime).unwrap().view().indexed_iter() {
                let (place, length) = [(x, columns), (y, rows)][axis];
                prop_assert_eq!(found, (place as f32 - 0.5).clamp(0.0, 2.0 * (length - 1) as f32));
            }
        }
    }
}

#[test]
fn refinement_finds_a_fraction_of_a_pixel_across_tiles() {
    let waves = |u: f32, v: f32| {
        Array2::from_shape_fn((160, 250), |(y, x)| {
            let (y, x) = (y as f32 + v, x as f32 + u);
            60.0 * ((0.5 * x + 0.2 * y).sin() + (0.45 * y - 0.1 * x).sin())
        })
    };
    let (first, second, mut flow) = (waves(0.4, -0.3), waves(0.0, 0.0), Array3::zeros((160, 250, 2)));
    for _ in 0..3 {
        let runtime = runtimes().last().unwrap();
        flow = refine(first.view(), second.view(), flow.view(), &REFINEMENT, &runtime)
            .unwrap()
            .view()
            .to_owned();
    }
    assert!(
        flow.slice(s![8..152, 8..242, ..])
            .indexed_iter()
            .all(|((_, _, axis), found)| (found - [0.4, -0.3][axis]).abs() < 0.03)
    );
}

#[test]
fn a_wide_search_finds_a_shift() {
    let scene = Array2::from_shape_fn((60, 70), |(y, x)| ((y * y * 31 + x * x * 17 + x * y) % 101) as f32);
    let (runtime, search) = (
        runtimes().last().unwrap(),
        Search { moves: vec![[0; 4]], radius: 9, stride: 1, worst: 128, unseen: 0 },
    );
    let blocks =
        Blocks::new(scene.slice(s![..55, 9..]), scene.slice(s![5.., ..61]), [0.0; 2], &runtime).unwrap();
    let proposals = Proposals::new(&blocks, Array3::zeros(blocks.shape()).view(), &search, &runtime).unwrap();
    let found = proposals.chosen(Array2::ones((28, 16)).view()).unwrap();
    assert_eq!(
        [[7, 7], [21, 7]].map(|[y, x]| [0, 1].map(|axis| found.view()[[y, x, axis]])),
        [[9, -5], [-9, 5]]
    );
}

#[test]
fn inconsistent_blocks_take_the_vector_on_their_side_of_an_edge() {
    let across = array![[4, 4, 4, 4, 0, 0], [-4, -4, -4, 9, 0, 1]];
    let vectors = Array3::from_shape_fn((2, 6, 2), |(y, x, axis)| if axis == 0 { across[[y, x]] } else { 0 });
    let good = forward_backward_check(vectors.view(), 1).unwrap();
    assert_eq!(good.view(), array![[1, 1, 0, 0, 1, 1], [0, 1, 1, 0, 1, 1]]);
    let guide = array![[0.0, 0.0, 9.0, 9.0, 9.0, 9.0], [0.0, 0.0, 0.0, 0.0, 9.0, 9.0]];
    let filled = fill_occlusions(vectors.view(), good.view(), guide.view()).unwrap();
    assert_eq!(filled.view().slice(s![.., .., 0]), array![[4, 4, 0, 0, 0, 0], [-4, -4, -4, -4, 0, 1]]);
}
