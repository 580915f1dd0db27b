//! Fitting the curve that takes an image's values to grey levels.
//!
//! It is plateau equalisation with a floor. The gaps between quantiles keep their widths, so an ordinary image is
//! stretched linearly from its lowest value to its highest. Two limits bend the curve elsewhere:
//!
//! - A gap is capped, the more tightly the fewer pixels lie beyond it. Outliers then take a bounded share of the
//!   levels however far away they are, and still stand out.
//! - A gap gets enough levels to show the differences between its neighbouring pixels. That keeps the shadows of a
//!   high dynamic range, as a logarithm would.

use super::survey::Survey;
use super::{Curve, noise_deviation};

/// The body of the sample is cut into this many equal shares,
const BINS: usize = 32;
/// and the outermost ones are halved this many times more.
const TAIL_HALVINGS: i32 = 4;
/// A gap's cap, in widths of the body: with no pixels beyond it, and in addition for all of them.
const CAP: (f64, f64) = (0.15, 20.0);
/// Pixels beyond a gap that vary, by much less than the gap, are objects of the scene. They count this many times.
const OBJECT_WEIGHT: f64 = 50.0;
/// In the outermost shares, a gap and all those beyond it get this many of its caps together.
const TAIL_CAPS: f64 = 2.0;
/// Where the body is just noise, stretching it shows nothing. Then the cap is this many of its deviations.
const CAP_OVER_NOISE: f64 = 50.0;
/// The width of such a body, in deviations.
const NOISE_WIDTH: f64 = 4.0;
/// The grey levels that a typical step between neighbours gets at least.
const VISIBLE_STEP: f64 = 3.0;
/// That floor is lowered by this many times what the gap has anyway, so that ordinary smooth areas are left alone.
const SLACK: f64 = 2.5;
/// The floor counts in full where this share of the pixels are local extremes. In noise, two thirds are.
const TURNING_SHARE: f64 = 0.2;
/// The widest dynamic range of the steps.
const OCTAVES: usize = 22;
/// With more columns or runs than this, an image's single most extreme column is taken for a hot pixel's.
const ENOUGH: usize = 16;
/// Knots are dropped where that moves the curve by less than this many grey levels.
const TOLERANCE: f64 = 0.4;

/// The middle of a run in the sample.
#[derive(Clone, Copy)]
struct Pixel {
    value: f64,
    /// The size of the step to it, and negative if the next step goes back. One number sorts faster than two.
    signed_step: f64,
}

impl Pixel {
    fn new([before, value, after]: [f64; 3]) -> Self {
        let turns = if value > before { after < value } else { after > value };
        Self { value, signed_step: (value - before).copysign(if turns { -1.0 } else { 1.0 }) }
    }

    fn step(&self) -> f64 {
        self.signed_step.abs()
    }

    /// Whether it is a local extreme.
    fn turns(&self) -> bool {
        self.signed_step < 0.0
    }
}

/// A value, and the share of the sample that lies below it.
#[derive(Clone, Copy)]
struct Quantile {
    value: f64,
    share: f64,
}

/// The curve of this index for all the surveyed images together.
pub(super) fn fit(surveys: &[&Survey], index: usize) -> Curve {
    let mut sample =
        Vec::with_capacity(surveys.iter().map(|survey| survey.sample.runs.len() / survey.curves()).sum());
    surveys.iter().flat_map(|survey| survey.runs(index)).for_each(|run| sample.push(Pixel::new(run)));
    drop_negligible_steps(&mut sample);
    sample.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let body = quantiles(&sample);
    let mut knots = with_tails(&body, surveys, index, ENOUGH);
    if knots.is_empty() {
        // A lone dot on a blank page is all that there is to see.
        knots = with_tails(&body, surveys, index, usize::MAX);
    }
    if knots.len() < 2 {
        return Curve::new(vec![(0.0, 0.0), (1.0, 255.0)], 0.0);
    }
    let widths = capped_gaps(&knots, &sample, typical_width(&body));
    let floors = least_levels(&knots, &widths, &sample);
    let unit = unit_for(&widths, &floors);
    let mut level = 0.0;
    let levels = widths.iter().zip(&floors).map(|(width, floor)| {
        level += floor.max(width / unit);
        level
    });
    let points: Vec<_> = knots.iter().map(|knot| knot.value).zip([0.0].into_iter().chain(levels)).collect();
    Curve::new(simplified(&points), unit)
}

/// 1 for noise and detail. It is 0 for steps that go one way, as at a drawing's edges and the foot of a soft one.
fn graininess(pixels: &[Pixel]) -> f64 {
    let turning = pixels.iter().filter(|pixel| pixel.turns()).count() as f64 / pixels.len().max(1) as f64;
    (turning / TURNING_SHARE).min(1.0)
}

/// Takes for flat what no sensor would resolve, such as the far tails of a computed Gaussian, which have no end.
///
/// The measure is the largest step, other than those that lie many octaves above all the rest, as outliers' do.
fn drop_negligible_steps(sample: &mut Vec<Pixel>) {
    let octave = |step: f64| (step.to_bits() >> 52) as usize;
    let mut counts = [0; 2048];
    sample.iter().for_each(|pixel| counts[octave(pixel.step())] += 1);
    let (mut highest, mut below) = (0, 0);
    for (index, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
        if 2 * below > sample.len() && index > highest + OCTAVES / 2 {
            break;
        }
        (highest, below) = (index, below + count);
    }
    sample.retain(|pixel| octave(pixel.step()) + OCTAVES >= highest);
}

fn quantiles(sample: &[Pixel]) -> Vec<Quantile> {
    let Some(last) = sample.len().checked_sub(1).filter(|&last| last >= 2) else { return Vec::new() };
    let tail = (1..=TAIL_HALVINGS).rev().map(|halvings| 0.5_f64.powi(halvings) / BINS as f64);
    let middle = (1..BINS).map(|bin| bin as f64 / BINS as f64);
    let shares = tail.clone().chain(middle).chain(tail.rev().map(|share| 1.0 - share));
    // Rounding inwards leaves out the most extreme value, however small the sample.
    let inwards =
        |share: f64| if share < 0.5 { (share * last as f64).ceil() } else { (share * last as f64).floor() };
    let mut places: Vec<_> = shares.map(|share| (inwards(share) as usize, share)).collect();
    places.sort_by_key(|place| place.0);
    places.into_iter().map(|(place, share)| Quantile { value: sample[place].value, share }).collect()
}

/// Adds the columns' extremes that lie beyond the quantiles: at each end the last, the second last, the fourth…
///
/// So a few bright objects get a knot of their own, even below hot pixels or a glint.
fn with_tails(body: &[Quantile], surveys: &[&Survey], index: usize, enough: usize) -> Vec<Quantile> {
    let tail = |side: usize, edge: Option<&Quantile>| {
        let sign = [-1.0, 1.0][side];
        let mut beyond = Vec::new();
        for survey in surveys {
            let is_beyond = |&value: &f64| edge.is_none_or(|edge| value > sign * edge.value);
            let mut own: Vec<f64> =
                survey.columns(index).map(|ends| sign * ends[side]).filter(is_beyond).collect();
            own.sort_unstable_by(f64::total_cmp);
            if survey.columns(index).count().max(survey.runs(index).count()) > enough {
                own.pop();
            }
            beyond.extend(own);
        }
        beyond.sort_unstable_by(f64::total_cmp);
        beyond.dedup();
        let ranks =
            std::iter::successors(Some(1), |rank| Some(2 * rank)).take_while(|&rank| rank <= beyond.len());
        ranks
            .map(|rank| Quantile { value: sign * beyond[beyond.len() - rank], share: side as f64 })
            .collect::<Vec<_>>()
    };
    let mut knots = [tail(0, body.first()), body.to_vec(), tail(1, body.last())].concat();
    knots.sort_by(|a, b| a.value.total_cmp(&b.value));
    if knots.first().is_some_and(|first| first.value == knots[knots.len() - 1].value) {
        Vec::new()
    } else {
        knots
    }
}

/// The width that the body would have if all its gaps were like the median one. Ties have no gaps.
fn typical_width(body: &[Quantile]) -> f64 {
    let inner = body
        .get(TAIL_HALVINGS as usize..body.len().saturating_sub(TAIL_HALVINGS as usize))
        .unwrap_or_default();
    let mut gaps: Vec<f64> =
        inner.windows(2).map(|ends| ends[1].value - ends[0].value).filter(|&gap| gap > 0.0).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    gaps.get(gaps.len().saturating_sub(1) / 2).map_or(f64::INFINITY, |median| median * gaps.len() as f64)
}

/// The gaps' widths: the body's are capped by its [`typical_width`], and the tails' by what that leaves of it.
fn capped_gaps(knots: &[Quantile], sample: &[Pixel], typical: f64) -> Vec<f64> {
    let grain = graininess(sample);
    let noise = grain * noise_deviation(sample.iter().map(Pixel::step));
    let beyond = |index: usize| knots[index].share.min(1.0 - knots[index + 1].share);
    let is_inner = |index: usize| beyond(index) >= 1.0 / BINS as f64;
    let cap = |body: f64, index: usize| {
        let whiteness = (NOISE_WIDTH * noise / body).min(1.0);
        let (share, objects) = objects_beyond(&knots[index..], sample);
        let objects = OBJECT_WEIGHT * grain * share * objects;
        // A large object outweighs the body without a wide gap, which would hide the weaker edges.
        let weight = beyond(index).max(if is_inner(index) { objects.min(0.25) } else { objects });
        (body * (CAP.0 + CAP.1 * weight)).max(CAP_OVER_NOISE * noise * whiteness.powi(4))
    };
    let mut widths: Vec<f64> = knots.windows(2).map(|ends| ends[1].value - ends[0].value).collect();
    let (inner, outer): (Vec<_>, Vec<_>) = (0..widths.len()).partition(|&index| is_inner(index));
    for &index in &inner {
        // Most gaps are under the lowest cap, and need no look at the sample.
        if widths[index] > CAP.0 * typical {
            widths[index] = widths[index].min(cap(typical, index));
        }
    }
    let body: f64 = inner.iter().map(|&index| widths[index]).sum();
    if body == 0.0 {
        return widths;
    }

    let (low, high) = outer.split_at(outer.partition_point(|&index| index < inner[0]));
    for tail in [low.to_vec(), high.iter().rev().copied().collect()] {
        // From the end inwards, so that a lamp with a wide range of its own takes little more than a flat patch.
        let mut widest = 0.0;
        for (count, &index) in (1..).zip(&tail) {
            widest = cap(body, index).max(widest);
            widths[index] = widths[index].min(widest);
            let squeeze =
                (TAIL_CAPS * widest / tail[..count].iter().map(|&index| widths[index]).sum::<f64>()).min(1.0);
            tail[..count].iter().for_each(|&index| widths[index] *= squeeze);
        }
    }

    // Objects stay as far from the rest as they are wide, or the dimmest would be nearer to it than to the others.
    let middle = knots.partition_point(|knot| knot.share < 0.5);
    let parted = |(index, &width): (usize, &f64)| {
        let outside = if index < middle { &widths[..index] } else { &widths[index + 1..] };
        let gap = knots[index + 1].value - knots[index].value;
        let objects = if width < gap { grain * objects_beyond(&knots[index..], sample).1 } else { 0.0 };
        width.max(gap.min(objects * outside.iter().sum::<f64>()))
    };
    widths.iter().enumerate().map(parted).collect()
}

/// The share of the sample past the middle of the gap after `knots[0]`, and the share of that which is objects.
///
/// Their steps are small beside the gap, which hot pixels and the edges of a flat patch cross in one step.
fn objects_beyond(knots: &[Quantile], sample: &[Pixel]) -> (f64, f64) {
    let (gap, middle) = (knots[1].value - knots[0].value, knots[0].value.midpoint(knots[1].value));
    let (below, above) = sample.split_at(sample.partition_point(|pixel| pixel.value < middle));
    let fewer = if below.len() < above.len() { below } else { above };
    let objects: f64 = fewer.iter().map(|pixel| (1.0 - 4.0 * pixel.step() / gap).max(0.0)).sum();
    (fewer.len() as f64 / sample.len().max(1) as f64, objects / fewer.len().max(1) as f64)
}

/// For each gap, the levels that make its median step visible, up to its share of the pixels.
fn least_levels(knots: &[Quantile], widths: &[f64], sample: &[Pixel]) -> Vec<f64> {
    // More than one level for each value that occurs would show nothing more.
    let gaps = sample.windows(2).map(|pair| pair[1].value - pair[0].value);
    let quantum = gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min);
    let unit = widths.iter().sum::<f64>() / 255.0;
    let least = |(ends, width): (&[Quantile], &f64)| {
        let (gap, slack) = (ends[1].value - ends[0].value, SLACK * width / unit);
        let most = (gap / quantum).min(255.0 * (ends[1].share - ends[0].share));
        if most <= slack {
            return 0.0;
        }
        let above = &sample[sample.partition_point(|pixel| pixel.value < ends[0].value)..];
        let inside = &above[..above.partition_point(|pixel| pixel.value <= ends[1].value)];
        let mut steps: Vec<f64> = inside.iter().map(Pixel::step).collect();
        let Some(middle) = steps.len().checked_sub(1).map(|last| last / 2) else { return 0.0 };
        let step = *steps.select_nth_unstable_by_key(middle, |step| step.to_bits()).1;
        (most.min(VISIBLE_STEP * gap / step) * graininess(inside) - slack).max(0.0)
    };
    knots.windows(2).zip(widths).map(least).collect()
}

/// The width of a grey level at which the gaps fill 255 levels, when each gets its floor at least.
fn unit_for(widths: &[f64], floors: &[f64]) -> f64 {
    let mut unit = widths.iter().sum::<f64>() / 255.0;
    // Each round leaves fewer gaps above their floors, until those are the same.
    loop {
        let (mut free, mut levels) = (0.0, 255.0);
        for (&width, &floor) in widths.iter().zip(floors) {
            if width / unit >= floor { free += width } else { levels -= floor }
        }
        if levels <= 0.0 || free / levels <= unit {
            return unit.max(f64::MIN_POSITIVE);
        }
        unit = free / levels;
    }
}

/// The Ramer-Douglas-Peucker algorithm. Each knot that is left costs time at every pixel.
fn simplified(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let chord = [points[0], points[points.len() - 1]];
    let errors = points.iter().map(|&(x, y)| (y - super::interpolate(&chord, x)).abs());
    match errors.enumerate().take(points.len() - 1).max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((worst, error)) if error > TOLERANCE => {
            [&simplified(&points[..=worst]), &simplified(&points[worst..])[1..]].concat()
        }
        _ => chord.to_vec(),
    }
}
