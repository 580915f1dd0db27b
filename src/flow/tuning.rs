//! Every constant that was tuned on benchmark scenes.

use super::variational::Refinement;
use crate::Pairwise;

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
    /// Of the wide search.
    pub radius: u8,
    pub smoothness: Pairwise,
    pub worst_cost: u8,
    pub unseen_cost: u8,
    /// Blank areas would match by their noise, so the census ignores differences within two deviations of it,
    /// up to this many grey levels.
    pub largest_margin: f64,
    /// The share of the noise that survives halving.
    pub halved_noise: f64,
    /// When occlusions are filled, a step of one grey level is as long as this many blocks.
    pub grey_level_length: f64,
}

pub(super) const MATCHING: Matching = Matching {
    steps: MOVES.split_at(5).0,
    near: MOVES.split_at(9).0,
    far: &MOVES,
    radius: 12,
    smoothness: Pairwise::Linear { slope: 2.0, cap: Some(12.0) },
    worst_cost: 56,
    unseen_cost: 20,
    largest_margin: 1.0,
    halved_noise: 0.45,
    grey_level_length: 0.4,
};

/// The pair is halved until its short side is under this.
pub(super) const COARSEST_SIDE: usize = 32;

/// Frames share a scale if their own are within this many grey levels of each other.
pub(super) const SAME_EXPOSURE: f64 = 48.0;

/// What a quality spends.
pub(super) struct Effort {
    /// The last level with whole vectors. The coarser ones also search widely.
    pub finest_search: usize,
    /// How often blocks choose between their neighbours' vectors on that level,
    pub finest_rounds: usize,
    /// and on the coarser ones.
    pub coarse_rounds: usize,
    /// The warps at full size,
    pub finest_warps: &'static [Refinement],
    /// and on the other levels.
    pub coarse_warps: &'static [Refinement],
}

const WARP: Refinement = Refinement {
    gain: 1.0,
    smoothness: 0.8,
    edges: 0.017,
    noise: 3.0,
    epsilons: [0.03, 1e-4],
    fixed_point_iterations: 4,
    sor_sweeps: 5,
    omega: 1.9,
    blur: 0.3,
};

/// Few sweeps converge only with less smoothing.
const QUICK_WARP: Refinement =
    Refinement { smoothness: 0.6, edges: 0.028, fixed_point_iterations: 3, ..WARP };

pub(super) const FAST: Effort = Effort {
    finest_search: 1,
    finest_rounds: 1,
    coarse_rounds: 2,
    finest_warps: &[Refinement { fixed_point_iterations: 1, sor_sweeps: 4, blur: 0.0, ..QUICK_WARP }],
    coarse_warps: &[QUICK_WARP],
};

pub(super) const ACCURATE: Effort = Effort {
    finest_search: 0,
    finest_rounds: 3,
    coarse_rounds: 4,
    finest_warps: &[Refinement { smoothness: 1.2, ..WARP }; 2],
    coarse_warps: &[WARP; 3],
};
