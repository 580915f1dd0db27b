//! The private kernels against naive references, at every instruction set that the machine has.

use ndarray::{Array2, Array3, Array4, Axis, s};
use proptest::prelude::*;
use rand::RngExt;

use super::blocks::{BLOCK, Blocks};
use super::borders::sharpen;
use super::consistency::forward_backward_check;
use super::cubic::{Cubic, Kernel};
use super::interpolation::{Neighbourhood, fill_gaps};
use super::pyramid::halve;
use super::resample::double;
use super::search::{Proposals, Search};
use super::translation::best_translation;
use super::variational::{Refinement, refine};
use super::{Interpolation, warp};
use crate::Pairwise;
use crate::image::GAUSSIAN;
use crate::model::PerEdge;
use crate::runtime::Runtime;
use crate::solve::bp::{self, Edges, Problem};
use crate::support::{naive, near, noise, random, runtimes, seeded, side, volume};

const REFINEMENT: Refinement = Refinement {
    smoothness: 1.0,
    edge: 35.0,
    noise: 4.0,
    epsilons: [0.03, 1e-4],
    fixed_point_iterations: 4,
    sor_sweeps: 5,
    omega: 1.9,
    blur: 0.3,
    halo: 6,
};

fn cubic(image: &Array2<f32>, runtime: &Runtime) -> Cubic<2> {
    Cubic::new(image.as_slice().unwrap(), image.dim().into(), Kernel::CATMULL_ROM, runtime).unwrap()
}

fn refined([first, second]: [&Array2<f32>; 2], flow: &Array3<f32>, runtime: &Runtime) -> Array3<f32> {
    let found = refine(first.view(), (&cubic(second, runtime), 1.0), flow.view(), &REFINEMENT, true, runtime);
    found.unwrap().0.view().to_owned()
}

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
        let search = Search { moves: vec![[0; 4], [0, 0, 1, -1], [1, -2, 0, 0]], radius: 0, stride: 1, slowest: None, worst: 70, unseen: 50 };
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
            prop_assert_eq!(proposals.chosen(beliefs.labels.view(), &runtime).unwrap().view().to_owned(), &expected);
        }
    }

    #[test]
    fn the_wide_search_finds_the_cheapest_match(h in side(), w in side(), radius in 1..12_i16, mut random in random()) {
        let images = [(); 2].map(|()| noise((h, w), &mut random).mapv(f32::from));
        let search = Search { moves: vec![[0; 4]], radius: radius as u8, stride: 1, slowest: None, worst: 128, unseen: 0 };
        let inside = |place: usize, last: usize| (-radius).max(-(place as i16))..=radius.min((last - place) as i16);
        let expected = Array2::from_shape_fn((h.div_ceil(BLOCK), w.div_ceil(BLOCK)), |(y, x)| {
            let (corner, last) = ((y * BLOCK, x * BLOCK), w.next_multiple_of(BLOCK) - BLOCK);
            let vectors = inside(corner.0, h - 1).flat_map(|v| inside(corner.1, last).map(move |u| [u, v]));
            vectors.map(|vector| distance([&images[0], &images[1]], corner, vector)).min().unwrap()
        });
        for runtime in runtimes() {
            let blocks = Blocks::new(images[0].view(), images[1].view(), [1.5; 2], &runtime).unwrap();
            let proposals = Proposals::new(&blocks, Array3::zeros(blocks.shape()).view(), &search, &runtime).unwrap();
            prop_assert_eq!(volume(&proposals, &runtime).slice(s![..expected.nrows(), .., 1]).to_owned(), &expected);
        }
    }

    #[test]
    fn cubic_sampling_equals_warping(d in 1..6_usize, h in 1..12_usize, w in side(), is_smooth: bool, mut random in random()) {
        let voxels = Array4::from_shape_simple_fn((d, h, w, 1), || random.random::<f32>());
        let flow = Array4::from_shape_simple_fn((d, h, w, 3), || random.random::<f32>() * if is_smooth { 0.5 } else { 4.0 } - 1.8);
        let expected = warp(voxels.view(), flow.view(), Interpolation::Cubic, |value| value as f32, &Runtime::new().unwrap()).unwrap();
        let sampled = |runtime: Runtime| {
            let cubic = Cubic::new(voxels.as_slice().unwrap(), [d, h, w], Kernel::CATMULL_ROM, &runtime).unwrap();
            cubic.warp(flow.view(), [1; 3], &runtime).unwrap().view().mapv(f32::to_bits)
        };
        let all: Vec<_> = runtimes().map(sampled).collect();
        prop_assert!(all.iter().all(|bits| bits == all[0]));
        for (((z, y, x, _), expected), &bits) in expected.view().indexed_iter().zip(&all[0]) {
            let is_inside = |axis: usize| (0.0..=([w, h, d][axis] - 1) as f32).contains(&([x, y, z][axis] as f32 + flow[[z, y, x, axis]]));
            let found = f32::from_bits(bits);
            prop_assert!(if (0..3).all(is_inside) { (found - expected).abs() < 1e-4 } else { found.is_nan() }, "{found}");
        }
    }

    #[test]
    fn refinement_has_the_same_bits_everywhere(h in side(), w in side(), wildness in 0..3, mut random in random()) {
        let [mut first, second] = [(); 2].map(|()| noise((h, w), &mut random).mapv(f32::from));
        first[[h / 2, w / 2]] = f32::NAN;
        let start = Array3::from_shape_simple_fn((h, w, 2), || 0.3 + random.random::<f32>() * [0.1, 0.75, 300.0][wildness as usize]);
        let flows: Vec<_> = runtimes().map(|runtime| refined([&first, &second], &start, &runtime)).collect();
        prop_assert!(flows.iter().all(|flow| flow == flows[0]));
    }

    #[test]
    fn upsampling_keeps_a_linear_flow(h in side(), w in side()) {
        let (rows, columns) = (h.div_ceil(2), w.div_ceil(2));
        let coarse = Array3::from_shape_fn((rows, columns, 2), |(y, x, axis)| [x, y][axis] as f32);
        for runtime in runtimes() {
            for ((y, x, axis), &found) in double(coarse.view(), [h, w], &runtime).unwrap().view().indexed_iter() {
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
        flow = refined([&first, &second], &flow, &runtimes().last().unwrap());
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
        Search { moves: vec![[0; 4]], radius: 9, stride: 1, slowest: None, worst: 128, unseen: 0 },
    );
    let blocks =
        Blocks::new(scene.slice(s![..55, 9..]), scene.slice(s![5.., ..61]), [0.0; 2], &runtime).unwrap();
    let proposals = Proposals::new(&blocks, Array3::zeros(blocks.shape()).view(), &search, &runtime).unwrap();
    let found = proposals.chosen(Array2::ones((28, 16)).view(), &runtime).unwrap();
    assert_eq!(
        [[7, 7], [21, 7]].map(|[y, x]| [0, 1].map(|axis| found.view()[[y, x, axis]])),
        [[9, -5], [-9, 5]]
    );
}

#[test]
fn inconsistent_blocks_take_the_vector_on_their_side_of_an_edge() {
    let [mut there, back] =
        [[4, 4, 4, 9, 9, 9, 0, 0], [0, -4, -4, -4, 0, 0, 0, 1]].map(|row| row.map(|u| [u, 0]));
    let mut is_good = [false; 8];
    forward_backward_check(0, &there, &back, &mut is_good);
    assert_eq!(is_good, [true, true, true, false, false, false, true, true]);
    let guide = [0.0, 0.0, 0.0, 0.0, 0.0, 50.0, 50.0, 50.0];
    fill_gaps(&mut there, &is_good, (&guide, 1.0), 8, &Runtime::new().unwrap());
    assert_eq!(there.map(|[u, _]| u), [4, 4, 4, 4, 4, 0, 0, 0]);
}

#[test]
fn the_motion_is_carried_on_along_its_slope() {
    let vectors: Vec<_> = (0..900).map(|at| [0.2 * (at % 30) as f32, -0.1 * (at / 30) as f32]).collect();
    let around = Neighbourhood::of_all(&vectors, &[30.0; 900], 30, &Runtime::new().unwrap()).unwrap();
    let [u, v] = around.as_slice()[465].change([2.0, 1.0]);
    assert!((u - 0.4).abs() < 0.03 && (v + 0.1).abs() < 0.01, "{u} {v}");
}

#[test]
fn a_motion_border_moves_to_the_edge_in_the_image() {
    let image = Array2::from_shape_fn((20, 50), |(_, x)| if x < 25 { 40.0 } else { 200.0 });
    let step_at =
        |border| Array3::from_shape_fn((20, 50, 2), |(_, x, axis)| f32::from(axis == 1 && x < border) * 4.0);
    for runtime in runtimes() {
        let found =
            sharpen(image.view(), (&cubic(&image, &runtime), 1.0), step_at(27).view(), &runtime).unwrap();
        assert!((&found.view() - step_at(25)).iter().all(|miss| miss.abs() < 1e-3));
    }
}

#[test]
fn gaps_neither_spread_nor_shrink_when_halved() {
    let volume = Array3::from_shape_fn((6, 8, 9), |(z, _, x)| if z < 3 && x >= 4 { f32::NAN } else { 7.0 });
    let half =
        halve(volume.view(), (&GAUSSIAN, [true, false, true]), true, &Runtime::new().unwrap()).unwrap();
    assert_eq!(half.view().dim(), (3, 8, 5));
    let is_right = |((z, _, x), &value): (_, &f32)| {
        if z < 1_usize && x >= 2_usize { value.is_nan() } else { value == 7.0 }
    };
    assert!(half.view().indexed_iter().all(is_right));
}

#[test]
fn the_best_translation_is_the_shortest_of_equal_ones() {
    let plane = Array2::from_shape_fn((16, 18), |(y, x)| ((y * y * 31 + x * x * 17 + x * y) % 101) as f32)
        .insert_axis(Axis(0));
    let tube = plane.broadcast((12, 16, 18)).unwrap();
    let frames = [tube.slice(s![.., ..14, 3..]), tube.slice(s![.., 2.., ..15])];
    assert_eq!(best_translation(frames, &Runtime::new().unwrap()).unwrap(), [0, -2, 3]);
}
