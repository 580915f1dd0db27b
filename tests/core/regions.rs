//! The kernels of segmentation against naive references.

use labelfield::image;
use labelfield::regions::{self, Linear, Linkage, Part, Regions};
use ndarray::{Array1, Array2, Array3, Array4, Axis, s};
use proptest::prelude::*;
use rand::RngExt;

use super::{Random, agreed, random, runtimes, seeded, side};

fn mirrored(mut place: isize, length: usize) -> usize {
    while length > 1 && !(0..length as isize).contains(&place) {
        place = if place < 0 { -place } else { 2 * (length as isize - 1) - place };
    }
    place.clamp(0, length as isize - 1) as usize
}

fn points(shape: (usize, usize), random: &mut Random) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || random.random_range(-3.0..3.0))
}

fn is_close(found: f32, expected: f32) -> bool {
    (found - expected).abs() <= 1e-3 * expected.abs().max(1.0)
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn filters_are_their_sums(
        planes in 1..4_usize, height in side(), width in side(), channels in 1..5_usize, spread in 1..5_isize,
        mut random in random()
    ) {
        let values = Array4::from_shape_simple_fn((planes, height, width, channels), || random.random_range(0.0..9.0));
        let (down, right) = ([0.1, 0.5, -0.3], [0.3, -0.2, 0.9, 0.4, 0.1]);
        let filtered = agreed(|runtime| image::convolve(values.view(), [&down, &right], spread as usize, runtime).unwrap().view().to_owned());
        for ((z, y, x, channel), &found) in filtered.indexed_iter() {
            let at = |i: isize, j: isize| values[[z, mirrored(y as isize + i * spread, height), mirrored(x as isize + j * spread, width), channel]];
            let expected = (-1..).zip(down).flat_map(|(i, a)| (-2..).zip(right).map(move |(j, b)| a * b * at(i, j))).sum();
            prop_assert!(is_close(found, expected));
        }

        let at = |z: usize, y: usize, x: usize, channel| values[[z.min(planes - 1), y.min(height - 1), x.min(width - 1), channel]];
        let side = spread as usize;
        let cells = agreed(|runtime| image::shrink(values.view(), [2, 3, side], runtime).unwrap().view().to_owned());
        for ((z, y, x, channel), &found) in cells.indexed_iter() {
            let sum: f32 = ndarray::indices((2, 3, side)).into_iter().map(|(a, b, c)| at(2 * z + a, 3 * y + b, side * x + c, channel)).sum();
            prop_assert!(is_close(found, sum / (6 * side) as f32));
        }

        let lengths = agreed(|runtime| image::gradient_length(values.view(), runtime).unwrap().view().to_owned());
        for ((z, y, x), &found) in lengths.indexed_iter() {
            let step = |(a, b, c): (usize, usize, usize), channel| {
                at(z + a, y + b, x + c, channel) - at(z.saturating_sub(a), y.saturating_sub(b), x.saturating_sub(c), channel)
            };
            let steps = (0..channels).flat_map(|channel| [(1, 0, 0), (0, 1, 0), (0, 0, 1)].map(|axis| step(axis, channel)));
            prop_assert!(is_close(found, steps.map(|step| step * step).sum::<f32>().sqrt() / 2.0));
        }
    }

    #[test]
    fn texture_is_the_mean_bend_of_each_level(height in side(), width in side(), mut random in random()) {
        let grey = points((height, width), &mut random);
        let found = agreed(|runtime| image::texture(grey.view().insert_axis(Axis(0)), 2, 4, runtime).unwrap().view().to_owned());
        let half = image::halve(grey.view(), &[0.125, 0.375, 0.375, 0.125], &runtimes().next().unwrap()).unwrap();
        for ((_, row, column, band), &found) in found.indexed_iter() {
            let (plane, cell) = if band < image::BENDS { (grey.view(), 4) } else { (half.view(), 2) };
            let bend = |(y, x): (usize, usize)| {
                let at = |i: isize, j: isize| plane[[mirrored((row * cell + y) as isize + i, plane.nrows()), mirrored((column * cell + x) as isize + j, plane.ncols())]];
                let [a, b, c, d] = [(0, 1), (1, 0), (1, 1), (1, -1)].map(|(i, j)| at(i, j) + at(-i, -j) - 2.0 * at(0, 0));
                [a, b, c, d, c - d, (a + b).abs().sqrt(), (a + b).powi(2)][band % image::BENDS].abs()
            };
            prop_assert!(is_close(found, ndarray::indices((cell, cell)).into_iter().map(bend).sum::<f32>() / (cell * cell) as f32));
        }
    }

    #[test]
    fn costs_and_statistics_are_matrix_products(
        pixels in 1..400_usize, channels in 1..20_usize, classes in 1..9_usize, mut random in random()
    ) {
        let (features, centres) = (points((pixels, channels), &mut random), points((classes, channels), &mut random));
        let linear = Linear::around(centres.view()).unwrap();
        let costs = agreed(|runtime| linear.costs(features.view(), runtime).unwrap().view().to_owned());
        let expected = (&centres * &centres).sum_axis(Axis(1)) / 2.0 - features.dot(&centres.t());
        prop_assert!(costs.iter().zip(&expected).all(|(&found, &expected)| is_close(found, expected)));

        let labels = agreed(|runtime| linear.cheapest(features.view(), runtime).unwrap().view().to_owned());
        let shares = agreed(|runtime| regions::posteriors(costs.view(), 20.0, runtime).unwrap().view().to_owned());
        for ((costs, shares), &label) in costs.outer_iter().zip(shares.outer_iter()).zip(&labels) {
            prop_assert!(costs.iter().all(|&cost| cost >= costs[label as usize - 1]));
            let odds = costs.mapv(|cost| (-cost / 20.0).exp());
            prop_assert!(shares.iter().zip(&odds).all(|(&share, odd)| is_close(share, odd / odds.sum())));
        }

        let (sizes, means) = agreed(|runtime| regions::means(features.view(), labels.view(), classes, runtime).unwrap());
        let members = Array2::from_shape_fn((classes, pixels), |(class, pixel)| f32::from(labels[pixel] == class as i32 + 1));
        let sums = means * sizes.insert_axis(Axis(1));
        prop_assert!(sums.iter().zip(&members.dot(&features)).all(|(&found, &expected)| is_close(found as f32, expected)));
        let scatter = agreed(|runtime| regions::scatter(features.view(), runtime).unwrap());
        prop_assert!(scatter.iter().zip(&features.t().dot(&features)).all(|(&found, &expected)| is_close(found as f32, expected)));

        let whitening = points((3 * channels, channels), &mut random);
        let (rows, gaussians) = (Linear::new(whitening.view(), Array1::zeros(3 * channels).view()).unwrap(), [(2, 0.5), (1, 0.0), (2, 1.0)]);
        let mixed = agreed(|runtime| rows.mixture_costs(features.view(), &gaussians, 2, runtime).unwrap().view().to_owned());
        for (found, whitened) in mixed.outer_iter().zip(features.dot(&whitening.t()).outer_iter()) {
            let cost = |index: usize| gaussians[index].1 + whitened.slice(s![index * channels..(index + 1) * channels]).mapv(|x| x * x / 2.0).sum();
            prop_assert!(is_close(found[0], cost(1)) && is_close(found[1], cost(0).min(cost(2))));
        }
    }

    #[test]
    fn argmin_is_the_first_of_the_cheapest(pixels in side(), classes in 1..9_usize, mut random in random()) {
        let costs = points((pixels, classes), &mut random).mapv(f32::round);
        let found = agreed(|runtime| regions::argmin(costs.view(), runtime).unwrap().view().to_owned());
        for (costs, found) in costs.outer_iter().zip(found) {
            let first = costs.iter().position(|&own| costs.iter().all(|&other| own <= other));
            prop_assert_eq!(Some(found as usize - 1), first);
        }
    }

    #[test]
    fn components_are_what_flooding_finds(depth in 1..4_usize, height in 1..20_usize, width in side(), mut random in random()) {
        let labels = Array3::from_shape_simple_fn((depth, height, width), || random.random_range(0..9).min(2));
        let (mut expected, mut owners) = (Array3::zeros(labels.dim()), Vec::new());
        for ((z, y, x), &label) in labels.indexed_iter().filter(|(_, label)| **label > 0) {
            let mut open = if expected[[z, y, x]] == 0 { vec![[z, y, x]] } else { continue };
            owners.push(regions::Component { label, size: 0 });
            while let Some(pixel) = open.pop() {
                if labels.get(pixel) == Some(&label) && expected[pixel] == 0 {
                    expected[pixel] = owners.len() as i32;
                    owners.last_mut().unwrap().size += 1;
                    open.extend((0..6).map(|side| std::array::from_fn(|axis| pixel[axis].wrapping_add_signed(isize::from(axis == side / 2) * [-1, 1][side % 2]))));
                }
            }
        }
        let found = regions::components(labels.view().into_dyn(), &runtimes().next().unwrap()).unwrap();
        prop_assert_eq!((found.0.view().to_owned(), found.1), (expected.into_dyn(), owners));
    }

    #[test]
    fn merging_takes_the_cheapest_pair_each_time(apart in prop_oneof![Just(0.0), Just(0.2_f32)], left in 1..12_usize, mut random in random()) {
        let mut labels = Array2::from_shape_fn((12, 15), |(y, x)| (1 + y / 3 * 5 + x / 3) as i32);
        let (values, edges) = (points((20, 1), &mut random), points((12, 15), &mut random).mapv(f32::abs));
        let linkage = Linkage { size: 0.8, edge: 1.5, contact: 0.5, apart };
        let sizes = Array1::from_elem(20, 9.0);
        let regions = Regions { labels: labels.view(), edges: Some(edges.view()), sizes: sizes.view(), descriptions: values.view(), parts: &[Part::Means(1)] };
        let found = regions::merge(regions, linkage, left, f32::INFINITY, &runtimes().next().unwrap()).unwrap();
        let (found, pixels) = (labels.mapv(|label| found[label as usize]), labels.mapv(|label| values[[label as usize - 1, 0]]));

        for _ in left..20 {
            let cost = |(a, b): (i32, i32)| {
                let of = |label| labels.iter().zip(&pixels).filter(|(own, _)| **own == label).map(|(_, &value)| value).collect::<Array1<f32>>();
                let ends = labels.indexed_iter().flat_map(|((y, x), _)| [([y, x], [y + 1, x]), ([y, x], [y, x + 1])]);
                let border = ends.filter(|&(near, far)| [(a, b), (b, a)].contains(&(labels[near], *labels.get(far).unwrap_or(&0))));
                let strengths: Array1<f32> = border.map(|(near, far)| (edges[near] + edges[far]) / 2.0).collect();
                let size = 1.0 / (1.0 / of(a).len() as f32 + 1.0 / of(b).len() as f32);
                let distance = (of(a).mean()? - of(b).mean()?).powi(2);
                Some(distance * size.powf(0.8) * strengths.mean().unwrap_or(1.0).powf(1.5) / (strengths.len() as f32 / size.sqrt() + apart).sqrt())
            };
            let pairs = (1..=20).flat_map(|a| (1..a).map(move |b| (a, b))).filter_map(|pair| Some((cost(pair)?, pair)));
            let (_, (a, b)) = pairs.min_by(|first, second| first.0.total_cmp(&second.0)).unwrap();
            labels.mapv_inplace(|label| if label == a { b } else { label });
        }
        prop_assert!(labels.iter().zip(&found).all(|(a, b)| labels.iter().zip(&found).all(|(c, d)| (a == c) == (b == d))));
    }

    #[test]
    fn enlarging_recovers_a_slanted_edge(depth in 1..6_usize, height in 8..40_usize, width in side(), mut random in random()) {
        let (slope, width) = (random.random_range(0.0..0.4), width.max(8));
        let truth = Array3::from_shape_fn((depth, height, width), |(z, y, x)| 1 + i32::from(y as f32 + slope * (x.min(9) + z) as f32 > height as f32 * 0.6 + 1.0));
        let fine = truth.mapv(|label| 100 * label as u8).insert_axis(Axis(3));
        let enlarged = agreed(|runtime| {
            let coarse = image::shrink(fine.view(), [2; 3], runtime).unwrap();
            let labels = coarse.view().index_axis(Axis(3), 0).mapv(|grey| 1 + i32::from(grey > 150));
            regions::enlarge_labels(labels.view(), coarse.view(), fine.view(), 0.2, runtime).unwrap().view().to_owned()
        });
        prop_assert_eq!(enlarged, truth);
    }
}
