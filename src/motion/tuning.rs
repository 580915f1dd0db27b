//! Every constant that was tuned on videos.

pub(super) struct Tuning {
    // The light of the whole frame.
    /// Cells darker than this many grey levels say nothing about the light.
    pub dark: f32,
    /// Cells agree on a gain if they are within this share of it.
    pub gain_spread: f32,
    /// A smaller change of the light is left to the drift.
    pub least_gain: f32,
    /// A larger one may be a flash.
    pub sudden_gain: f32,
    /// A frame with more than this share of objects shows something else.
    pub another_scene: f32,
    /// The most that one sample says of the light's drift.
    pub drift_clip: f32,
    /// The shake is measured where the contrast is over this many grey levels.
    pub edge: f32,
    /// No shift of the camera explains a larger share of that contrast.
    pub most_shake: f32,

    // The distance from the background.
    /// The deviations that Y, Cb and Cr, and the slopes have at least, in grey levels.
    pub luma_floor: f32,
    pub chroma_floor: f32,
    pub slope_floor: f32,
    /// For about this many frames, those floors and the next are far higher.
    pub young_floor: f32,
    /// The share of the frame's noise that every cell has at least.
    pub noise_floor: f32,
    /// What a cell varies by more than this many times the noise is sway,
    pub noise_share: f32,
    /// which counts this many times again.
    pub sway_gain: f32,
    /// The weight of the variance that the shake explains.
    pub shake_gain: f32,
    /// How much of the noise's and the shake's variance shows in the colour and in the slopes.
    pub leak: f32,
    /// The weights of their learnt variances.
    pub chroma_gain: f32,
    pub slope_gain: f32,
    /// Each doubling of the sway past this many grey levels, squared,
    pub wide: f32,
    /// lowers the threshold by this many deviations.
    pub width_gain: f32,

    // Labels, in deviations.
    /// The most that a cell can say against an object, and that counts in full for one.
    pub most_against: f32,
    pub most_for: f32,
    /// Past that, this share of the evidence still counts, so that a small, clear object is kept.
    pub strong_share: f32,
    /// The Potts prior.
    pub border: f32,
    /// A piece's excess over the threshold, summed, over the root of its area.
    pub significance: f32,
    /// A shadow with more than this share of its perimeter on objects is part of one.
    pub enclosed: f32,
    /// Holes of up to this many cells are filled,
    pub longest_hole: f32,
    /// where they are this far from the background.
    pub hole_surprise: f32,
    /// A pixel on an outline has this share of its object's difference.
    pub outline_share: f32,

    // Shadows.
    /// What compression leaves in a cell, in grey levels. With the noise, it is the tolerance of tests of
    /// texture.
    pub grain: f32,
    /// A shadow may change the colour by this many grey levels,
    pub tint_floor: f32,
    /// and by this share of its depth.
    pub tint: f32,
    /// Its own slope may be this share of its depth.
    pub penumbra: f32,
    /// The most that the texture counts against it, since a hard edge is steeper.
    pub most_texture: f32,
    /// The weight of texture that is missing, which no edge explains.
    pub flatness: f32,
    /// The misfit at which a shadow of a usual darkness costs as much as an object.
    pub shadow_fit: f32,
    /// Cells that fit better vote on the shadows' darkness.
    pub voting_misfit: f32,
    /// A vote's tolerance, as a share of the ground's squared slope,
    pub vote_spread: f32,
    /// and in grains.
    pub vote_grain: f32,
    /// The share of the votes that outlasts a frame.
    pub votes_kept: f32,
    /// A shadow that leaves more than this share of the light is soft,
    pub soft: f32,
    /// and starts with this share
    pub soft_prior: f32,
    /// of the votes that each darkness is given,
    pub prior_votes: f32,
    /// if there is at least about this much object for its area.
    pub cast_ratio: f32,
    /// A darkness with this share of the votes is free,
    pub sure_share: f32,
    /// and each share that it lacks costs this many deviations.
    pub share_cost: f32,

    // Learning.
    /// At lower learning rates, the drift and the blinking are followed more slowly too.
    pub usual_rate: f32,
    /// For this many frames each one is learnt, and a cell's variances learn even under a label,
    pub warm_up: f32,
    /// at up to this share of the rate.
    pub young_variance: f32,
    /// Until this many frames, all count equally.
    pub learnt: f32,
    /// The variances' share of the learning rate.
    pub variance_rate: f32,
    /// Differences count towards them up to this many deviations.
    pub variance_clip: f32,
    /// A variance of over this many times the unrest came from objects that have passed,
    pub calm_ratio: f32,
    /// and loses up to this share.
    pub calm_rate: f32,
    /// A hidden cell also blinks if its squared change is this many times its squared difference.
    pub overshoot: f32,
    /// How fast a cell's blinking is measured,
    pub blink_rate: f32,
    /// and how fast that raises its variances.
    pub blink_gain: f32,

    // Ghosts.
    /// How fast a cell's changes from frame to frame are measured.
    pub unrest_rate: f32,
    /// It is still if they are under this share of its difference from the background, or under the grain.
    pub stillness: f32,
    /// After this many frames it rests, even if it is not still.
    pub long_patience: f32,
    /// A piece is examined once it has differed for this many frames, or has outlasted its background.
    pub patience: f32,
    /// A ghost's outline is this many times as strong in the background as in the frame,
    pub ghost_ratio: f32,
    /// or twice that after only this many frames,
    pub ghost_haste: f32,
    /// when each has this many grey levels added for each cell of the piece's side.
    pub ghost_doubt: f32,
    /// The ratio falls once the piece has outlasted its background by this factor,
    pub majority: f32,
    /// counting up to this many frames.
    pub longest_vote: f32,
    /// The weight of a step in roughness, beside one in colour.
    pub roughness: f32,
    /// Light comes all at once, so this share of its perimeter faces the background.
    pub least_outline: f32,
    /// It has an edge of under this share of its mean difference,
    pub soft_edge: f32,
    /// or keeps this correlation with the background's slopes,
    pub lit_correlation: f32,
    /// by a margin of this many standard errors.
    pub lit_doubt: f32,
    /// Slopes count fully from this many grains.
    pub lit_grain: f32,
    /// Anything is background after this many frames over the learning rate.
    pub settling: f32,
    /// What replaces the background is trusted like this many frames.
    pub replaced_count: f32,
}

pub(super) const TUNING: Tuning = Tuning {
    dark: 16.0,
    gain_spread: 0.15,
    least_gain: 0.02,
    sudden_gain: 1.15,
    another_scene: 0.8,
    drift_clip: 0.12,
    edge: 30.0,
    most_shake: 1.0,
    luma_floor: 3.5,
    chroma_floor: 3.3,
    slope_floor: 1.8,
    young_floor: 6.0,
    noise_floor: 0.5,
    noise_share: 2.5,
    sway_gain: 2.5,
    shake_gain: 1.5,
    leak: 0.12,
    chroma_gain: 0.5,
    slope_gain: 3.7,
    wide: 1.5,
    width_gain: 0.22,
    most_against: 2.0,
    most_for: 1.5,
    strong_share: 0.15,
    border: 1.7,
    significance: 6.0,
    enclosed: 0.7,
    longest_hole: 16.0,
    hole_surprise: 1.4,
    outline_share: 0.5,
    grain: 2.0,
    tint_floor: 3.2,
    tint: 0.04,
    penumbra: 0.12,
    most_texture: 3.0,
    flatness: 1.0,
    shadow_fit: 4.2,
    voting_misfit: 3.3,
    vote_spread: 0.6,
    vote_grain: 4.0,
    votes_kept: 0.96,
    soft: 0.6,
    soft_prior: 0.6,
    prior_votes: 4.0,
    cast_ratio: 0.7,
    sure_share: 0.45,
    share_cost: 20.0,
    usual_rate: 0.05,
    warm_up: 24.0,
    young_variance: 0.15,
    learnt: 50.0,
    variance_rate: 0.4,
    variance_clip: 1.3,
    calm_ratio: 5.5,
    calm_rate: 0.3,
    overshoot: 1.5,
    blink_rate: 0.1,
    blink_gain: 0.6,
    unrest_rate: 0.35,
    stillness: 0.15,
    long_patience: 64.0,
    patience: 20.0,
    ghost_ratio: 1.3,
    ghost_haste: 12.0,
    ghost_doubt: 12.0,
    majority: 3.0,
    longest_vote: 100.0,
    roughness: 0.6,
    least_outline: 0.6,
    soft_edge: 0.28,
    lit_correlation: 0.55,
    lit_doubt: 2.0,
    lit_grain: 16.0,
    settling: 25.0,
    replaced_count: 12.0,
};
