//! Measuring the borders of a labelling: how long, how vague and how speckled they are.

use std::ops::Range;
use std::sync::Mutex;

use ndarray::{Array1, Array2, ArrayViewD};

use super::part::Part;
use crate::error::{Result, ensure_shape};
use crate::grid::flat;
use crate::runtime::{Runtime, dispatch};

/// The margin of a pixel that has no doubt.
pub const SURE: u16 = u16::MAX;
/// Labels that differ by a multiple of this are tallied together.
const TALLIES: usize = 256;

/// Sums over the faces at which a pixel meets another label. Those of an image's parts add up to the whole's.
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
        }
    }

    fn add(&mut self, other: &Self) {
        self.areas += &other.areas;
        self.total_margin += other.total_margin;
        self.faces += &other.faces;
        self.margins += &other.margins;
        self.specks += &other.specks;
        self.sliver_doubts += &other.sliver_doubts;
    }
}

/// The [`Borders`] of the pixels in `core`, which has a range for each axis.
///
/// Negative labels are masked. Without `margins`, every pixel is sure.
pub fn survey_borders(
    labels: ArrayViewD<i32>,
    margins: Option<ArrayViewD<u16>>,
    core: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Borders> {
    margins.as_ref().map_or(Ok(()), |margins| ensure_shape("margins", margins.shape(), labels.shape()))?;
    let (part, margins) = (Part::new(labels, core)?, margins.map(flat));
    let width = part.columns.len();
    let whole = Mutex::new(Borders::new(part.rank()));
    runtime.map_rows(part.rows(), width, |rows| {
        let (mut sums, mut scratch) =
            (Borders::new(part.rank()), Scratch::new(part.grid.width(), part.rank()));
        let sure = vec![SURE; width];
        dispatch!(runtime.simd(), _ => for row in rows {
            let place = part.place(row);
            let first = part.start(place) + part.columns.start;
            let margins = margins.as_ref().map_or(&sure[..], |margins| &margins[first..][..width]);
            scratch.survey_row(&part, place, margins, &mut sums);
        });
        whole.lock().expect("no task panics").add(&sums);
        Ok(())
    })?;
    Ok(whole.into_inner().expect("no task panics"))
}

/// Values for each pixel of a row.
struct Scratch {
    /// The row's labels, between two masked ones.
    padded: Vec<i32>,
    alike: Vec<i32>,
    neighbours: Vec<i32>,
    is_speck: Vec<bool>,
    /// `[axis][column]`.
    faces: Vec<Vec<u8>>,
    ends: Vec<usize>,
}

impl Scratch {
    fn new(width: usize, rank: usize) -> Self {
        Self {
            padded: vec![-1; width + 2],
            alike: vec![0; width],
            neighbours: vec![0; width],
            is_speck: vec![false; width],
            faces: vec![vec![0; width]; rank],
            ends: vec![0; width + 1],
        }
    }

    #[inline(always)]
    fn survey_row(&mut self, part: &Part, place: [usize; 2], margins: &[u16], sums: &mut Borders) {
        let (row, Range { start, end }) = (part.row(place), part.columns.clone());
        let own = &row[start..end];
        self.padded[1..=row.len()].copy_from_slice(row);
        self.flag_specks(part, place);
        for (axis, faces) in self.faces.iter_mut().enumerate() {
            let [before, after] = part.beside(place, axis, &self.padded).map(|row| &row[start..end]);
            let (mut margin_sum, mut specks, mut doubts) = (0, 0, 0);
            let pixels = own.iter().zip(margins).zip(&self.is_speck[start..end]);
            for (((&label, &margin), &is_speck), ((&before, &after), faces)) in
                pixels.zip(before.iter().zip(after).zip(faces))
            {
                let differs = |other: i32| u32::from((label >= 0) & (other >= 0) & (other != label));
                let count = differs(before) + differs(after);
                *faces = count as u8;
                margin_sum += u64::from(count * u32::from(margin));
                specks += u64::from(count * u32::from(is_speck));
                doubts += u64::from((count & 2) * u32::from(!is_speck) * u32::from(SURE - margin));
            }
            sums.margins[axis] += margin_sum;
            sums.specks[axis] += specks;
            sums.sliver_doubts[axis] += doubts;
        }
        let known =
            own.iter().zip(margins).map(|(&label, &margin)| u64::from(margin) * u64::from(label >= 0));
        sums.total_margin += known.sum::<u64>();
        self.tally(own, start, sums);
    }

    /// Flags the specks: at most a sixth of the 8 or 26 neighbours agree. Exactly two make a pixel part of a curve.
    #[inline(always)]
    fn flag_specks(&mut self, part: &Part, [z, y]: [usize; 2]) {
        let (Self { alike, neighbours, is_speck, .. }, row) = (self, part.row([z, y]));
        // Each pixel is about to be counted as its own neighbour.
        alike.fill(-1);
        neighbours.fill(-1);
        let around = |at: usize, axis: usize| at.saturating_sub(1)..part.grid.sides[axis].min(at + 2);
        for place in around(z, 0).flat_map(|z| around(y, 1).map(move |y| [z, y])) {
            for (own, theirs) in [(0, 0), (0, 1), (1, 0)] {
                let pairs = row[own..].iter().zip(&part.row(place)[theirs..]);
                for ((alike, neighbours), (label, other)) in
                    alike[own..].iter_mut().zip(&mut neighbours[own..]).zip(pairs)
                {
                    *alike += i32::from(other == label);
                    *neighbours += i32::from(*other >= 0);
                }
            }
        }
        for (is_speck, (&alike, &neighbours)) in is_speck.iter_mut().zip(alike.iter().zip(&*neighbours)) {
            *is_speck = (6 * alike <= neighbours) & (alike != 2);
        }
    }

    /// Adds each run of one label, which starts at column `start`, to that label's area and faces.
    #[inline(always)]
    fn tally(&mut self, own: &[i32], start: usize, sums: &mut Borders) {
        // Listing the runs first spares a branch that speckle would make unpredictable.
        let mut runs = 0;
        for (x, (label, next)) in own.iter().zip(&self.padded[start + 2..]).enumerate() {
            self.ends[runs] = x + 1;
            runs += usize::from((label != next) | (x + 1 == own.len()));
        }
        let mut from = 0;
        for &to in &self.ends[..runs] {
            if let Ok(label) = usize::try_from(own[from]) {
                sums.areas[label % TALLIES] += (to - from) as u64;
                for (axis, faces) in self.faces.iter().enumerate() {
                    sums.faces[[axis, label % TALLIES]] +=
                        faces[from..to].iter().map(|&count| u64::from(count)).sum::<u64>();
                }
            }
            from = to;
        }
    }
}
