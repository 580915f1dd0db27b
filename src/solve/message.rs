//! Min-sum messages along lines of pixels, one line in each vector lane.
//!
//! The message from a pixel with costs `h` is `min over a of (h(a) + pair(a, b))`, less the lowest of `h`.
//! With pixels in the lanes and the loop over labels, no lane ever needs another's values.

use fearless_simd::prelude::*;

use super::envelope::Envelope;
use crate::Result;
use crate::grid::{Arithmetic, Cost, Curve, load};
use crate::model::{Form, LabelSet, Pairwise};
use crate::runtime::require_memory;

type Vector<S, T> = <T as Arithmetic>::Vector<S>;

/// A window costs about 2 cycles a tap for a whole vector, and the envelope about 30 a label for each lane.
const WIDEST_WINDOW: usize = 128;

/// The cheapest way to compute the messages of one pairwise form over one label set.
pub(super) struct Plan<T: Cost> {
    pub method: Method<T>,
    /// The highest cost of an edge of weight 1.
    pub cap: T,
}

pub(super) enum Method<T: Cost> {
    Potts,
    Linear {
        slope: T,
    },
    /// The costs of the jumps 1, 2, … that lie under the cap.
    Window(Vec<T>),
    Envelope {
        scale: f64,
    },
    /// Costs as `[to][from]`, for messages that run forwards and for those that run backwards.
    Table([Vec<T>; 2]),
    Candidates(T::Jumps),
    CandidateVectors(T::Jumps),
}

impl<T: Cost> Plan<T> {
    pub fn new(pairwise: &Pairwise, labels: &LabelSet, count: usize) -> Result<Self> {
        let (lowest, highest) = pairwise.bounds(labels.span(count));
        let method = match (pairwise.form(), labels) {
            (Form::Curve(curve), LabelSet::Candidates(candidates)) if candidates.components() > 1 => {
                Method::CandidateVectors(T::jumps(curve)?)
            }
            (Form::Curve(curve), LabelSet::Candidates(_)) => Method::Candidates(T::jumps(curve)?),
            (Form::Curve(curve), LabelSet::Range { .. }) => Self::over_range(curve, count, highest),
            (form, _) => {
                require_memory(2 * count * count * size_of::<T>())?;
                let pairs = || (0..count).flat_map(|to| (0..count).map(move |from| (from, to)));
                let cost = |a, b| T::from_f64(form.cost(a, b) - lowest);
                Method::Table([
                    pairs().map(|(from, to)| cost(from, to)).collect(),
                    pairs().map(|(from, to)| cost(to, from)).collect(),
                ])
            }
        };
        Ok(Self { method, cap: T::from_f64(highest - lowest) })
    }

    #[inline(always)]
    pub fn zero<S: Simd>(&self, simd: S) -> Vector<S, T> {
        Vector::<S, T>::splat(simd, T::default())
    }

    fn over_range(curve: Curve, count: usize, cap: f64) -> Method<T> {
        let under_cap = (1..count).map(|jump| curve.at(jump)).take_while(|&cost| cost < cap);
        let window: Vec<T> = under_cap.map(T::from_f64).collect();
        if window.is_empty() {
            Method::Potts
        } else if curve.free == 0.0 && curve.quadratic == 0.0 && window.len() > 1 {
            Method::Linear { slope: T::from_f64(curve.linear) }
        } else if curve.quadratic > 0.0 && window.len() > WIDEST_WINDOW {
            Method::Envelope { scale: curve.quadratic }
        } else {
            Method::Window(window)
        }
    }
}

/// Binds `$route` to the [`Route`] of a plan and runs `$body`, which is compiled once for each method.
macro_rules! with_route {
    ($simd:expr, $plan:expr, $count:expr, $route:ident => $body:expr) => {{
        use $crate::solve::message::{Candidates, Method, Parabolas, Potts, Slope, Table, Window, bind};
        match &$plan.method {
            Method::Potts => bind!($simd, $route = Potts, $body),
            Method::Linear { slope } => bind!($simd, $route = Slope::new($simd, $count, *slope), $body),
            Method::Window(jumps) => bind!($simd, $route = Window::new($simd, $count, jumps), $body),
            Method::Envelope { scale } => bind!($simd, $route = Parabolas::new($simd, $count, *scale), $body),
            Method::Table(tables) => bind!($simd, $route = Table(tables), $body),
            Method::Candidates(jumps) => bind!($simd, $route = Candidates::<_, 1>(*jumps), $body),
            Method::CandidateVectors(jumps) => bind!($simd, $route = Candidates::<_, 2>(*jumps), $body),
        }
    }};
}
pub(super) use with_route;

/// As [`with_route`], for the plan's fastest [`Relay`].
macro_rules! with_relay {
    ($simd:expr, $plan:expr, $count:expr, $relay:ident => $body:expr) => {{
        use $crate::solve::message::{Buffered, Candidates, Method, Ramp, bind, with_route};
        let zero = $plan.zero($simd);
        match &$plan.method {
            Method::Linear { slope } => bind!($simd, $relay = Ramp::new($simd, $count, *slope), $body),
            // Five, as pyramids use, unroll and stay in registers.
            Method::Candidates(jumps) if $count == 5 => {
                bind!($simd, $relay = Buffered::new(zero, [zero; 5], &mut Candidates::<_, 1>(*jumps)), $body)
            }
            _ => with_route!($simd, $plan, $count, route => {
                let $relay = &mut Buffered::new(zero, vec![zero; $count], route);
                $body
            }),
        }
    }};
}
pub(super) use with_relay;

/// Runs `$body` in a function of its own, so that each method gets its own registers.
macro_rules! bind {
    ($simd:expr, $name:ident = $new:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || match &mut $new {
                $name => $body,
            },
        )
    };
}
pub(super) use bind;

/// The edge that a message crosses. An absent edge has a cap of 0, and so carries zeros.
#[derive(Clone, Copy)]
pub(super) struct Link<'a, S: Simd, T: Cost> {
    pub cap: Vector<S, T>,
    /// The weights of this edge and of the one after it, unless every weight is 1.
    pub weights: Option<[Vector<S, T>; 2]>,
    /// The candidates of the sender and of the receiver, if labels are candidates.
    pub labels: [&'a [T]; 2],
    pub backwards: bool,
}

impl<S: Simd, T: Cost> Link<'_, S, T> {
    #[inline(always)]
    fn weigh(&self, cost: Vector<S, T>) -> Vector<S, T> {
        match self.weights {
            Some([weight, _]) => T::times(weight, cost),
            None => cost,
        }
    }
}

/// Carries messages down a line. It holds the costs of the pixel that it visited last.
pub(super) trait Relay<S: Simd, T: Cost> {
    /// Whether the order of the labels keeps changing, which the processor's own prefetching cannot follow.
    const ZIGZAGS: bool = false;

    /// Moves to the next pixel. `visit` gets each label's index and message, in any order, and returns the
    /// cost that this pixel sends on for the label.
    fn step(&mut self, link: Link<S, T>, visit: impl FnMut(usize, Vector<S, T>) -> Vector<S, T>);
}

/// Linear costs in O(labels), by one pass up the labels and one down.
///
/// Each pass is a chain of dependent instructions. The second pass of one message therefore shares its loop
/// with the first pass of the next, and the direction alternates from pixel to pixel.
pub(super) struct Ramp<S: Simd, T: Cost> {
    slope: Vector<S, T>,
    after_first_pass: Vec<Vector<S, T>>,
    lowest: Vector<S, T>,
    descending: bool,
}

impl<S: Simd, T: Cost> Ramp<S, T> {
    #[inline(always)]
    pub fn new(simd: S, count: usize, slope: T) -> Self {
        let zero = Vector::<S, T>::splat(simd, T::default());
        Self { slope: zero + slope, after_first_pass: vec![zero; count], lowest: zero, descending: false }
    }
}

impl<S: Simd, T: Cost> Relay<S, T> for Ramp<S, T> {
    const ZIGZAGS: bool = true;

    #[inline(always)]
    fn step(&mut self, link: Link<S, T>, mut visit: impl FnMut(usize, Vector<S, T>) -> Vector<S, T>) {
        let (slope, next_slope) = match link.weights {
            Some([weight, next]) => (T::times(weight, self.slope), T::times(next, self.slope)),
            None => (self.slope, self.slope),
        };
        let highest = Vector::<S, T>::splat(slope.token(), T::HIGHEST);
        let (mut second, mut first, mut lowest) = (highest, highest, highest);
        let count = self.after_first_pass.len();
        let (mut label, direction) = if self.descending { (count - 1, -1) } else { (0, 1) };
        for _ in 0..count {
            let kept = &mut self.after_first_pass[label];
            second = T::plus(second, slope).min(*kept);
            let cost = visit(label, (second - self.lowest).min(link.cap));
            lowest = lowest.min(cost);
            first = T::plus(first, next_slope).min(cost);
            *kept = first;
            label = label.wrapping_add_signed(direction);
        }
        (self.lowest, self.descending) = (lowest, !self.descending);
    }
}

/// A pairwise form whose message to one label can read any of the sender's costs.
pub(super) trait Route<S: Simd, T: Cost> {
    /// The work that all labels of a message share.
    #[inline(always)]
    fn prepare(&mut self, _costs: &[Vector<S, T>], _link: &Link<S, T>) {}

    /// The cheapest way to arrive at label `to`. Ways that cost the cap or more may be left out.
    fn cheapest(&self, costs: &[Vector<S, T>], to: usize, link: &Link<S, T>) -> Vector<S, T>;
}

/// The relay of any [`Route`].
pub(super) struct Buffered<V, B, R> {
    route: R,
    costs: B,
    next: B,
    lowest: V,
}

impl<V, B: Clone, R> Buffered<V, B, R> {
    /// `zeros` has a vector for each label.
    #[inline(always)]
    pub fn new(zero: V, zeros: B, route: R) -> Self {
        Self { route, costs: zeros.clone(), next: zeros, lowest: zero }
    }
}

impl<S: Simd, T: Cost, B: AsMut<[Vector<S, T>]>, R: Route<S, T>> Relay<S, T>
    for Buffered<Vector<S, T>, B, &mut R>
{
    #[inline(always)]
    fn step(&mut self, link: Link<S, T>, mut visit: impl FnMut(usize, Vector<S, T>) -> Vector<S, T>) {
        let costs = &*self.costs.as_mut();
        self.route.prepare(costs, &link);
        let mut lowest = Vector::<S, T>::splat(link.cap.token(), T::HIGHEST);
        for (to, next) in self.next.as_mut()[..costs.len()].iter_mut().enumerate() {
            *next = visit(to, (self.route.cheapest(costs, to, &link) - self.lowest).min(link.cap));
            lowest = lowest.min(*next);
        }
        self.lowest = lowest;
        std::mem::swap(&mut self.costs, &mut self.next);
    }
}

/// Every change of label costs the cap.
pub(super) struct Potts;

impl<S: Simd, T: Cost> Route<S, T> for Potts {
    #[inline(always)]
    fn cheapest(&self, costs: &[Vector<S, T>], to: usize, _: &Link<S, T>) -> Vector<S, T> {
        costs[to]
    }
}

/// Linear costs in O(labels), for schedules that cannot use a [`Ramp`].
pub(super) struct Slope<S: Simd, T: Cost> {
    slope: Vector<S, T>,
    /// The cheapest way to each label from those below it, and from those above it.
    sides: Vec<[Vector<S, T>; 2]>,
}

impl<S: Simd, T: Cost> Slope<S, T> {
    #[inline(always)]
    pub fn new(simd: S, count: usize, slope: T) -> Self {
        let slope = Vector::<S, T>::splat(simd, slope);
        Self { slope, sides: vec![[slope; 2]; count] }
    }
}

impl<S: Simd, T: Cost> Route<S, T> for Slope<S, T> {
    #[inline(always)]
    fn prepare(&mut self, costs: &[Vector<S, T>], link: &Link<S, T>) {
        let (slope, sides) = (link.weigh(self.slope), &mut self.sides[..costs.len()]);
        let [mut below, mut above] = [Vector::<S, T>::splat(slope.token(), T::HIGHEST); 2];
        for (up, down) in (0..costs.len()).zip((0..costs.len()).rev()) {
            (below, above) = (T::plus(below, slope).min(costs[up]), T::plus(above, slope).min(costs[down]));
            (sides[up][0], sides[down][1]) = (below, above);
        }
    }

    #[inline(always)]
    fn cheapest(&self, _: &[Vector<S, T>], to: usize, _: &Link<S, T>) -> Vector<S, T> {
        self.sides[to][0].min(self.sides[to][1])
    }
}

/// Tries each jump that lies under the cap.
pub(super) struct Window<'a, S: Simd, T: Cost> {
    jumps: &'a [T],
    cheapest: Vec<Vector<S, T>>,
}

impl<'a, S: Simd, T: Cost> Window<'a, S, T> {
    #[inline(always)]
    pub fn new(simd: S, count: usize, jumps: &'a [T]) -> Self {
        Self { jumps, cheapest: vec![Vector::<S, T>::splat(simd, T::default()); count] }
    }
}

impl<S: Simd, T: Cost> Route<S, T> for Window<'_, S, T> {
    #[inline(always)]
    fn prepare(&mut self, costs: &[Vector<S, T>], link: &Link<S, T>) {
        let (last, cheapest) = (costs.len() - 1, &mut self.cheapest[..costs.len()]);
        for (length, &jump) in (1..).zip(self.jumps) {
            let jump = link.weigh(Vector::<S, T>::splat(link.cap.token(), jump));
            for (to, cheapest) in cheapest.iter_mut().enumerate() {
                // Past either end this tries a nearer label at too high a price, which is harmless.
                let nearest = costs[to.saturating_sub(length)].min(costs[last.min(to + length)]);
                *cheapest = T::plus(nearest, jump).min(if length == 1 { costs[to] } else { *cheapest });
            }
        }
    }

    #[inline(always)]
    fn cheapest(&self, _: &[Vector<S, T>], to: usize, _: &Link<S, T>) -> Vector<S, T> {
        self.cheapest[to]
    }
}

/// Quadratic costs in O(labels), by each lane's lower envelope.
pub(super) struct Parabolas<S: Simd, T: Cost> {
    scale: f64,
    envelope: Envelope,
    cheapest: Vec<Vector<S, T>>,
}

impl<S: Simd, T: Cost> Parabolas<S, T> {
    #[inline(always)]
    pub fn new(simd: S, count: usize, scale: f64) -> Self {
        let cheapest = vec![Vector::<S, T>::splat(simd, T::default()); count];
        Self { scale, envelope: Envelope::default(), cheapest }
    }
}

impl<S: Simd, T: Cost> Route<S, T> for Parabolas<S, T> {
    #[inline(always)]
    fn prepare(&mut self, costs: &[Vector<S, T>], link: &Link<S, T>) {
        for lane in 0..Vector::<S, T>::LEN {
            let scale = self.scale * link.weights.map_or(1.0, |[weight, _]| weight[lane].into());
            let envelope = self.envelope.of(costs.iter().map(|cost| cost[lane].into()), scale);
            for (out, cost) in self.cheapest.iter_mut().zip(envelope) {
                out[lane] = T::from_f64(cost);
            }
        }
    }

    #[inline(always)]
    fn cheapest(&self, _: &[Vector<S, T>], to: usize, _: &Link<S, T>) -> Vector<S, T> {
        self.cheapest[to]
    }
}

/// Tries every pair of labels.
pub(super) struct Table<'a, T>(pub &'a [Vec<T>; 2]);

impl<S: Simd, T: Cost> Route<S, T> for Table<'_, T> {
    #[inline(always)]
    fn cheapest(&self, costs: &[Vector<S, T>], to: usize, link: &Link<S, T>) -> Vector<S, T> {
        let simd = link.cap.token();
        let mut cheapest = Vector::<S, T>::splat(simd, T::HIGHEST);
        for (&cost, &pair) in costs.iter().zip(&self.0[usize::from(link.backwards)][to * costs.len()..]) {
            cheapest = cheapest.min(T::plus(cost, link.weigh(Vector::<S, T>::splat(simd, pair))));
        }
        cheapest
    }
}

/// Tries every pair of candidates, which have `N` components.
pub(super) struct Candidates<T: Cost, const N: usize>(pub T::Jumps);

impl<S: Simd, T: Cost, const N: usize> Route<S, T> for Candidates<T, N> {
    #[inline(always)]
    fn cheapest(&self, costs: &[Vector<S, T>], to: usize, link: &Link<S, T>) -> Vector<S, T> {
        let (simd, lanes) = (link.cap.token(), Vector::<S, T>::LEN);
        let (size, mut cheapest) = (costs.len() * lanes, Vector::<S, T>::splat(simd, T::HIGHEST));
        let [sources, targets] = [&link.labels[0][..N * size], &link.labels[1][..N * size]];
        let (first, last) =
            (load(simd, targets, to * lanes), load(simd, targets, (N - 1) * size + to * lanes));
        let (mut firsts, mut seconds) = (&sources[..size], &sources[(N - 1) * size..]);
        // No `zip`: the compiler may leave its constructor as a call, which costs stereo a fifth of its time.
        for &cost in costs {
            let (Some(source), Some(second)) = (firsts.split_off(..lanes), seconds.split_off(..lanes)) else {
                break;
            };
            let mut jump = T::jump(&self.0, load(simd, source, 0), first);
            if N == 2 {
                jump = T::plus(jump, T::jump(&self.0, load(simd, second, 0), last));
            }
            cheapest = cheapest.min(T::plus(cost, link.weigh(jump)));
        }
        cheapest
    }
}
