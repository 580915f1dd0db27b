//! Every constant that was tuned on benchmark scenes, other than the confidence's `odds`.

use super::confidence::Odds;
use super::least_squares::Fit;
use super::odds::{ACCURATE_ODDS, FAST_ODDS, FASTEST_ODDS, FASTEST_VOLUME_ODDS, VOLUME_ODDS};
use super::search::Slowest;
use super::variational::Refinement;
use crate::Pairwise;
use crate::image::survey::SAMPLES;

/// `[down, right, u, v]`: the vector of the block that far away, plus `(u, v)`.
#[rustfmt::skip]
const MOVES: [[i16; 4]; 13] = [
    [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, -1, 0], [0, 0, 0, 1], [0, 0, 0, -1],
    [0, 1, 0, 0], [0, -1, 0, 0], [1, 0, 0, 0], [-1, 0, 0, 0],
    [2, 2, 0, 0], [2, -2, 0, 0], [-2, 2, 0, 0], [-2, -2, 0, 0],
];

/// How blocks choose whole vectors. Costs are in differing bits, of which chance gives 64.
pub(super) struct Matching {
    /// A block's own vector, and those a pixel from it.
    pub steps: &'static [[i16; 4]],
    /// Also those of its four neighbours.
    pub near: &'static [[i16; 4]],
    /// Also those two blocks away.
    pub far: &'static [[i16; 4]],
    /// The coarsest level tries every vector up to a third of its short side, or up to this.
    pub least_first_radius: u8,
    pub slowest: Slowest,
    pub smoothness: Pairwise,
    pub worst_cost: u8,
    pub unseen_cost: u8,
    /// Pixels take their block's new vector if it is further than this from theirs.
    pub snap: f32,
    /// Blank areas would match by their noise, so the census ignores differences within its deviation, up to this
    /// many grey levels.
    pub largest_margin: f32,
    /// The refinement believes in no more noise than this, since fine texture is measured as noise too.
    pub largest_noise: f32,
    /// The share of the noise that survives halving.
    pub halved_noise: f32,
}

pub(super) const MATCHING: Matching = Matching {
    steps: MOVES.split_at(5).0,
    near: MOVES.split_at(9).0,
    far: &MOVES,
    least_first_radius: 11,
    slowest: Slowest { radius: 2, rounding: 0.5, most: 4 },
    smoothness: Pairwise::Linear { slope: 2.0, cap: Some(12.0) },
    worst_cost: 56,
    unseen_cost: 20,
    snap: 0.7,
    largest_margin: 1.0,
    largest_noise: 4.0,
    halved_noise: 0.45,
};

/// Which matches survive, and how the motion between them is filled in. Lengths are in blocks.
pub(super) struct Interpolation {
    /// A match's evidence is the bits by which its cost is under this share of its block's detail.
    pub expected_cost: f32,
    /// A block's support is its evidence, and this share of its neighbours' support,
    pub passed_on: f32,
    /// of which only half crosses a step of this many pixels in the motion.
    pub motion_edge: f32,
    /// A match needs this much support for each pixel of its speed.
    pub support_for_speed: f32,
    /// In the motion's slope, a match weighs its evidence and this much more,
    pub least_evidence: f32,
    /// against this much for no slope.
    pub flatness: f32,
    /// The slope is followed ever less, up to this far in all.
    pub furthest: f32,
    /// A step of one grey level is this long.
    pub grey_level_length: f32,
    /// A seed is this much further away for each pixel of its speed, up to so much.
    pub handicap: (f32, f32),
}

pub(super) const INTERPOLATION: Interpolation = Interpolation {
    expected_cost: 0.6,
    passed_on: 0.9,
    motion_edge: 2.0,
    support_for_speed: 3.0,
    least_evidence: 2.0,
    flatness: 300.0,
    furthest: 60.0,
    grey_level_length: 1.0,
    handicap: (0.4, 20.0),
};

/// When a level's changes are taken back.
pub(super) struct FallingBack {
    /// The σ, in blocks, of the window in which the residuals' variances are compared.
    pub window: f32,
    /// By how many squared grey levels the new one must be larger.
    pub margin: f32,
    /// The old one is just noise up to this many times the noise's variance, which both frames have,
    pub noise: f32,
    /// if the frame's own variance in a block is under this many times it.
    pub detail: f32,
}

pub(super) const FALLING_BACK: FallingBack =
    FallingBack { window: 4.0, margin: 4.0, noise: 3.0, detail: 2.0 };

/// The weighted median at motion borders.
pub(super) struct Borders {
    /// It runs where the flow's second difference over its reach is more than this.
    pub least_bend: f32,
    /// Pixels between its taps.
    pub stride: isize,
    /// A tap's weight falls by a factor of e for this difference in grey levels,
    pub grey: f32,
    /// for this residual,
    pub residual: f32,
    /// and for this convergence of the flow.
    pub convergence: f32,
    pub bisections: usize,
}

pub(super) const BORDERS: Borders =
    Borders { least_bend: 1.0, stride: 3, grey: 8.0, residual: 10.0, convergence: 0.5, bisections: 3 };

/// The weights of least squares, in images and volumes.
pub(super) struct LeastSquares {
    /// The σ, in cells, over which the brightness and the residual's variance are taken as constant.
    pub local: f32,
    /// That variance is taken for this much more, in squared grey levels.
    pub least_variance: f32,
}

pub(super) const LEAST_SQUARES: LeastSquares = LeastSquares { local: 1.2, least_variance: 0.3 };

/// The last step of the accurate quality.
pub(super) struct Polish {
    pub narrow: Fit,
    pub wide: Fit,
    /// The fits count equally where the wide one's squared residuals are larger by this many variances a cell.
    pub tolerated_loss: f32,
    /// A change of this many pixels is halved, and longer ones fade: they are the blur of a motion border.
    pub longest: f32,
}

pub(super) const POLISH: Polish = Polish {
    narrow: Fit { smoothing: 0.0, window: 1.25, step: 0.05, steps: 2 },
    wide: Fit { smoothing: 4.0, window: 4.0, step: 0.05, steps: 1 },
    tolerated_loss: 0.8,
    longest: 0.4,
};

/// How volumes are registered.
pub(super) struct Registration {
    /// An axis is halved while it has this many voxels,
    pub shortest_side: usize,
    /// and its spacing is within this factor of the finest.
    pub anisotropy: f64,
    /// The flow has no more detail than the voxels of this level.
    pub finest_cells: usize,
    pub fit: Fit,
}

pub(super) const REGISTRATION: Registration = Registration {
    shortest_side: 12,
    anisotropy: 1.5,
    finest_cells: 2,
    fit: Fit { smoothing: 0.7, window: 1.0, step: 0.15, steps: 5 },
};

/// Frames share a scale if their own are within this many grey levels of each other.
pub(super) const SAME_EXPOSURE: f64 = 48.0;

/// What a quality spends.
pub(super) struct Effort {
    /// Peak working memory.
    pub bytes_per_pixel: usize,
    /// The pixels of each frame that its scale and noise are measured on.
    pub samples: usize,
    /// Images are halved until their short side is under this.
    pub coarsest_side: usize,
    /// The halvings from full size to the last level. The flow is enlarged from there.
    pub last_level: usize,
    /// From the last level up. The last of these is for all coarser ones too.
    pub levels: &'static [Level],
    pub odds: &'static Odds<8>,
    /// The warps of a volume at full size, at half of it, and on the other levels.
    pub volume_warps: [usize; 3],
    pub volume_odds: &'static Odds<5>,
}

/// What a level of an image does.
pub(super) struct Level {
    pub search: Option<Searching>,
    pub steps: &'static [Step],
}

/// How far a level's blocks look, in its pixels.
#[derive(Clone, Copy)]
pub(super) struct Searching {
    /// Around their own vector, if at all.
    pub radius: u8,
    /// They try every so many rows there.
    pub stride: u8,
    /// Whether a repeated pattern takes its slowest match. On fine levels that would hold back fast objects.
    pub favours_slow: bool,
    /// How often they then choose between their neighbours' vectors.
    pub rounds: usize,
}

/// A way to improve each pixel's vector.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Refine(Refinement),
    /// Needs a search on its level.
    FallBack,
    Sharpen,
    Polish,
}

const NEAR: Searching = Searching { radius: 0, stride: 2, favours_slow: false, rounds: 1 };
const WIDE: Searching = Searching { radius: 7, rounds: 2, ..NEAR };
const WIDEST: Searching = Searching { radius: 15, rounds: 3, ..NEAR };

const THOROUGH: Refinement = Refinement {
    smoothness: 0.6,
    edge: 40.0,
    noise: 0.5,
    epsilons: [0.03, 1e-4],
    fixed_point_iterations: 4,
    sor_sweeps: 5,
    omega: 1.9,
    blur: 0.3,
    halo: 8,
};
const QUICK: Refinement =
    Refinement { edge: 25.0, fixed_point_iterations: 2, sor_sweeps: 4, halo: 6, ..THOROUGH };
/// So few sweeps converge only with a softer penalty on the flow's slope.
const QUICKEST: Refinement = Refinement { epsilons: [0.03, 1e-3], blur: 0.0, ..QUICK };
const COARSE: Step = Step::Refine(THOROUGH);
const FINE: Step =
    Step::Refine(Refinement { smoothness: 1.2, noise: 2.0, fixed_point_iterations: 2, ..THOROUGH });

pub(super) const FASTEST: Effort = Effort {
    bytes_per_pixel: 32,
    samples: SAMPLES / 4,
    coarsest_side: 32,
    last_level: 2,
    levels: &[
        Level {
            search: None,
            steps: &[Step::Refine(Refinement { noise: 1.0, sor_sweeps: 3, halo: 4, ..QUICKEST })],
        },
        Level {
            search: Some(Searching { favours_slow: true, rounds: 1, ..WIDE }),
            steps: &[Step::Refine(QUICKEST)],
        },
    ],
    odds: &FASTEST_ODDS,
    volume_warps: [0, 2, 4],
    volume_odds: &FASTEST_VOLUME_ODDS,
};

pub(super) const FAST: Effort = Effort {
    bytes_per_pixel: 64,
    samples: SAMPLES,
    coarsest_side: 64,
    last_level: 0,
    levels: &[
        Level {
            search: None,
            steps: &[Step::Refine(Refinement {
                smoothness: 0.45,
                noise: 3.0,
                halo: 4,
                fixed_point_iterations: 1,
                sor_sweeps: 5,
                blur: 0.0,
                ..QUICK
            })],
        },
        Level { search: Some(NEAR), steps: &[Step::Refine(Refinement { halo: 4, ..QUICK })] },
        Level {
            search: Some(Searching { favours_slow: true, ..WIDE }),
            steps: &[Step::Refine(Refinement { noise: 3.0, fixed_point_iterations: 3, ..QUICK })],
        },
        Level {
            search: Some(Searching { favours_slow: true, rounds: 3, ..WIDE }),
            steps: &[Step::Refine(QUICK); 2],
        },
    ],
    odds: &FAST_ODDS,
    volume_warps: [1, 3, 5],
    volume_odds: &VOLUME_ODDS,
};

pub(super) const ACCURATE: Effort = Effort {
    bytes_per_pixel: 128,
    samples: SAMPLES,
    coarsest_side: 64,
    last_level: 0,
    levels: &[
        Level { search: Some(WIDE), steps: &[FINE, Step::FallBack, Step::Sharpen, FINE, Step::Polish] },
        Level { search: Some(WIDEST), steps: &[COARSE, Step::FallBack, COARSE] },
        Level { search: Some(Searching { favours_slow: true, ..WIDEST }), steps: &[COARSE; 2] },
    ],
    odds: &ACCURATE_ODDS,
    volume_warps: [3, 4, 6],
    volume_odds: &VOLUME_ODDS,
};
