//! Measuring the borders of a labelling: how vague they are, how speckled, and how far from the image's edges.

use std::ops::Range;
use std::sync::Mutex;

use ndarray::{Array1, Array2, ArrayViewD};

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::{Runtime, dispatch};

/// The margin of a pixel that has no doubt.
pub const SURE: u16 = u16::MAX;
/// How many pixels from a border the image's contrast is followed.
pub const REACH: usize = 16;
/// Labels that differ by a multiple of this are tallied together.
const TALLIES: usize = 256;
/// Changes of colour are summed in whole numbers of this fraction of a level.
const FRACTIONS: f32 = 16.0;

/// Sums over the faces at which a pixel meets another label, each along its axis. Those of an image's parts add up
/// to those of the whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Borders {
    /// The pixels of each label.
    pub areas: Array1<u64>,
    /// The margins of all pixels.
    pub total_margin: u64,
    /// `[axis][label]`: the faces.
    pub faces: Array2<u64>,
    /// `[axis]`: the margins of their pixels.
    pub margins: Array1<u64>,
    /// `[axis]`: the faces of specks, which are pixels that hardly any neighbour agrees with.
    pub specks: Array1<u64>,
    /// `[axis]`: over the faces of other pixels that are alone along that axis, how far they are from [`SURE`].
    pub sliver_doubts: Array1<u64>,
    /// `[axis][depth]`: the changes of colour at that depth behind a face, as far as its label goes.
    pub changes: Array2<u64>,
    /// `[axis][depth]`: how many those are.
    pub change_counts: Array2<u64>,
}

impl Borders {
    fn new(rank: usize) -> Self {
        Self {
            areas: Array1::zeros(TALLIES),
            total_margin: 0,
            faces: Array2::zeros((rank, TALLIES)),
            margins: Array1::zeros(rank),
            specks: Array1::zeros(rank),
            sliver_doubts: Array1::zeros(rank),
            changes: Array2::zeros((rank, REACH + 1)),
            change_counts: Array2::zeros((rank, REACH + 1)),
        }
    }

    fn add(&mut self, other: &Self) {
        self.areas += &other.areas;
        self.total_margin += other.total_margin;
        self.faces += &other.faces;
        self.margins += &other.margins;
        self.specks += &other.specks;
        self.sliver_doubts += &other.sliver_doubts;
        self.changes += &other.changes;
        self.change_counts += &other.change_counts;
    }
}

/// The [`Borders`] of the pixels in `core`, which has a range for each axis. It looks [`REACH`] pixels beyond.
///
/// Negative labels are masked. Without `margins`, every pixel is sure. `colours` has its channels last.
pub fn survey_borders(
    labels: ArrayViewD<i32>,
    margins: Option<ArrayViewD<u16>>,
    colours: Option<ArrayViewD<u8>>,
    core: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Borders> {
    let grid = Grid::new(labels.shape(), 1)?;
    let (shape, rank) = (grid.shape(), grid.shape().len());
    margins.as_ref().map_or(Ok(()), |margins| ensure_shape("margins", margins.shape(), shape))?;
    let channels = colours.as_ref().map_or(Ok(0), |colours| channels_on(&grid, colours))?;
    ensure!(
        core.len() == rank && core.iter().zip(shape).all(|(span, &side)| !span.is_empty() && span.end <= side),
        "core",
        "is {core:?}; expected a part of {shape:?}"
    );
    let (labels, margins, colours) = (flat(labels), margins.map(flat), colours.map(flat));
    let scene = Scene {
        sides: grid.sides,
        strides: [grid.sides[1] * grid.width(), grid.width(), 1],
        first_axis: 3 - rank,
        labels: &labels,
        margins: margins.as_deref(),
        colours: colours.as_deref().unwrap_or_default(),
        channels,
    };
    let planes = if rank == 3 { core[0].clone() } else { 0..1 };
    let (rows, columns) = (&core[rank - 2], &core[rank - 1]);
    let whole = Mutex::new(Borders::new(rank));
    runtime.map_rows(planes.len() * rows.len(), columns.len(), |part| {
        let (mut own, mut flags) = (Borders::new(rank), vec![false; grid.width()]);
        dispatch!(runtime.simd(), _ => for row in part {
            let (z, y) = (planes.start + row / rows.len(), rows.start + row % rows.len());
            scene.survey_row([z, y], columns.clone(), &mut flags, &mut own);
        });
        whole.lock().expect("no task panics").add(&own);
        Ok(())
    })?;
    Ok(whole.into_inner().expect("no task panics"))
}

/// How many channels `colours` has after the grid's axes.
pub(super) fn channels_on(grid: &Grid, colours: &ArrayViewD<u8>) -> Result<usize> {
    let channels = colours.shape().last().copied().unwrap_or(0);
    ensure_not_empty("image", colours.shape())?;
    ensure_shape("image", colours.shape(), &[grid.shape(), &[channels]].concat())?;
    Ok(channels)
}

struct Scene<'a> {
    sides: [usize; 3],
    strides: [usize; 3],
    /// 1 in an image, which is a volume of one plane.
    first_axis: usize,
    labels: &'a [i32],
    margins: Option<&'a [u16]>,
    colours: &'a [u8],
    channels: usize,
}

impl Scene<'_> {
    #[inline(always)]
    fn survey_row(&self, [z, y]: [usize; 2], columns: Range<usize>, flags: &mut [bool], sums: &mut Borders) {
        let start = z * self.strides[0] + y * self.strides[1];
        let row = &self.labels[start..][..self.sides[2]];
        flags.fill(false);
        flag_changes(&mut flags[1..], &row[1..], row);
        flag_changes(flags, row, &row[1..]);
        for (axis, at) in [z, y].into_iter().enumerate() {
            if at > 0 {
                flag_changes(flags, row, &self.labels[start - self.strides[axis]..]);
            }
            if at + 1 < self.sides[axis] {
                flag_changes(flags, row, &self.labels[start + self.strides[axis]..]);
            }
        }
        let own = &row[columns.clone()];
        sums.total_margin += match self.margins {
            Some(margins) => (own.iter().zip(&margins[start + columns.start..]))
                .map(|(&label, &margin)| if label < 0 { 0 } else { u64::from(margin) })
                .sum(),
            None => own.iter().map(|&label| u64::from(label >= 0)).sum::<u64>() * u64::from(SURE),
        };
        // Up to and with the next flag, the label stays the same.
        let mut x = columns.start;
        for run in flags[columns].split_inclusive(|&flag| flag) {
            x += run.len();
            if let Ok(label) = usize::try_from(row[x - 1]) {
                sums.areas[label % TALLIES] += run.len() as u64;
                if run[run.len() - 1] {
                    self.survey_pixel([z, y, x - 1], start + x - 1, sums);
                }
            }
        }
    }

    #[inline(always)]
    fn survey_pixel(&self, place: [usize; 3], pixel: usize, sums: &mut Borders) {
        let label = self.labels[pixel];
        let margin = self.margins.map_or(SURE, |margins| margins[pixel]);
        let is_speck = self.is_speck(place, label);
        for axis in self.first_axis..3 {
            let (index, stride) = (axis - self.first_axis, self.strides[axis] as isize);
            // The step to each side, and how many pixels lie that way.
            let ways = [(-stride, place[axis]), (stride, self.sides[axis] - 1 - place[axis])];
            let differs = ways.map(|(step, room)| {
                let other = if room > 0 { self.labels[pixel.wrapping_add_signed(step)] } else { -1 };
                other >= 0 && other != label
            });
            for side in (0..2).filter(|&side| differs[side]) {
                sums.faces[[index, label as usize % TALLIES]] += 1;
                sums.margins[index] += u64::from(margin);
                if is_speck {
                    sums.specks[index] += 1;
                } else if differs[1 - side] {
                    sums.sliver_doubts[index] += u64::from(SURE - margin);
                }
                if self.channels > 0 {
                    self.follow_changes(pixel, ways[1 - side], index, sums);
                }
            }
        }
    }

    /// Whether at most a sixth of the 8 or 26 neighbours have its label. Exactly two make it part of a curve.
    #[inline(always)]
    fn is_speck(&self, place: [usize; 3], label: i32) -> bool {
        let [planes, rows, columns] =
            [0, 1, 2].map(|axis| place[axis].saturating_sub(1)..self.sides[axis].min(place[axis] + 2));
        // The pixel itself is about to be counted.
        let (mut alike, mut neighbours) = (-1, -1);
        for z in planes {
            for y in rows.clone() {
                for &other in &self.labels[z * self.strides[0] + y * self.strides[1]..][columns.clone()] {
                    alike += i32::from(other == label);
                    neighbours += i32::from(other >= 0);
                }
            }
            if 6 * alike > 26 {
                return false;
            }
        }
        6 * alike <= neighbours && alike != 2
    }

    /// Adds the change of colour across a pixel's face, and then those on the way into its region.
    #[inline(always)]
    fn follow_changes(&self, pixel: usize, (step, room): (isize, usize), axis: usize, sums: &mut Borders) {
        let colour = |pixel: usize| &self.colours[pixel * self.channels..][..self.channels];
        for depth in 0..=room.min(REACH) {
            let inner = pixel.wrapping_add_signed(step * depth as isize);
            if self.labels[inner] != self.labels[pixel] {
                return;
            }
            let pairs = colour(inner).iter().zip(colour(inner.wrapping_add_signed(-step)));
            let square = pairs.fold(0_u32, |sum, (&a, &b)| sum.wrapping_add(u32::from(a.abs_diff(b)).pow(2)));
            sums.changes[[axis, depth]] += u64::from((FRACTIONS * (square as f32).sqrt()) as u32);
            sums.change_counts[[axis, depth]] += 1;
        }
    }
}

#[inline(always)]
fn flag_changes(flags: &mut [bool], labels: &[i32], others: &[i32]) {
    flags.iter_mut().zip(labels.iter().zip(others)).for_each(|(flag, (a, b))| *flag |= a != b);
}
