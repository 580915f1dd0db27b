//! The confidence's regressions, which hold only for the recipes in `tuning` that they were fitted to.
//!
//! They have the highest likelihood for whether the error is under 1 pixel, and with other offsets and less weight,
//! under 0.4 and 3. Those of images were fitted to flow and stereo benchmarks, moving layers of photographs, blank
//! cards, small fast objects and unrelated pairs. Those of volumes were fitted to deformed scans and textures under
//! noise, sliding halves and unrelated pairs.

use super::confidence::{Factor, Odds};

/// For a block's four `Fits`, and then from its `Matches`: whether it is good, its cost, its detail and its support.
const IMAGE_FLOORS: [f32; 8] = [0.3, 0.005, 0.05, 5.0, 1.0, 20.0, 1.0, 20.0];
/// For the five `Equations::clues`.
const VOLUME_FLOORS: [f32; 5] = [1.0, 1.0, 0.05, 0.03, 0.1];

#[rustfmt::skip]
pub(super) const FASTEST_ODDS: Odds<8> = Odds {
    floors: IMAGE_FLOORS,
    factors: [
        Factor {
            own:    [-2.78, -1.22, -1.00,  0.17,  2.23, -1.52,  0.59,  0.15],
            around: [ 0.92,  0.31,  0.51,  4.02, -3.56, -0.95, -0.78, -0.53],
            offset: 8.87,
        },
        Factor {
            own:    [-0.58,  0.11,  0.29,  0.56, -0.14, -1.16,  0.29,  0.42],
            around: [-3.74,  2.11, -0.03, -0.39, -3.31, -5.47,  0.54,  0.52],
            offset: 22.94,
        },
        Factor {
            own:    [-0.67,  0.64, -1.16, -0.83,  0.47, -0.72,  0.25, -0.06],
            around: [-2.73,  1.27, -0.40,  0.87,  0.26,  2.13, -0.23, -0.41],
            offset: 0.21,
        },
    ],
};

#[rustfmt::skip]
pub(super) const FAST_ODDS: Odds<8> = Odds {
    floors: IMAGE_FLOORS,
    factors: [
        Factor {
            own:    [-2.07,  0.58, -0.35,  1.88, -2.45, -2.33,  0.09, -0.79],
            around: [-1.31,  1.25, -1.02,  3.98,  2.47, -0.90,  1.66, -1.15],
            offset: 19.31,
        },
        Factor {
            own:    [-0.13,  0.13,  0.45, -0.23, -0.44,  0.26, -0.13,  0.28],
            around: [-3.83,  1.78, -0.55,  0.46,  2.72, -3.66,  1.13,  0.30],
            offset: 7.55,
        },
        Factor {
            own:    [-0.44,  0.28, -1.32, -0.30,  0.93, -0.41,  0.08,  0.04],
            around: [-2.18,  1.15, -0.81,  0.98,  0.52,  1.45, -0.02, -0.24],
            offset: -0.97,
        },
    ],
};

#[rustfmt::skip]
pub(super) const ACCURATE_ODDS: Odds<8> = Odds {
    floors: IMAGE_FLOORS,
    factors: [
        Factor {
            own:    [-1.78,  0.13, -1.02,  0.76,  0.41, -3.67,  1.15,  0.28],
            around: [-2.43, -0.07,  0.14,  3.63,  3.36,  1.68,  0.64, -1.16],
            offset: 1.26,
        },
        Factor {
            own:    [ 0.80,  0.85, -0.27,  2.93, -0.92, -2.43, -0.12,  0.13],
            around: [-0.55,  1.75, -2.19,  4.53,  3.83, -2.43,  0.87, -0.10],
            offset: 4.64,
        },
        Factor {
            own:    [-0.31,  0.10, -0.28, -0.43, -0.13, -0.50,  0.12,  0.04],
            around: [-0.31,  0.53, -0.28,  0.40,  3.49, -1.12, -0.05,  0.48],
            offset: 2.46,
        },
    ],
};

#[rustfmt::skip]
pub(super) const FASTEST_VOLUME_ODDS: Odds<5> = Odds {
    floors: VOLUME_FLOORS,
    factors: [
        Factor {
            own:    [-1.24,  0.08,  0.81,  0.01,  0.39],
            around: [-1.65,  0.61,  1.22, -3.04, -1.31],
            offset: -0.58,
        },
        Factor {
            own:    [-1.53, -0.53, -0.31, -1.24, -0.55],
            around: [-0.07,  1.40,  2.04,  0.58,  1.11],
            offset: -1.67,
        },
        Factor {
            own:    [-0.86,  0.45,  1.21,  0.10, -0.59],
            around: [ 0.76, -1.91,  0.34, -2.45, -1.18],
            offset: 0.49,
        },
    ],
};

#[rustfmt::skip]
pub(super) const VOLUME_ODDS: Odds<5> = Odds {
    floors: VOLUME_FLOORS,
    factors: [
        Factor {
            own:    [-2.09,  1.10,  0.27, -0.75, -0.38],
            around: [-1.59,  0.89,  0.49, -1.72, -0.40],
            offset: 5.42,
        },
        Factor {
            own:    [-0.16,  0.65,  0.31, -0.18,  0.35],
            around: [-0.23,  1.62,  1.03, -1.42, -0.50],
            offset: -9.72,
        },
        Factor {
            own:    [-1.73,  0.64,  1.78,  0.03, -0.82],
            around: [ 0.85, -1.80,  0.21, -2.58,  0.50],
            offset: 4.08,
        },
    ],
};
