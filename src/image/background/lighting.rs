//! How a frame's light and contrast relate to the model's.

use ndarray::{ArrayView3, s};

use super::{Lighting, check};
use crate::image::survey::Survey;
use crate::image::{Image, Scale, noise_deviation};
use crate::{Result, Runtime};

/// The light and the noise are judged from about this many pixels a side,
const LATTICE: usize = 24;
/// and the scale from this many on the same rows.
const SCALE_SAMPLES: usize = 256;
/// The grey levels that lie between an ordinary frame's rare highlights and shadows.
const BODY_LEVELS: f32 = 217.0;
/// The share of pixels that agree on a change of light.
const CONSENSUS: f32 = 0.6;
/// Once a frame's contrast is gone, this much of it is remembered from frame to frame.
const MEMORY: f32 = 0.98;

impl Lighting {
    /// That of a frame's [features](super::features), given the last frame's unit or 0.
    pub fn measure(
        frame: ArrayView3<f32>,
        model: ArrayView3<f32>,
        last_unit: f32,
        runtime: &Runtime,
    ) -> Result<Self> {
        check(frame.shape(), model.shape())?;
        crate::error::ensure!(frame.dim().1 > 1, "frame", "has one feature; expected its slopes too");
        let [down, across] = [frame.dim().0, frame.dim().2].map(|side| (side / LATTICE) | 1);
        let pairs = |plane: usize| {
            let lattice = s![..;down, plane, ..;across];
            let mut pairs = Vec::new();
            ndarray::Zip::from(frame.slice(lattice))
                .and(model.slice(lattice))
                .for_each(|&now, &known| pairs.push((now, known)));
            pairs
        };
        let rows = frame.slice(s![..;down, 0, ..]).to_owned();
        let survey =
            Survey::new(&Image::from(rows.view()).screen("frame", runtime)?, SCALE_SAMPLES, runtime)?;
        let span = BODY_LEVELS * Scale::fit(&[&survey], None)?.unit() as f32;

        let gain = common_gain(&pairs(0), 16.0 * if last_unit > 0.0 { last_unit } else { span / 255.0 });
        // In a featureless scene the span is just the noise, and no measure of an object. Slopes show the noise, and
        // hardly a change of scene.
        let noise =
            noise_deviation(pairs(1).into_iter().map(|(now, known)| (now - gain * known).into())) as f32;
        Ok(Self {
            gain,
            unit: (MEMORY * gain * last_unit).max(span / 255.0).max((noise / 3.2).min(span / 16.0)),
        })
    }
}

/// The median ratio of the intensities that are not `dark`, if most agree with it and it is clearly not 1.
fn common_gain(intensities: &[(f32, f32)], dark: f32) -> f32 {
    let lit = intensities.iter().filter(|&&(now, known)| known > dark && now > 0.0);
    let mut ratios: Vec<f32> =
        lit.map(|(now, known)| now / known).filter(|ratio| ratio.is_finite()).collect();
    let count = ratios.len();
    if 16 * count <= intensities.iter().filter(|(now, _)| now.is_finite()).count() {
        return 1.0;
    }
    let gain = *ratios.select_nth_unstable_by(count / 2, f32::total_cmp).1;
    let agreeing = ratios.iter().filter(|&ratio| (ratio - gain).abs() < 0.1 * gain).count();
    if (gain - 1.0).abs() < 0.03 || (agreeing as f32) < CONSENSUS * count as f32 { 1.0 } else { gain }
}
