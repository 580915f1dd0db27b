//! Learning how dark the scene's shadows are.
//!
//! One cell seldom tells a shadow from a grey object. But a shadow lets the ground's texture through, and over all
//! the cells of one darkness even a faint texture shows.

use super::cells::{Colours, Slopes};
use super::evidence::LEVELS;
use super::labels::BACKGROUND;
use super::model::Lesson;
use super::pieces::runs_of;
use super::planes::{MARGIN, at_least, square};
use super::tuning::TUNING;
use crate::image::nearest_byte;
use crate::runtime::Runtime;

/// Ratios to the background's brightness, from 0 to 1, fall into this many bins: one byte shuffle looks them up.
pub(super) const BINS: usize = 16;
/// About this many rows of a frame vote.
const VOTING_ROWS: usize = 40;

/// For each bin, decaying sums over the cells that were not background.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shadows {
    /// How well the frame's slopes matched the background's,
    pub matched: [f32; BINS],
    /// and their opposites, which only chance does.
    pub opposed: [f32; BINS],
    /// How many cells had the look of a soft shadow, and how many did not.
    pub soft_and_other: [f32; 2],
}

impl Shadows {
    /// What it costs to call a cell of each bin a shadow.
    pub fn costs(&self) -> [u8; BINS] {
        let [soft, other] = self.soft_and_other;
        // On plain ground, a slight darkening is a shadow if there is something to cast it.
        let cast = other / (other + TUNING.cast_ratio * soft + 1.0);
        std::array::from_fn(|bin| {
            let (matched, opposed) = (self.matched[bin], self.opposed[bin]);
            let prior = if is_soft(bin) { TUNING.soft_prior * cast } else { 0.0 };
            let share =
                (matched - opposed + TUNING.prior_votes * prior) / (matched + opposed + TUNING.prior_votes);
            nearest_byte(LEVELS * TUNING.share_cost * at_least(TUNING.sure_share - share, 0.0))
        })
    }

    /// Adds the votes of some rows, which change with the `turn`.
    pub fn learn(&mut self, lesson: &Lesson, background: &Colours, turn: u64, runtime: &Runtime) {
        let (labels, mut votes) = (lesson.labels, Self::default());
        let (step, tolerance) =
            (labels.height.div_ceil(VOTING_ROWS), TUNING.vote_grain * lesson.conditions.grain());
        let rows = (turn as usize % step..labels.height).step_by(step);
        for run in runs_of(rows.map(|y| (y, labels.row(y)[0])), !BACKGROUND, runtime.simd()) {
            let (y, slopes) = (run.row(), Slopes::new(lesson.colours, background, run.row()));
            let ([_, _, misfits, bins], [above], [below]) =
                (lesson.evidence.bytes.row(y), labels.lines(y, -1), labels.lines(y, 1));
            for x in (run.start as usize + 1..run.end as usize - 1).step_by(step.div_ceil(3)) {
                let (fits, bin) =
                    (f32::from(misfits[x]) < LEVELS * TUNING.voting_misfit, usize::from(bins[x]));
                votes.soft_and_other[usize::from(!(fits && is_soft(bin)))] += 1.0;
                if !fits || above[MARGIN + x] == BACKGROUND || below[MARGIN + x] == BACKGROUND {
                    continue;
                }
                let (mut strength, mut misses) = (0.0, [0.0; 2]);
                for (seen, expected) in slopes.at(x) {
                    strength += square(expected);
                    misses = [misses[0] + square(seen - expected), misses[1] + square(seen + expected)];
                }
                let scale = 1.0 / (TUNING.vote_spread * strength + tolerance);
                let vote = |miss: f32| at_least(at_least(1.0 - miss * scale, 0.0) * strength * scale, 0.0);
                votes.matched[bin] += vote(misses[0]);
                votes.opposed[bin] += vote(misses[1]);
            }
        }
        // Only frames that have something in them make it forget.
        let kept = if votes.soft_and_other == [0.0; 2] { 1.0 } else { TUNING.votes_kept };
        for (sum, vote) in self.sums().zip(votes.sums()) {
            *sum = at_least(kept * *sum + *vote, 1e-6);
        }
    }

    pub fn sums(&mut self) -> impl Iterator<Item = &mut f32> {
        self.matched.iter_mut().chain(&mut self.opposed).chain(&mut self.soft_and_other)
    }
}

fn is_soft(bin: usize) -> bool {
    bin as f32 >= TUNING.soft * BINS as f32
}
