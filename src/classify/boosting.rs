//! Fitting ferns by gradient boosting (Friedman 2001, doi:10.1214/aos/1013203451), with random questions.
//!
//! No split is searched for. As in extremely randomised trees (Geurts et al. 2006, doi:10.1007/s10994-006-6226-1),
//! a threshold falls anywhere between two samples, so borders between classes come to lie midway.

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::ferns::{DEPTH, Ferns, LEAVES, MAX_FERNS, UNIT, ZERO, ask};
use super::multiscale::GROUP;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{load, store};
use crate::runtime::{Runtime, dispatch, require_memory};

/// The share of Newton's step that a fern takes.
const LEARNING_RATE: f32 = 0.3;
/// Added to each leaf's curvature, as a share of all the samples, so that a few cannot make it sure.
const RIDGE: f32 = 1.5e-3;
/// A feature that does not separate two classes on its own keeps this much of the odds of one that does.
const LEAST_SEPARATION: f32 = 0.02;

impl Ferns {
    /// `count` ferns that tell the classes of `(samples, features)` apart. Classes count from 1, and weigh the same
    /// however many samples each has.
    ///
    /// A feature is asked about in proportion to its `odds`, and to how well it separates the classes.
    pub fn fit(
        samples: ArrayView2<u8>,
        classes: &[i32],
        odds: &[f32],
        count: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        ensure_not_empty("samples", samples.shape())?;
        ensure_shape("samples", samples.shape(), &[classes.len(), odds.len()])?;
        ensure!(count <= MAX_FERNS, "count", "is {count}; the limit is {MAX_FERNS}");
        ensure!(
            odds.iter().all(|odds| (0.0..f32::INFINITY).contains(odds)),
            "odds",
            "has a negative or infinite one"
        );
        let mut groups = Group::all(samples, classes)?;
        let mut ferns = Self {
            questions: Vec::new(),
            leaves: vec![Vec::new(); groups.len() - 1],
            base: Array2::zeros((256, groups.len())),
        };
        let mut random = SplitMix(0);
        for _ in 0..count * usize::from(groups.len() > 1) {
            let questions = std::array::from_fn(|_| draw_question(&groups, odds, &mut random));
            runtime.checkpoint()?;
            let mut sums = vec![[[0.0; 2]; LEAVES]; groups.len()];
            dispatch!(runtime.simd(), simd => for group in &mut groups {
                group.add_derivatives(simd, &questions, &mut sums);
            });
            let leaves = newton_step(&sums);
            dispatch!(runtime.simd(), simd => for group in &mut groups {
                group.learn(simd, &leaves);
            });
            ferns.questions.push(questions);
            ferns.leaves.iter_mut().zip(leaves).for_each(|(all, own)| all.push(own));
        }
        Ok(ferns)
    }
}

/// The samples of one class. Every array has lines of `pitch`, of which the first `size` count.
struct Group {
    class: usize,
    size: usize,
    pitch: usize,
    features: Vec<u8>,
    /// Each feature's mean and variance.
    moments: Vec<(f32, f32)>,
    /// For each class.
    costs: Vec<f32>,
    probabilities: Vec<f32>,
    /// The leaves in the newest fern.
    picks: Vec<u8>,
    /// How much probability each sample's own class lacks, in whole numbers so that sums are exact.
    residuals: Vec<u32>,
    /// Their sum in each [`GROUP`].
    totals: Vec<u32>,
}

impl Group {
    fn all(samples: ArrayView2<u8>, classes: &[i32]) -> Result<Vec<Self>> {
        let count = classes.iter().map(|&class| class as usize).max().unwrap_or(0);
        let mut members = vec![Vec::new(); count.min(classes.len())];
        for (sample, &class) in classes.iter().enumerate() {
            let own = members.get_mut((class as usize).wrapping_sub(1));
            ensure!(own.is_some(), "classes", "has {class}; expected numbers from 1, without gaps");
            own.into_iter().for_each(|own| own.push(sample));
        }
        ensure!(members.iter().all(|own| !own.is_empty()), "classes", "has a gap; expected samples of each");
        require_memory((classes.len() + count * GROUP) * (8 * count + samples.ncols()))?;
        let group = |(class, members): (usize, &Vec<usize>)| {
            let (size, pitch) = (members.len(), members.len().next_multiple_of(GROUP));
            let (mut features, mut moments) = (vec![0; samples.ncols() * pitch], Vec::new());
            for (given, line) in samples.columns().into_iter().zip(features.chunks_exact_mut(pitch)) {
                line.iter_mut().zip(members).for_each(|(value, &sample)| *value = given[sample]);
                let mean_power = |power| {
                    line.iter().map(|&value| u64::from(value).pow(power)).sum::<u64>() as f64 / size as f64
                };
                // Rounding to bytes leaves some variance.
                moments.push((mean_power(1) as f32, (mean_power(2) - mean_power(1).powi(2)) as f32 + 1.0));
            }
            let mut group = Self {
                class,
                size,
                pitch,
                features,
                moments,
                costs: vec![0.0; count * pitch],
                probabilities: vec![1.0 / count as f32; count * pitch],
                picks: vec![0; pitch],
                residuals: vec![0; pitch],
                totals: vec![0; pitch / GROUP],
            };
            group.update_residuals();
            group
        };
        Ok(members.iter().enumerate().map(group).collect())
    }

    /// Sorts the samples into a new fern's leaves, and adds the log loss's slope and curvature to each class's.
    #[inline(always)]
    fn add_derivatives<S: Simd>(
        &mut self,
        simd: S,
        questions: &[(usize, u8); DEPTH],
        sums: &mut [[[f32; 2]; LEAVES]],
    ) {
        for (first, picks) in (0..).step_by(GROUP).zip(self.picks.as_chunks_mut::<GROUP>().0) {
            ask(simd, questions, &self.features[first..], self.pitch, picks);
        }
        let (weight, is_pair) = (1.0 / (self.size * sums.len()) as f32, sums.len() == 2);
        // With two classes, the second's are the first's but for a sign.
        for (class, probabilities) in
            self.probabilities.chunks_exact(self.pitch).enumerate().skip(usize::from(is_pair))
        {
            // Neighbours add to different copies, so that those in one leaf need not wait for each other.
            let (mut copies, target) =
                ([[[0.0_f32; 2]; LEAVES]; 4], f32::from(u8::from(class == self.class)));
            for (sample, (&p, &pick)) in probabilities.iter().zip(&self.picks[..self.size]).enumerate() {
                let sum = &mut copies[sample % 4][usize::from(pick) % LEAVES];
                *sum = [sum[0] + (p - target), sum[1] + p * (1.0 - p)];
            }
            for copy in &copies {
                sums[class]
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(copy.as_flattened())
                    .for_each(|(sum, own)| *sum += weight * own);
            }
        }
        if is_pair {
            sums[0] = sums[1].map(|[slope, curvature]| [-slope, curvature]);
        }
    }

    /// Adds the newest fern.
    #[inline(always)]
    fn learn<S: Simd>(&mut self, simd: S, leaves: &[[u8; LEAVES]]) {
        for (leaves, costs) in leaves.iter().zip(self.costs.chunks_exact_mut(self.pitch).skip(1)) {
            let (table, mut steps) =
                (S::u8s::block_splat(fearless_simd::u8x16::from_slice(simd, leaves)), [0; GROUP]);
            for (picks, costs) in self.picks.chunks_exact(GROUP).zip(costs.chunks_exact_mut(GROUP)) {
                for at in (0..GROUP).step_by(S::u8s::LEN) {
                    store(
                        table.swizzle_dyn_within_blocks(load::<S, S::u8s>(simd, picks, at)),
                        &mut steps,
                        at,
                    );
                }
                costs.iter_mut().zip(steps).for_each(|(cost, step)| *cost += (f32::from(step) - ZERO) * UNIT);
            }
        }
        crate::regions::softmin(simd, &self.costs, self.pitch, 1.0, &mut self.probabilities);
        self.update_residuals();
    }

    #[inline(always)]
    fn update_residuals(&mut self) {
        let own = &self.probabilities[self.class * self.pitch..][..self.size];
        // Adding 2²³ leaves the nearest whole number in the low bits. None is 0, so there is always one to draw.
        let whole = |p: f32| ((1.0 - p) * 65_536.0 + 8_388_609.0).to_bits() & 0x7f_ffff;
        self.residuals.iter_mut().zip(own).for_each(|(residual, &p)| *residual = whole(p));
        for (total, residuals) in self.totals.iter_mut().zip(self.residuals.chunks_exact(GROUP)) {
            *total = residuals.iter().sum();
        }
    }

    fn mean_residual(&self) -> f32 {
        self.totals.iter().map(|&total| total as f32).sum::<f32>() / self.size as f32
    }

    /// A sample, in proportion to its residual.
    fn draw(&self, random: &mut SplitMix) -> usize {
        let first = GROUP * random.choose(self.totals.iter().map(|&total| total as f32));
        first
            + random.choose(
                self.residuals[first..self.size.min(first + GROUP)].iter().map(|&residual| residual as f32),
            )
    }
}

/// A question that parts a sample that is not yet right from one of the class that it is taken for.
fn draw_question(groups: &[Group], odds: &[f32], random: &mut SplitMix) -> (usize, u8) {
    let own = &groups[random.choose(groups.iter().map(Group::mean_residual))];
    let sample = own.draw(random);
    let mistaken_for = |class: usize| {
        if class == own.class { 0.0 } else { own.probabilities[class * own.pitch + sample] + 1e-9 }
    };
    let rival = &groups[random.choose((0..groups.len()).map(mistaken_for))];
    let other = rival.draw(random);
    let values = |feature: usize| {
        [own.features[feature * own.pitch + sample], rival.features[feature * rival.pitch + other]]
    };
    let weigh = |feature: usize| {
        let ((a, a_variance), (b, b_variance), [first, second]) =
            (own.moments[feature], rival.moments[feature], values(feature));
        let (between, within) = ((a - b) * (a - b), a_variance + b_variance);
        // The share of the variance that the classes explain.
        let separation = between / (between + 2.0 * within);
        odds[feature] * (separation + LEAST_SEPARATION) * (f32::from(first.abs_diff(second)) + 0.1)
            / within.sqrt()
    };
    let feature = random.choose((0..odds.len()).map(weigh).collect::<Vec<_>>().into_iter());
    let [first, second] = values(feature);
    let past = random.uniform() * f32::from(first.abs_diff(second));
    (feature, first.min(second).saturating_add(1 + past as u8))
}

/// The leaves of each class but the first.
fn newton_step(sums: &[[[f32; 2]; LEAVES]]) -> Vec<[u8; LEAVES]> {
    let rate = LEARNING_RATE * (1.0 - 1.0 / sums.len() as f32);
    let step = |[slope, curvature]: [f32; 2]| (rate * slope / (curvature + RIDGE)).clamp(-1.0, 1.0);
    let leaves = |own: &[[f32; 2]; LEAVES]| {
        std::array::from_fn(|leaf| (ZERO + 0.5 + (step(own[leaf]) - step(sums[0][leaf])) / UNIT) as u8)
    };
    sums[1..].iter().map(leaves).collect()
}

/// SplitMix64 (Steele et al. 2014), so that a fit does not change with the version of another crate.
struct SplitMix(u64);

impl SplitMix {
    /// From 0 up to 1.
    fn uniform(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 40) as f32 / (1 << 24) as f32
    }

    /// An index, in proportion to its weight.
    fn choose(&mut self, mut weights: impl Iterator<Item = f32> + Clone) -> usize {
        let (goal, mut sum) = (self.uniform() * weights.clone().sum::<f32>(), 0.0);
        let found = weights.position(|weight| {
            sum += weight;
            sum > goal
        });
        found.unwrap_or(0)
    }
}
