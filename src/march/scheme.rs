//! The upwind scheme: what a fixed cell bids for its neighbours.
//!
//! Around a point, second order takes differences of the pace, time over distance, which is smooth where the time
//! is a cone. That is the factored eikonal equation, marched as by Treister and Haber (2016).

use std::hint::select_unpredictable as select;

use super::cell::{Bid, Cell, FIXED};
use super::layout::{Axis, Layout};
use super::medium::{Medium, Speeds};
use super::quadratic::{Term, solve};
use super::sources::Front;
use crate::grid::{prefetch, set_bits};

/// A front that has taken this many times longer than a straight ray at the speed here would is no cone any more.
/// Factoring would then add curvature instead of removing it.
const DETOUR: f64 = 2.0;

/// One way along an axis.
#[derive(Clone, Copy)]
struct Step {
    axis: usize,
    stride: usize,
    /// 1 forwards, and -1 backwards.
    sign: f64,
    spacing: f64,
    /// One over the length of each order of difference: none, first and second.
    rates: [f64; 3],
}

/// The way to any neighbour.
struct Link<const N: usize> {
    stride: usize,
    offsets: [f64; N],
}

/// A fixed cell.
#[derive(Clone, Copy)]
struct Bidder<const N: usize> {
    cell: usize,
    /// Its own, with `FIXED` in the front.
    bid: Bid,
    label: u32,
    /// Only second order needs it.
    speed: f64,
    /// From the front's point, if it has one.
    offsets: Option<[f64; N]>,
}

/// Cells in `N` dimensions, with walls all around them. The order is `PACES + 1`.
pub(super) struct Scheme<'a, T, const N: usize, const PACES: usize> {
    pub cells: &'a [Cell<PACES>],
    pub axes: [Axis; N],
    speeds: Speeds<'a, T>,
    /// Only second order needs them. In first order, a front's number is its label.
    fronts: &'a [Front],
    /// For each side of a cell, the step there and then one along each other axis.
    sides: [[Step; N]; 8],
    /// The sides, and then the corners that connect. Opposites differ in the lowest bit of the index.
    links: Vec<Link<N>>,
}

impl<'a, T: Copy + Into<f64> + Sync, const N: usize, const PACES: usize> Scheme<'a, T, N, PACES> {
    pub fn new(
        cells: &'a [Cell<PACES>],
        layout: &Layout,
        medium: &Medium<'a, T>,
        fronts: &'a [Front],
    ) -> Self {
        let axes = layout.axes::<N>(medium.steps);
        let step = |side: usize, turn: usize| {
            let (axis, sign) = ((side / 2 + turn) % N, if turn == 0 && side % 2 == 1 { -1 } else { 1 });
            let Axis { stride, spacing, .. } = axes[axis];
            let (stride, rates) = ((stride as isize * sign) as usize, [0.0, 1.0 / spacing, 1.5 / spacing]);
            Step { axis, stride, sign: sign as f64, spacing, rates }
        };
        let link = |steps: [isize; N]| Link {
            stride: (0..N).map(|axis| steps[axis] * axes[axis].stride as isize).sum::<isize>() as usize,
            offsets: std::array::from_fn(|axis| steps[axis] as f64 * axes[axis].spacing),
        };
        // A volume of one plane is marched as an image.
        let in_plane = medium.grid.offsets().filter_map(|offset| {
            let (across, along) = offset.split_last_chunk::<N>()?;
            across.iter().all(|&step| step == 0).then_some(*along)
        });
        let links = in_plane.flat_map(|steps| [link(steps), link(steps.map(|step| -step))]).collect();
        let sides = std::array::from_fn(|side| std::array::from_fn(|turn| step(side, turn)));
        Self { cells, axes, speeds: medium.speeds, fronts, sides, links }
    }

    pub fn neighbours(&self, cell: usize) -> impl Iterator<Item = usize> {
        self.links.iter().map(move |link| cell.wrapping_add(link.stride))
    }

    /// Lets the cell that was fixed last bid for its neighbours, and tells of each time that it `improved`.
    #[inline(always)]
    pub fn spread(&self, cell: usize, mut improved: impl FnMut(u64, usize)) {
        let bidder = self.bidder(cell);
        // How many neighbours are of each kind is predictable, though which they are is not.
        let (mut untouched, mut open) = (0, 0);
        for side in 0..2 * N {
            let front = self.cells[cell.wrapping_add(self.sides[side][0].stride)].front();
            untouched |= u64::from(front == 0) << side;
            open |= u64::from(front < FIXED) << side;
        }
        for side in set_bits(untouched) {
            let next = cell.wrapping_add(self.sides[side % 8][0].stride);
            self.offer(next, self.bid::<true>(&bidder, side, &|_, _| true), &mut improved);
        }
        for side in set_bits(open & !untouched) {
            let next = cell.wrapping_add(self.sides[side % 8][0].stride);
            self.offer(
                next,
                self.contest(&bidder, side, self.cells[next].front(), &|_, _| true),
                &mut improved,
            );
        }
        for link in &self.links[2 * N..] {
            let next = cell.wrapping_add(link.stride);
            if self.cells[next].front() < FIXED {
                self.offer(next, self.corner_bid(&bidder, link), &mut improved);
            }
        }
    }

    #[inline(always)]
    fn offer(&self, cell: usize, bid: Bid, improved: &mut impl FnMut(u64, usize)) {
        if bid.beats(self.cells[cell].bid()) {
            self.cells[cell].set(bid);
            improved(bid.time, cell);
        }
    }

    /// What a cell would hold if it began with `best`, and its fixed neighbours had [`Self::spread`] in order.
    ///
    /// What it holds is right but for the `only_change`, if that is given: a neighbour that has been fixed since.
    #[inline(always)]
    pub fn replay(&self, cell: usize, mut best: Bid, only_change: Option<u32>) -> Bid {
        let (mut bidders, mut count) = ([(0, 0, 0); 26], 0);
        for (link, other) in self.neighbours(cell).enumerate() {
            bidders[count] = (self.cells[other].time(), other as u32, link as u32 ^ 1);
            count += usize::from(self.cells[other].front() > FIXED);
        }
        let mut bidders = &mut bidders[..count];
        bidders.sort_unstable();
        if bidders.last().is_some_and(|last| Some(last.1) == only_change) {
            (best, bidders) = (self.cells[cell].bid(), &mut bidders[count - 1..]);
        }
        for &(now, last, link) in &*bidders {
            let (bidder, link) = (self.bidder(last as usize), link as usize);
            // Seeds are all fixed before any of them bids.
            let was_fixed =
                |time: u64, cell: usize| (time < now) | (time == 0) | (time == now) & (cell <= bidder.cell);
            best = best.min(match best.front {
                _ if link >= 2 * N => self.corner_bid(&bidder, &self.links[link]),
                0 => self.bid::<true>(&bidder, link, &was_fixed),
                holder => self.contest(&bidder, link, holder, &was_fixed),
            });
        }
        best
    }

    /// Asks memory for a cell and those on its sides.
    #[inline(always)]
    pub fn fetch_sides(&self, cell: usize) {
        for axis in &self.axes {
            self.fetch(cell - axis.stride);
            self.fetch(cell + axis.stride);
        }
    }

    #[inline(always)]
    fn fetch(&self, cell: usize) {
        let cell = self.cells.as_ptr().wrapping_add(cell);
        prefetch(cell);
        // With a pace, it may lie across two cache lines.
        if PACES == 1 {
            prefetch(cell.wrapping_add(1).wrapping_byte_sub(1));
        }
    }

    /// Asks memory for the rest of what a cell's bids will read. Its sides show which way the front goes.
    #[inline(always)]
    pub fn fetch_stencil(&self, cell: usize) {
        let Speeds { values, per_pixel, .. } = self.speeds;
        let (pixel, mut onwards) = (self.cells[cell].pixel(), [0; N]);
        for (onward, axis) in onwards.iter_mut().zip(&self.axes) {
            let way = select(self.cells[cell + axis.stride].front() >= FIXED, -1, 1);
            *onward = way * axis.stride as isize;
            let next = pixel.wrapping_add_signed(way * axis.pixel_stride as isize);
            prefetch(values.as_ptr().wrapping_add(next.wrapping_mul(per_pixel)));
        }
        let fetch = |offset: isize| self.fetch(cell.wrapping_add_signed(offset));
        for axis in 0..N {
            for other in (0..N).filter(|&other| other != axis) {
                fetch(onwards[axis] - onwards[other]);
                if other < axis {
                    fetch(onwards[axis] + onwards[other]);
                }
                if PACES == 1 {
                    fetch(onwards[axis] - 2 * onwards[other]);
                }
            }
        }
    }

    #[inline(always)]
    fn bidder(&self, cell: usize) -> Bidder<N> {
        let bid = self.cells[cell].bid();
        if PACES == 0 {
            return Bidder { cell, bid, label: bid.front - FIXED, speed: 0.0, offsets: None };
        }
        let (Front { label, origin }, pixel) =
            (self.fronts[(bid.front - FIXED - 1) as usize], self.cells[cell].pixel());
        let offsets = origin.map(|origin| {
            let (mut offsets, mut rest) = ([0.0; N], pixel as u32);
            for (axis, Axis { pixel_stride, spacing, .. }) in self.axes.into_iter().enumerate() {
                let index = if axis == N - 1 { rest } else { rest / pixel_stride as u32 };
                rest -= index * pixel_stride as u32;
                offsets[axis] = (f64::from(index) - origin[3 - N + axis]) * spacing;
            }
            offsets
        });
        Bidder { cell, bid, label, speed: self.speeds.at(pixel, label), offsets }
    }

    /// The bid for a neighbour that the front `holder` has bid for already.
    #[inline(always)]
    fn contest(
        &self,
        bidder: &Bidder<N>,
        side: usize,
        holder: u32,
        was_fixed: &impl Fn(u64, usize) -> bool,
    ) -> Bid {
        let bid = self.bid::<false>(bidder, side, was_fixed);
        if PACES == 0 || holder | FIXED == bidder.bid.front || !self.speeds.are_shared {
            return bid;
        }
        bid.min(self.counter_bid(bidder.cell, side, holder, was_fixed))
    }

    /// The holder's new bid, now that it has lost the `rival` cell and has a [`Self::stand_in`] for that.
    #[cold]
    fn counter_bid(
        &self,
        rival: usize,
        side: usize,
        holder: u32,
        was_fixed: &impl Fn(u64, usize) -> bool,
    ) -> Bid {
        if self.fronts[holder as usize - 1].origin.is_none() {
            return Bid::NONE;
        }
        let next = rival.wrapping_add(self.sides[side][0].stride);
        let behind = |side: usize| next.wrapping_sub(self.sides[side][0].stride);
        let times = (0..2 * N).map(|side| (self.own_time(behind(side), holder | FIXED, was_fixed), side));
        times.filter(|&(time, _)| time != u64::MAX).min().map_or(Bid::NONE, |(_, side)| {
            let bid = self.bid::<false>(&self.bidder(behind(side)), side, was_fixed);
            Bid { time: bid.time.max(self.cells[rival].time() + 1), ..bid }
        })
    }

    /// The bid along a diagonal, as in Dijkstra's algorithm.
    #[inline(always)]
    fn corner_bid(&self, bidder: &Bidder<N>, link: &Link<N>) -> Bid {
        let next = &self.cells[bidder.cell.wrapping_add(link.stride)];
        let there = 1.0 / self.speeds.at(next.pixel(), bidder.label);
        let slowness = if bidder.speed > 0.0 { 0.5 * (there + 1.0 / bidder.speed) } else { there };
        let time = f64::from_bits(bidder.bid.time) + squared(link.offsets).sqrt() * slowness;
        let distance =
            |from: [f64; N]| squared::<N>(std::array::from_fn(|axis| from[axis] + link.offsets[axis])).sqrt();
        bid_after(bidder.bid.time, bidder.bid.front, time, bidder.offsets.map_or(f64::INFINITY, distance))
    }

    /// The bid for the neighbour on one side. If it is the `FIRST`, no other neighbour of that one is of any use.
    #[inline(always)]
    fn bid<const FIRST: bool>(
        &self,
        bidder: &Bidder<N>,
        side: usize,
        was_fixed: &impl Fn(u64, usize) -> bool,
    ) -> Bid {
        let steps = &self.sides[side % 8];
        let next = bidder.cell.wrapping_add(steps[0].stride);
        let (now, speed) =
            (f64::from_bits(bidder.bid.time), self.speeds.at(self.cells[next].pixel(), bidder.label));
        let (mut time, mut pace, mut distance) = (0.0, 0.0, f64::INFINITY);
        let mut is_factored = false;
        if let Some(from) = &bidder.offsets {
            let mut offsets = [0.0; N];
            for turn in 0..N {
                offsets[turn] = from[steps[turn].axis % N];
            }
            offsets[0] = offsets[0] * steps[0].sign + steps[0].spacing;
            (distance, is_factored) = (squared(offsets).sqrt(), bidder.bid.pace * speed < DETOUR);
            if is_factored {
                let terms = self.terms::<FIRST, true>(bidder, steps, offsets, was_fixed);
                pace = bidder.bid.pace + solve::<N, FIRST>(terms, distance, speed);
                time = pace * distance;
            }
        }
        if !is_factored {
            time = now
                + solve::<N, FIRST>(
                    self.terms::<FIRST, false>(bidder, steps, [0.0; N], was_fixed),
                    1.0,
                    speed,
                );
            pace = if bidder.offsets.is_some() { time / distance } else { 0.0 };
        }
        // Where the speed jumps, second order overshoots. No step takes longer than at the slower of its ends.
        let slower = if speed < bidder.speed { speed } else { bidder.speed };
        let latest = if PACES == 0 { f64::INFINITY } else { now + steps[0].spacing / slower };
        if (time > now) & (time <= latest) {
            return Bid { time: time.to_bits(), front: bidder.bid.front - FIXED, pace };
        }
        bid_after(bidder.bid.time, bidder.bid.front, time.min(latest), distance)
    }

    /// The one-sided differences at the cell past `steps[0]`: of the time, or if `FACTORED` of the pace, at these
    /// `offsets` from the point. Those give the gradient times the distance.
    #[inline(always)]
    fn terms<const FIRST: bool, const FACTORED: bool>(
        &self,
        bidder: &Bidder<N>,
        steps: &[Step; N],
        offsets: [f64; N],
        was_fixed: &impl Fn(u64, usize) -> bool,
    ) -> [Term; N] {
        let (next, front) = (bidder.cell.wrapping_add(steps[0].stride), bidder.bid.front);
        let value = |cell: usize| {
            if FACTORED { self.cells[cell].pace() } else { f64::from_bits(self.cells[cell].time()) }
        };
        let (own, scale) = (value(bidder.cell), if FACTORED { squared(offsets) } else { 1.0 });
        // `outwards` is the offset in the direction of the difference, which is `rate × (unknown - start)`.
        let term = |outwards: f64, rate: f64, start: f64| match FACTORED {
            true => {
                Term { slope: outwards + scale * rate, base: outwards * own + scale * rate * (own - start) }
            }
            false => Term { slope: rate, base: rate * (own - start) },
        };
        // The start and order of the difference past `far` and `near`. Between equal times, as inside a seed, no
        // front has passed.
        let difference = |near: usize, near_time: u64, far: usize| {
            if PACES == 0 {
                return (value(near), 1);
            }
            let is_second = self.own_time(far, front, &|_, _| true) < near_time;
            let (near, far) = (value(near), value(select(is_second, far, near)));
            (near + (near - far) * (1.0 / 3.0), 1 + usize::from(is_second))
        };

        let mut terms = [Term::default(); N];
        let (start, order) =
            difference(bidder.cell, bidder.bid.time, bidder.cell.wrapping_sub(steps[0].stride));
        terms[0] = term(offsets[0], steps[0].rates[order], start);
        for turn in 1..N {
            let (Step { stride, spacing, ref rates, .. }, offset) = (steps[turn], offsets[turn]);
            let is_on_line = FACTORED && offset.abs() <= 0.5 * spacing;
            let on_line = match is_on_line {
                true => self.line_offset(next, &steps[turn], bidder.label, offset, scale / own).to_bits(),
                false => 0,
            };
            if FIRST {
                terms[turn] = term(f64::from_bits(on_line), 0.0, own);
                continue;
            }
            let times = [
                self.own_time(next - stride, front, was_fixed),
                self.own_time(next + stride, front, was_fixed),
            ];
            let is_after = times[1] < times[0];
            let (time, back) = select(is_after, (times[1], stride), (times[0], stride.wrapping_neg()));
            // A select of floats would be compiled to a branch.
            let outwards = f64::from_bits(offset.to_bits() ^ u64::from(is_after) << 63);
            let is_known = time != u64::MAX;
            let near = select(is_known, next.wrapping_add(back), bidder.cell);
            let (start, order) =
                difference(near, select(is_known, time, 0), near.wrapping_add(select(is_known, back, 0)));
            terms[turn] = term(
                f64::from_bits(select(is_known, outwards.to_bits(), on_line)),
                rates[order - usize::from(!is_known)],
                start,
            );

            let inner = select(offset > 0.0, next.wrapping_sub(stride), next + stride);
            if FACTORED && select(is_known, 0, self.cells[inner].front()) > FIXED && !is_on_line {
                let squared = scale - offset * offset + (offset.abs() - spacing).powi(2);
                if let Some(start) = self.stand_in(inner, squared, own - 0.5 / bidder.speed, was_fixed) {
                    terms[turn] = term(offset.abs(), rates[1], start);
                }
            }
        }
        terms
    }

    /// On the line of pixels that passes nearest to the point, no neighbour across it is upwind, but the time still
    /// slopes. This is the offset from the valley of the times that gives that slope. It is the `offset` from the
    /// point, moved as the rays bend: by the trapezoid rule, the pace has half the gradient of the slowness.
    #[cold]
    fn line_offset(
        &self,
        cell: usize,
        across: &Step,
        label: u32,
        offset: f64,
        squared_over_pace: f64,
    ) -> f64 {
        let slowness =
            |cell: &Cell<PACES>| (cell.front() != FIXED).then(|| 1.0 / self.speeds.at(cell.pixel(), label));
        let sides =
            slowness(&self.cells[cell + across.stride]).zip(slowness(&self.cells[cell - across.stride]));
        let bend = sides.map(|(after, before)| squared_over_pace * 0.25 * (after - before) * across.rates[1]);
        (offset + bend.filter(|bend| bend.is_finite()).unwrap_or(0.0)).abs().min(0.5 * across.spacing)
    }

    /// The pace at which a front would have reached a cell that another took, at this `squared` distance. Without
    /// it, times along the border would lack an axis.
    ///
    /// By the trapezoid rule a pace is half the slowness at its end, plus a `rest` that neighbours share. But it is
    /// not so fast that the front would have won.
    #[cold]
    fn stand_in(
        &self,
        cell: usize,
        squared: f64,
        rest: f64,
        was_fixed: &impl Fn(u64, usize) -> bool,
    ) -> Option<f64> {
        let time = self.cells[cell].time();
        let pace = rest + 0.5 / self.speeds.at(self.cells[cell].pixel(), 1);
        // A label with speeds of its own has to go round the others.
        (self.speeds.are_shared && was_fixed(time, cell) && pace.is_finite())
            .then(|| pace.max(f64::from_bits(time) / squared.sqrt()))
    }

    /// The bits of a cell's time, if it is fixed with this front, and else all ones.
    #[inline(always)]
    fn own_time(&self, cell: usize, front: u32, was_fixed: &impl Fn(u64, usize) -> bool) -> u64 {
        let time = self.cells[cell].time();
        select((self.cells[cell].front() == front) & was_fixed(time, cell), time, u64::MAX)
    }
}

/// The bid of a fixed `front` that is at `now`, for a cell at this `distance` from the front's point.
#[cold]
fn bid_after(now: u64, front: u32, time: f64, distance: f64) -> Bid {
    let pace = time / distance;
    // Rounding must not stop the clock.
    let time = if time <= f64::from_bits(now) { now + 1 } else { time.to_bits() };
    Bid { time, front: front - FIXED, pace }
}

#[inline(always)]
fn squared<const N: usize>(offsets: [f64; N]) -> f64 {
    offsets[1..].iter().fold(offsets[0] * offsets[0], |sum, offset| sum + offset * offset)
}
