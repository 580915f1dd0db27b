//! Colours in a space where distance is what the eye sees.

use std::sync::LazyLock;

use ndarray::{ArrayViewD, IxDyn};

use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::flat;
use crate::runtime::{Buffer, Runtime, dispatch};

/// From linear sRGB to X, Y and Z, each as a share of the D65 white's.
const TO_XYZ: [[f32; 3]; 3] =
    [[0.433_95, 0.376_22, 0.189_83], [0.212_67, 0.715_16, 0.072_17], [0.017_76, 0.109_48, 0.872_76]];
const BATCH: usize = 256;

/// The light that each sRGB byte stands for.
static LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| match byte as f64 / 255.0 {
        dark if dark <= 0.040_45 => (dark / 12.92) as f32,
        value => ((value + 0.055) / 1.055).powf(2.4) as f32,
    })
});

/// CIE L*a*b* of sRGB colours, which lie along the last axis. A grey image, with one channel, gets L* alone.
pub fn lab(colours: ArrayViewD<u8>, runtime: &Runtime) -> Result<Buffer<f32, IxDyn>> {
    let shape = colours.shape();
    ensure_not_empty("colours", shape)?;
    ensure!(matches!(shape, [.., 1 | 3]), "colours", "has shape {shape:?}; expected 1 or 3 channels last");
    let (channels, values, linear) = (shape[shape.len() - 1], flat(colours.view()), &*LINEAR);
    let lightness = linear.map(|light| 116.0 * response(light) - 16.0);
    runtime.build_lines(shape, |pixels, out| {
        let values = &values[pixels.start * channels..pixels.end * channels];
        if channels == 1 {
            out.iter_mut().zip(values).for_each(|(out, &grey)| *out = lightness[usize::from(grey)]);
            return Ok(());
        }
        dispatch!(runtime.simd(), _ => for (rgb, out) in values.chunks(3 * BATCH).zip(out.chunks_mut(3 * BATCH)) {
            let (mut light, mut xyz) = ([[0.0; BATCH]; 3], [[0.0; BATCH]; 3]);
            for (pixel, rgb) in rgb.as_chunks::<3>().0.iter().enumerate() {
                (0..3).for_each(|channel| light[channel][pixel] = linear[usize::from(rgb[channel])]);
            }
            for (plane, [red, green, blue]) in xyz.iter_mut().zip(TO_XYZ) {
                for (pixel, out) in plane.iter_mut().enumerate() {
                    *out = response(red * light[0][pixel] + green * light[1][pixel] + blue * light[2][pixel]);
                }
            }
            for (pixel, out) in out.as_chunks_mut::<3>().0.iter_mut().take(BATCH).enumerate() {
                let (x, y, z) = (xyz[0][pixel], xyz[1][pixel], xyz[2][pixel]);
                *out = [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)];
            }
        });
        Ok(())
    })
}

/// The cube root, with a straight piece near black.
#[inline(always)]
fn response(light: f32) -> f32 {
    // A third of the bits is a guess within 4%, and each of Halley's steps cubes the error.
    let mut root = f32::from_bits(light.to_bits() / 3 + 0x2a51_2000);
    for _ in 0..2 {
        let cube = root * root * root;
        root *= (cube + 2.0 * light) / (2.0 * cube + light);
    }
    if light > 216.0 / 24389.0 { root } else { light * (841.0 / 108.0) + 4.0 / 29.0 }
}
