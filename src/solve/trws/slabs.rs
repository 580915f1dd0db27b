//! The order of TRW-S, and where it keeps things.
//!
//! One axis is cut into slabs, and each vector lane walks one of them, a *column* across its thickness at a time.
//! A lane runs a few columns behind the one before it, so whatever it needs from that slab is ready. A *site* is
//! the pixels that the lanes are at together, and inside a slab each neighbour is a fixed number of sites away.

use std::ops::Range;

use crate::grid::Grid;
use crate::model::ABSENT;

/// Slabs come in multiples of this, which fills two of the widest vectors,
const SLABS: usize = 32;
/// as long as they are this thick. Full HD then has 128, which keep 16 threads busy under AVX2.
const THICKNESS: usize = 14;

pub(super) struct Slabs {
    grid: Grid,
    /// The axis that is cut, then the others.
    pub axes: [usize; 3],
    pub thickness: usize,
    /// Columns in a slab.
    pub length: usize,
    /// How many columns a lane runs behind the one before it. No neighbour is as far away.
    pub lag: usize,
    /// Columns that it takes all lanes to finish.
    pub columns: usize,
    pub lanes: usize,
    pub groups: usize,
    /// The edges that a site keeps, one for each direction.
    pub links: Vec<Link>,
    /// Those that lead from a slab's last plane, its *tail*, to the next slab's first, its *head*.
    pub crossings: Vec<Crossing>,
    /// For each plane, the neighbours that are visited earlier, and later.
    pub neighbours: Vec<[Vec<Neighbour>; 2]>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    /// Along `axes`, and never towards the previous slab.
    offset: [isize; 3],
    /// Whether that is against the grid's direction.
    is_reversed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub link: usize,
    /// How many columns further on the head is than the tail, in the grid.
    pub shift: isize,
}

/// Where a site finds a neighbour's label and the edge to it: this far from its own, or in the ghost.
#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    pub label: isize,
    pub edge: isize,
    pub is_ghost: bool,
    /// Whether it is the edge's first pixel.
    pub is_first: bool,
}

impl Slabs {
    /// `lanes` only groups the slabs: the order, and so the result, depends on the grid alone.
    pub fn new(grid: &Grid, lanes: usize) -> Self {
        let work = |axis| {
            let slabs = Self::along(grid, axis, 16);
            // One more group stands for the time that many threads would take.
            (slabs.groups.max(2) + 1) * slabs.columns * slabs.thickness
        };
        Self::along(grid, (0..3).min_by_key(|&axis| work(axis)).expect("there are axes"), lanes)
    }

    fn along(grid: &Grid, axis: usize, lanes: usize) -> Self {
        let (side, axes) = (grid.sides[axis], [[0, 1, 2], [1, 0, 2], [2, 0, 1]][axis]);
        let thickness = side.div_ceil(SLABS * (side / (SLABS * THICKNESS)).max(1));
        let link = |offset: [isize; 3]| {
            let is_reversed = offset[axis] < 0;
            Link {
                offset: axes.map(|axis| if is_reversed { -offset[axis] } else { offset[axis] }),
                is_reversed,
            }
        };
        let links: Vec<Link> = grid.directions().iter().map(|direction| link(direction.offset)).collect();
        let shift = |offset: [isize; 3]| offset[1] * grid.sides[axes[2]] as isize + offset[2];
        let crossing = links.iter().enumerate().filter(|(_, link)| link.offset[0] > 0);
        let crossings: Vec<_> =
            crossing.map(|(index, link)| Crossing { link: index, shift: shift(link.offset) }).collect();
        let lag = 1 + crossings.iter().map(|crossing| crossing.shift.unsigned_abs()).max().unwrap_or(0);

        let neighbours_in = |plane: usize| {
            let mut neighbours = [Vec::new(), Vec::new()];
            for ((index, link), sign) in (0..).zip(&links).flat_map(|link| [(link, 1), (link, -1)]) {
                let [across, down, right] = link.offset.map(|step| sign * step);
                let (slab, is_first) = (
                    (plane as isize + across).div_euclid(thickness as isize),
                    (sign < 0) != link.is_reversed,
                );
                let site = shift([across, down, right]) * thickness as isize + across;
                let edge = index + if sign < 0 { site * links.len() as isize } else { 0 };
                neighbours[usize::from((slab, down, right, across) > (0, 0, 0, 0))].push(match slab {
                    -1 => Neighbour { label: index, edge: index, is_ghost: true, is_first },
                    _ => Neighbour { label: site, edge, is_ghost: false, is_first },
                });
            }
            neighbours
        };
        let neighbours = (0..thickness).map(neighbours_in).collect();
        let (length, groups) = (grid.pixels() / side, side.div_ceil(thickness).div_ceil(lanes));
        let columns = length + (lanes - 1) * lag;
        Self {
            grid: grid.clone(),
            axes,
            thickness,
            length,
            lag,
            columns,
            lanes,
            groups,
            links,
            crossings,
            neighbours,
        }
    }

    /// Columns before and after the real ones, for neighbours that lie outside the grid.
    fn margin(&self) -> usize {
        2 * self.lag + if self.grid.sides[self.axes[1]] > 1 { self.grid.sides[self.axes[2]] + 1 } else { 0 }
    }

    #[inline(always)]
    pub fn site(&self, column: usize, plane: usize) -> usize {
        self.margin().wrapping_add(column) * self.thickness + plane
    }

    /// The site after all others, where a head's edges from the previous slab are put in its own lanes.
    pub fn ghost(&self) -> usize {
        self.site(self.columns + self.margin(), 0)
    }

    /// Writes the pixels of a column's sites, each moved by `offset`, as `[plane][lane]`.
    fn moved_pixels(&self, (group, column): (usize, usize), offset: [isize; 3], out: &mut [usize]) {
        let (cut, inner) = (self.axes[0], self.grid.sides[self.axes[2]]);
        let (side, stride): (_, usize) = (self.grid.sides[cut], self.grid.sides[cut + 1..].iter().product());
        out.fill(ABSENT);
        for lane in 0..self.lanes {
            let Some(column) = column.checked_sub(lane * self.lag).filter(|&column| column < self.length)
            else {
                continue;
            };
            let mut position = [0; 3];
            position[self.axes[1]] = (column / inner).wrapping_add_signed(offset[1]);
            position[self.axes[2]] = (column % inner).wrapping_add_signed(offset[2]);
            let Some(start) = self.grid.pixel(position) else { continue };
            let first = (group * self.lanes + lane) * self.thickness + offset[0] as usize;
            (first..side)
                .zip(out.chunks_exact_mut(self.lanes))
                .for_each(|(index, site)| site[lane] = start + index * stride);
        }
    }

    /// Writes the pixels of a group's column, as `[plane][lane]`.
    pub fn pixels(&self, group: usize, column: usize, out: &mut [usize]) {
        self.moved_pixels((group, column), [0; 3], out);
    }

    /// Likewise for the first pixel of each site's edge along `link`.
    pub fn first_pixels(&self, group: usize, column: usize, link: Link, out: &mut [usize]) {
        self.moved_pixels((group, column), if link.is_reversed { link.offset } else { [0; 3] }, out);
    }

    /// The columns that each group walks in each step of a forward pass. A group needs only what the one before
    /// it did in earlier steps, so those of one step can run at once.
    pub fn schedule(&self, columns_at_once: usize) -> impl Iterator<Item = Vec<Range<usize>>> {
        let delay = self.lanes * self.lag + columns_at_once;
        (0..self.columns + (self.groups - 1) * delay).step_by(columns_at_once).map(move |time| {
            let column = |group: usize, time: usize| time.saturating_sub(group * delay).min(self.columns);
            (0..self.groups).map(|group| column(group, time)..column(group, time + columns_at_once)).collect()
        })
    }
}
