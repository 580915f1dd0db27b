//! Telling what rests and is an object from what is the background changed: a ghost, or other light.
//!
//! A ghost is the place that something in the model has left. Its outline is in the model, and an object's is in
//! the frame. What passes is never asked.

use super::cells::{Colours, Slopes};
use super::labels::BACKGROUND;
use super::model::{Lesson, Model};
use super::pieces::{Pieces, Run};
use super::planes::{BLOCK, MARGIN, Planes, at_least, at_most, repeat_ends, square};
use super::tuning::TUNING;
use crate::runtime::Runtime;

/// What is summed over a piece. Pairs are for the frame and the background.
#[derive(Clone, Copy, Default)]
struct Sums {
    area: f32,
    /// The frames for which the background has been absent, and for which it had been seen.
    absent: f32,
    count: f32,
    /// Of Y's difference from the background.
    difference: f32,
    /// The products of the frame's slopes and the background's, and their mean squares.
    products: f32,
    energy: f32,
    perimeter: f32,
    /// The part of that which faces the background, where the rest are measured.
    outline: f32,
    steps: [f32; 2],
    /// How much rougher it is inside than outside.
    roughness: [f32; 2],
    /// The steps in the difference.
    sharpness: f32,
}

impl Sums {
    /// If the piece is background, the most frames for which it is to be trusted.
    fn verdict(&self, lesson: &Lesson) -> Option<f32> {
        let (side, absent) = (self.area.sqrt(), self.absent / self.area);
        let doubt = TUNING.ghost_doubt * lesson.conditions.unit * side;
        let [in_frame, in_model] =
            [0, 1].map(|image| self.steps[image] + TUNING.roughness * self.roughness[image].abs() + doubt);
        // What was seen only briefly may well have been an object.
        let trust = at_most(TUNING.majority * self.count / self.area / absent.min(TUNING.longest_vote), 1.0);
        let is_ghost = in_model > trust * TUNING.ghost_ratio * (1.0 + TUNING.ghost_haste / absent) * in_frame;
        // Light has no edge, or leaves the texture as it was.
        let is_soft = self.sharpness / self.outline < TUNING.soft_edge * self.difference / self.area;
        let is_lit = self.products > TUNING.lit_correlation * self.energy + TUNING.lit_doubt * side;
        if self.outline > TUNING.least_outline * self.perimeter && (is_soft || is_lit) {
            return Some(f32::INFINITY);
        }
        (is_ghost || lesson.rate * absent > TUNING.settling).then_some(TUNING.replaced_count)
    }
}

/// Replaces the background in the pieces of `resting` cells that are not objects.
pub(super) fn absorb(model: &mut Model, resting: &Planes<u8, 1>, lesson: &Lesson, runtime: &Runtime) {
    let (pieces, spread, history) =
        (Pieces::new(resting.runs(1, runtime)), model.spread.view(), model.history.view());
    let mut sums = pieces.fold(Sums::default(), |sums, run| {
        for x in run.columns() {
            let (index, at) = ([run.row(), x / BLOCK], x % BLOCK);
            sums.area += 1.0;
            sums.absent += history[index].absent[at];
            sums.count += spread[index].count[at];
        }
    });
    let is_due = |sums: &Sums| sums.absent >= (TUNING.patience * sums.area).min(TUNING.majority * sums.count);
    let is_due: Vec<_> = sums.iter().map(is_due).collect();
    let due = || pieces.runs.iter().zip(&pieces.numbers).filter(|&(_, &piece)| is_due[piece]);
    for (&run, &piece) in due() {
        sums[piece].add_inside(run, model, lesson);
        sums[piece].add_outline(run, resting, model, lesson);
    }
    let verdicts: Vec<_> = sums.iter().map(|sums| sums.verdict(lesson)).collect();
    for (&run, &piece) in due() {
        if let Some(most_frames) = verdicts[piece] {
            replace(model, lesson.colours, run, most_frames);
        }
    }
}

/// The size of a value, where NaN has none.
fn size(value: f32) -> f32 {
    at_least(value.abs(), 0.0)
}

impl Sums {
    fn add_inside(&mut self, run: Run, model: &Model, lesson: &Lesson) {
        let slopes = Slopes::new(lesson.colours, &model.mean, run.row());
        let floor = TUNING.lit_grain * lesson.conditions.grain();
        for x in run.columns() {
            self.difference += size(slopes.difference(x));
            for (seen, expected) in slopes.at(x) {
                let energy = square(seen) + square(expected);
                if energy.is_finite() {
                    let weight = 1.0 / (energy + floor);
                    self.products += 2.0 * seen * expected * weight;
                    self.energy += energy * weight;
                }
            }
        }
    }

    fn add_outline(&mut self, run: Run, resting: &Planes<u8, 1>, model: &Model, lesson: &Lesson) {
        let frame = lesson.colours;
        let (images, label, rests) =
            ([frame.reader(), model.mean.reader()], lesson.labels.reader(), resting.reader());
        let difference = |cell| images[0](cell, 0) - images[1](cell, 0);
        let spread = model.spread.view();
        let count = |(y, x): (isize, isize)| {
            let [y, x] =
                [(y, frame.height), (x, frame.width)].map(|(at, side)| (at.max(0) as usize).min(side - 1));
            spread[[y, x / BLOCK]].count[x % BLOCK]
        };
        let (y, start, end) = (run.y as isize, run.start as isize, run.end as isize);
        let sides =
            (start..end).flat_map(|x| [(x, -1, 0), (x, 1, 0)]).chain([(start, 0, -1), (end - 1, 0, 1)]);
        for (x, down, right) in sides.filter(|&(x, down, right)| rests((y + down, x + right), 0) == 0) {
            let along = |steps: isize| (y + steps * down, x + steps * right);
            self.perimeter += 1.0;
            // The cells on the outline itself are mixed.
            let depth = (1..=2).take_while(|&steps| rests(along(-steps), 0) != 0).count() as isize;
            let (inside, outside) = (along(-depth.min(1)), along(2));
            if label(outside, 0) != BACKGROUND || difference(outside).is_nan() {
                continue;
            }
            self.outline += 1.0;
            self.sharpness += size(difference(inside) - difference(outside));
            // A younger background may be part of an object, which would then spread with it.
            let trust = square(at_most(count(outside) / count((y, x)), 1.0));
            for (index, image) in images.iter().enumerate() {
                let step = |from, to, plane| size(image(from, plane) - image(to, plane));
                let rough =
                    |(y, x)| step((y + right, x + down), (y, x), 0) + step((y - right, x - down), (y, x), 0);
                self.steps[index] += trust * (0..3).map(|plane| step(inside, outside, plane)).sum::<f32>();
                self.roughness[index] += trust * (rough(along(-depth)) - rough(along(3)));
            }
        }
    }
}

/// Takes a run, and a cell around it, from the frame.
fn replace(model: &mut Model, frame: &Colours, run: Run, most_frames: f32) {
    let (start, end) = (run.start.saturating_sub(1), (run.end + 1).min(frame.width as u32));
    let (mut spread, mut history) = (model.spread.view_mut(), model.history.view_mut());
    for y in run.y.saturating_sub(1)..(run.y + 2).min(frame.height as u32) {
        let run = Run { y, start, end };
        for (line, now) in model.mean.lines_mut(run.row()).into_iter().zip(frame.row(run.row())) {
            run.columns().filter(|&x| !now[x].is_nan()).for_each(|x| line[MARGIN + x] = now[x]);
            repeat_ends(line, frame.width);
        }
        for x in run.columns() {
            let (index, at) = ([run.row(), x / BLOCK], x % BLOCK);
            spread[index].count[at] = spread[index].count[at].min(most_frames);
            (history[index].absent[at], history[index].owed[at]) = (0.0, f32::INFINITY);
        }
    }
}
