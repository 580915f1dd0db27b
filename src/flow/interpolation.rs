//! Edge-aware affine interpolation of the matches that survive, after EpicFlow (Revaud et al. 2015).
//!
//! A block without a match takes the motion of the nearest seed, where paths across the image's edges are long. That
//! motion is the seed's vector, carried on along the slope of the matches around it.

use ndarray::Axis;

use super::rows_of_blocks;
use super::tuning::INTERPOLATION;
use crate::Result;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// Lengths are counted in these parts of a block.
const UNIT: f32 = 4.0;
/// The length of the way to a block that no seed has reached, above the 32 bits of the seed's index.
const UNREACHED: u64 = 1 << 62;

/// What the matches around a block say, as far as they move with it.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Neighbourhood {
    /// The sum of their evidence.
    pub support: f32,
    padding: f32,
    /// Rightwards and downwards, a weight and the weighted sums of the steps in u and v.
    steps: [[f32; 3]; 2],
}

impl Neighbourhood {
    /// Those of all blocks, in rows of this `width`. Blocks without a match have a negative `evidence`.
    pub fn of_all(
        vectors: &[[f32; 2]],
        evidence: &[f32],
        width: usize,
        runtime: &Runtime,
    ) -> Result<Buffer2<Self>> {
        let (reach, edge) = (INTERPOLATION.passed_on, INTERPOLATION.motion_edge);
        let (shape, step) = ((vectors.len() / width, width), rows_of_blocks(width) * width);
        let (mut all, mut down) = (Buffer2::<Self>::new(shape)?, Buffer2::<f32>::new(shape)?);
        let bands = all.as_mut_slice().chunks_mut(step).zip(down.as_mut_slice().chunks_mut(step));
        runtime.for_each(bands.enumerate(), |(task, (band, down))| {
            let (vectors, evidence, right) = (&vectors[task * step..], &evidence[task * step..], &mut vec![0.0; band.len()][..]);
            dispatch!(runtime.simd(), _ => {
                for (own, evidence) in band.iter_mut().zip(evidence) {
                    // The start above 0 keeps the sums clear of subnormal numbers, which are slow.
                    *own = Self { support: 1e-9 + evidence.max(0.0), padding: 1e-9, steps: [[1e-9; 3]; 2] };
                }
                for (axis, (offset, links)) in [(1, &mut *right), (width, down)].into_iter().enumerate() {
                    let pairs = vectors.iter().zip(&vectors[offset..]);
                    for (link, (own, next)) in links.iter_mut().zip(pairs.clone()) {
                        let apart = ((next[0] - own[0]).powi(2) + (next[1] - own[1]).powi(2)) / (edge * edge);
                        *link = reach / (1.0 + apart * apart);
                    }
                    if axis == 0 {
                        links.iter_mut().skip(width - 1).step_by(width).for_each(|link| *link = 0.0);
                    }
                    let weights = evidence.iter().zip(&evidence[offset..]).zip(&*links);
                    for ((sums, (own, next)), ((here, there), link)) in band.iter_mut().zip(pairs).zip(weights) {
                        let weight = (here + INTERPOLATION.least_evidence) * link * f32::from(here.min(*there) >= 0.0);
                        sums.steps[axis] = [weight, weight * (next[0] - own[0]), weight * (next[1] - own[1])].map(|sum| sum + 1e-9);
                    }
                }
                for (row, links) in band.chunks_exact_mut(width).zip(right.chunks_exact(width)) {
                    let mut last = row[0];
                    row[1..].iter_mut().zip(links).for_each(|(own, &link)| last = own.receive(last, link));
                    row[..width - 1].iter_mut().zip(links).rev().for_each(|(own, &link)| last = own.receive(last, link));
                }
            });
            Ok(())
        })?;

        let (mut whole, columns) = (all.view_mut(), rows_of_blocks(shape.0 / 2 + 1));
        runtime.for_each(whole.axis_chunks_iter_mut(Axis(1), columns).enumerate(), |(task, strip)| {
            let mut rows: Vec<_> = strip.into_outer_iter_mut().map(|row| row.into_slice().expect("rows are contiguous")).collect();
            let steps = (1..shape.0).map(|y| [y - 1, y]).chain((1..shape.0).rev().map(|y| [y, y - 1]));
            dispatch!(runtime.simd(), _ => for ends @ [a, b] in steps {
                let [from, to] = rows.get_disjoint_mut(ends).expect("they differ");
                for ((to, from), &link) in to.iter_mut().zip(&**from).zip(&down.as_slice()[a.min(b) * width + task * columns..]) {
                    to.receive(*from, link);
                }
            });
            Ok(())
        })?;
        Ok(all)
    }

    /// A step of a recursive filter (Gastal and Oliveira 2011): each block passes a share of its sums on along each link.
    #[inline(always)]
    fn receive(&mut self, from: Self, link: f32) -> Self {
        let [own, from]: [[f32; 8]; 2] = bytemuck::cast([*self, from]);
        *self = bytemuck::cast::<[f32; 8], _>(std::array::from_fn(|index| own[index] + from[index] * link));
        *self
    }

    /// How the vector changes on the way to a block that is `(right, down)` from this one.
    pub fn change(&self, way: [f32; 2]) -> [f32; 2] {
        let damping = 1.0 + (way[0].abs() + way[1].abs()) / INTERPOLATION.furthest;
        let [across, down] =
            [0, 1].map(|axis| way[axis] / (damping * (self.steps[axis][0] + INTERPOLATION.flatness)));
        [1, 2].map(|part| across * self.steps[0][part] + down * self.steps[1][part])
    }
}

pub(super) fn speed([u, v]: [i16; 2]) -> f32 {
    let [u, v] = [u, v].map(f32::from);
    (u * u + v * v).sqrt()
}

/// Gives each block that is not good the vector of the nearest seed, and returns each block's seed.
///
/// A block on the border of the good ones may lie mostly beyond a motion edge, so it is no seed. What is hidden is
/// usually further away, and so slower, which is why fast seeds get a handicap. The `guide` is the blocks' grey
/// levels, once multiplied by its gain.
pub(super) fn fill_gaps(
    vectors: &mut [[i16; 2]],
    is_good: &[bool],
    (guide, gain): (&[f32], f32),
    width: usize,
    runtime: &Runtime,
) -> Vec<u32> {
    let mut is_seed = is_good.to_vec();
    let erode = |seeds: &mut [bool], others: &[bool]| {
        seeds.iter_mut().zip(others).for_each(|(seed, other)| *seed &= other)
    };
    erode(&mut is_seed[width..], is_good);
    erode(&mut is_seed, &is_good[width..]);
    for (seeds, is_good) in is_seed.chunks_exact_mut(width).zip(is_good.chunks_exact(width)) {
        erode(&mut seeds[1..], is_good);
        erode(seeds, &is_good[1..]);
    }
    let (for_speed, most) = INTERPOLATION.handicap;
    let handicap =
        |(&is_seed, &vector)| if is_seed { (for_speed * speed(vector)).min(most) } else { f32::INFINITY };
    let handicaps: Vec<_> = is_seed.iter().zip(&*vectors).map(handicap).collect();
    let seeds = nearest_seeds(&handicaps, (guide, gain * INTERPOLATION.grey_level_length), width, runtime);
    for (block, &seed) in seeds.iter().enumerate() {
        vectors[block] = vectors[if is_good[block] { block } else { seed as usize }];
    }
    seeds
}

/// For each block, the index of the nearest seed, or its own if there is none.
///
/// Seeds are the blocks with a finite `handicap`, which adds to the distances from them. Distance is geodesic: a step
/// is 1 long, plus `edge` times the difference in `guide`. Paths are those that two scans down and up can follow.
fn nearest_seeds(
    handicaps: &[f32],
    (guide, edge): (&[f32], f32),
    width: usize,
    runtime: &Runtime,
) -> Vec<u32> {
    let count = handicaps.len();
    let (mut ways, mut walls) = (vec![0; count], vec![0; count]);
    let mut lengths = [(); 2].map(|()| vec![0_u16; count]);
    dispatch!(runtime.simd(), _ => {
        for (((way, wall), &handicap), index) in ways.iter_mut().zip(&mut walls).zip(handicaps).zip(0..) {
            // No path leads through a seed.
            (*way, *wall) = if handicap.is_finite() { (u64::from((UNIT * handicap) as u16) << 32 | index, UNREACHED) } else { (UNREACHED | index, 0) };
        }
        for (lengths, offset) in lengths.iter_mut().zip([1, width]) {
            for ((length, own), next) in lengths.iter_mut().zip(guide).zip(&guide[offset..]) {
                // `max` takes a masked block's NaN for no difference, and adding 2²³ rounds into the low bits.
                let across = (edge * (own - next).abs()).max(0.0);
                *length = (UNIT * (1.0 + across.min(1e3)) + 8_388_608.0).to_bits() as u16;
            }
        }
        let relax = |way: &mut u64, from: u64, length: u16, wall: u64| {
            *way = (*way).min((from + (u64::from(length) << 32)) | wall);
            *way
        };
        for is_down in [true, false, true, false] {
            for row in 0..count / width {
                let start = if is_down { row * width } else { count - (row + 1) * width };
                let walls = &walls[start..start + width];
                if row > 0 {
                    let upper = if is_down { start - width } else { start };
                    let (above, below) = ways[upper..upper + 2 * width].split_at_mut(width);
                    let (from, to) = if is_down { (above, below) } else { (below, above) };
                    for (((way, from), &length), &wall) in to.iter_mut().zip(from).zip(&lengths[1][upper..]).zip(walls) {
                        relax(way, *from, length, wall);
                    }
                }
                let (ways, lengths) = (&mut ways[start..start + width], &lengths[0][start..start + width]);
                let mut last = ways[if is_down { 0 } else { width - 1 }];
                let step = |((way, &length), &wall)| last = relax(way, last, length, wall);
                if is_down {
                    ways[1..].iter_mut().zip(lengths).zip(&walls[1..]).for_each(step);
                } else {
                    ways[..width - 1].iter_mut().zip(lengths).zip(walls).rev().for_each(step);
                }
            }
        }
    });
    ways.into_iter().map(|way| way as u32).collect()
}
