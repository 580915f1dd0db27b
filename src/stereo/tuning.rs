//! Every constant that was tuned on benchmark scenes, other than the kernels' costs.

/// A truncated linear smoothness term, in the matching cost's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Smoothness {
    pub slope: u8,
    /// Between like pixels.
    pub cap: u8,
    /// Across an edge of the image, where disparity may jump.
    pub cap_across_edges: u8,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fast {
    pub cells: Smoothness,
    pub pixels: Smoothness,
    /// A step in intensity is an edge from this size,
    pub least_edge: f32,
    /// or from this many deviations of the noise.
    pub edge_over_noise: f32,
    /// Good matches have beliefs near 15, and chance matches of textures near 60.
    pub worst_belief: usize,
    /// Of the 25 cells around a believable one, this many agree with it.
    pub support: u8,
    /// A cell keeps its own disparity if its belief lies this far below any rival's.
    pub clear_margin: u8,
    /// A gap is an occlusion if a step in depth explains this share of its width.
    pub occluded: f32,
    /// The pair is halved until the search over every disparity has at most this many costs, of a byte each.
    pub largest_search: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Accurate {
    /// For each view on its own,
    pub each_view: Smoothness,
    /// and for the left one once it knows what is occluded.
    pub last: Smoothness,
    /// The cap falls by a factor e over this many levels of colour, times the root of the noise.
    pub edge: f32,
    /// What a pixel pays for leaving the fast quality's disparity.
    pub first_match: u8,
    /// Surfaces are smoothed where they bend less than this, in pixels of disparity.
    pub bend: f32,
    /// The σ of the blur on the colours that find edges.
    pub guide_blur: f64,
    pub support: u8,
    pub largest_search: usize,
    /// Exposures differ if equal ranks of intensity are this far apart on average.
    pub other_exposure: f64,
    /// Noise shows in how many of a census's 16 bits differ between matches. Each count has a σ to blur by.
    pub blur_for_bits: [(f64, f64); 5],
    /// The light on the two views is compared in cells of this many pixels,
    pub light_cell: usize,
    /// and smoothed over this many cells.
    pub light_blur: f64,
}

/// How planes are found. A margin is how far a cell's belief lies below any rival's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Planes {
    /// Grids of this many windows a side propose them.
    pub windows: [usize; 2],
    /// A cell's weight grows from 0 to 1 between these margins.
    pub margins: (u8, u8),
    /// What its belief has beyond this is taken off its margin.
    pub good_match: u8,
    /// A plane costs a block this for each pixel of disparity between them, up to `farthest`.
    pub per_pixel: f32,
    pub farthest: f32,
    /// What a change of plane costs, between like blocks and across edges.
    pub border: (u8, u8),
    /// That falls by a factor e over this many levels.
    pub edge: f32,
}

/// How the range of disparities is estimated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Range {
    /// A thumbnail's cell pays this for each of the last few doublings of its disparity.
    pub per_doubling: u8,
    pub doublings: usize,
    /// Thin objects are searched for at this width or less, in so many rows.
    pub widest: usize,
    pub rows: usize,
    /// There a cell pays this for leaving the thumbnail's range,
    pub beyond: u8,
    /// and so many that agree are an object.
    pub fewest: usize,
}

/// What it costs a cell to go against each kind of [`Priors`](super::Priors).
#[derive(Clone, Copy, Debug)]
pub(super) struct Trust {
    pub hint: u8,
    /// A hint spreads over this many pixels in the search, and then over this many doubtful ones,
    pub hint_reach: (usize, usize),
    /// and has no say from this difference in intensity on.
    pub hint_fading: u8,
    /// The share of an unchanged pixel's confidence that comes from the frame before.
    pub memory: f32,
}

/// When to look for a fault in the input. The first four are shares of valid pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Doubt {
    /// Most good pairs skip the costlier tests on this alone.
    pub healthy: f64,
    pub aligned: f64,
    pub doubtful: f64,
    pub failed: f64,
    /// Disparities outside the range leave at least this share of the pixels at its ends.
    pub piled_up: f64,
    /// A rig is vertical if the transposed pair has at most this share of the misfit.
    pub vertical: f64,
    /// Smaller images have too few pixels to judge by.
    pub smallest_side: usize,
    /// No change of exposure makes one image's steps this many times the other's.
    pub other_scale: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    pub fast: Fast,
    pub accurate: Accurate,
    pub planes: Planes,
    pub range: Range,
    pub priors: Trust,
    pub doubt: Doubt,
    /// Ranges are estimated at this width or less.
    pub thumbnail_width: usize,
    /// A pair in chunks is halved as often as the whole would be, up to this side. A larger one should not lose more.
    pub largest_side: usize,
}

pub(super) const TUNING: Tuning = Tuning {
    fast: Fast {
        cells: Smoothness { slope: 3, cap: 48, cap_across_edges: 8 },
        pixels: Smoothness { slope: 16, cap: 128, cap_across_edges: 4 },
        least_edge: 10.0,
        edge_over_noise: 3.5,
        worst_belief: 56,
        support: 11,
        clear_margin: 10,
        occluded: 0.4,
        largest_search: 1 << 26,
    },
    accurate: Accurate {
        each_view: Smoothness { slope: 4, cap: 42, cap_across_edges: 5 },
        last: Smoothness { slope: 7, cap: 64, cap_across_edges: 4 },
        edge: 3.0,
        first_match: 1,
        bend: 0.9,
        guide_blur: 0.9,
        support: 12,
        largest_search: 1 << 31,
        other_exposure: 8.0,
        blur_for_bits: [(3.6, 0.4), (3.8, 0.5), (4.6, 0.65), (5.5, 1.25), (6.4, 2.2)],
        light_cell: 16,
        light_blur: 4.0,
    },
    planes: Planes {
        windows: [2, 8],
        margins: (5, 50),
        good_match: 16,
        per_pixel: 12.0,
        farthest: 2.3,
        border: (54, 2),
        edge: 6.0,
    },
    range: Range { per_doubling: 2, doublings: 4, widest: 1024, rows: 128, beyond: 2, fewest: 16 },
    priors: Trust { hint: 12, hint_reach: (4, 6), hint_fading: 32, memory: 0.7 },
    doubt: Doubt {
        healthy: 0.9,
        aligned: 0.8,
        doubtful: 0.65,
        failed: 0.3,
        piled_up: 0.15,
        vertical: 0.75,
        smallest_side: 24,
        other_scale: 64.0,
    },
    thumbnail_width: 256,
    largest_side: 1 << 14,
};

impl Smoothness {
    pub fn pairwise(self) -> crate::Pairwise {
        crate::Pairwise::Linear { slope: self.slope.into(), cap: Some(self.cap.into()) }
    }
}
