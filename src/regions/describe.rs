//! Statistics of the pixels that have each label.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use super::linear::{TILE, transpose};
use super::{ensure_labels, with_few};
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, flat, load, store};
use crate::runtime::{Runtime, dispatch, require_memory};

/// Pixels that are added up in `f32` before their sum joins one in `f64`.
const BATCH: usize = 1 << 12;
/// The same at every instruction set, and so are the sums.
const LANES: usize = 16;

/// The size and the mean features of labels 1 to `count`. An empty label's are 0.
pub fn means(
    features: ArrayView2<f32>,
    labels: ArrayView1<i32>,
    count: usize,
    runtime: &Runtime,
) -> Result<(Array1<f64>, Array2<f64>)> {
    ensure_not_empty("features", features.shape())?;
    ensure_shape("labels", labels.shape(), &[features.nrows()])?;
    let (channels, features, labels) = (features.ncols(), flat(features), flat(labels));
    ensure_labels("labels", &labels, count)?;
    let batch = BATCH.max(count.saturating_mul(8));
    let batches = labels.len().div_ceil(batch);
    require_memory(count.saturating_mul(16 + 4 * batches).saturating_mul(channels + 1))?;
    let mut parts = vec![(vec![0_u32; count + 1], vec![0.0_f32; (count + 1) * channels]); batches];
    let tasks = features.chunks(batch * channels).zip(labels.chunks(batch)).zip(&mut parts);
    runtime.for_each(tasks, |((features, labels), (sizes, sums))| {
        dispatch!(runtime.simd(), _ => with_few!(channels, channels => {
            for (pixel, &label) in features.chunks_exact(channels).zip(labels) {
                sizes[label as usize] += 1;
                add(&mut sums[label as usize * channels..][..channels], pixel);
            }
        }));
        Ok(())
    })?;
    let (mut sizes, mut sums) = (Array1::zeros(count + 1), Array2::zeros((count + 1, channels)));
    for part in &parts {
        sizes.iter_mut().zip(&part.0).for_each(|(size, &more)| *size += f64::from(more));
        sums.iter_mut().zip(&part.1).for_each(|(sum, &more)| *sum += f64::from(more));
    }
    Ok(averaged(sizes, sums))
}

/// For labels 1 to `count`, the share of their pixels that have each of the codes 1 to `bins`.
pub fn histograms(
    codes: ArrayView1<i32>,
    bins: usize,
    labels: ArrayView1<i32>,
    count: usize,
) -> Result<Array2<f64>> {
    ensure_shape("labels", labels.shape(), codes.shape())?;
    let (codes, labels) = (flat(codes), flat(labels));
    ensure_labels("codes", &codes, bins)?;
    ensure_labels("labels", &labels, count)?;
    require_memory(count.saturating_mul(bins).saturating_mul(20))?;
    let mut counts = Array2::<u32>::zeros((count + 1, bins + 1));
    codes.iter().zip(&*labels).for_each(|(&code, &label)| counts[[label as usize, code as usize]] += 1);
    let counts = counts.slice_axis(Axis(1), (1..).into()).mapv(f64::from);
    Ok(averaged(counts.sum_axis(Axis(1)), counts).1)
}

/// Drops label 0, and divides the others' sums by their sizes.
fn averaged(sizes: Array1<f64>, sums: Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    let sizes = sizes.slice_move(ndarray::s![1..]);
    let means = &sums.slice(ndarray::s![1.., ..]) / &sizes.mapv(|size| size.max(1.0)).insert_axis(Axis(1));
    (sizes, means)
}

/// The sum of each pixel's outer product with itself.
pub fn scatter(features: ArrayView2<f32>, runtime: &Runtime) -> Result<Array2<f64>> {
    let ((pixels, channels), features) = (features.dim(), Rows::new(features));
    let parts = runtime.map_rows(pixels, channels.div_ceil(4), |pixels| {
        let (mut sums, mut tile) = (vec![[0.0_f32; LANES]; channels * channels], vec![[0.0; TILE]; channels]);
        dispatch!(runtime.simd(), simd => for batch in features.rows(pixels).chunks((TILE * channels).max(1)) {
            if batch.len() < TILE * channels {
                tile.fill([0.0; TILE]);
            }
            transpose(batch, &mut tile);
            add_products(simd, &tile, &mut sums);
        });
        Ok(sums.into_iter().map(|lanes| lanes.into_iter().map(f64::from).sum()).collect::<Vec<f64>>())
    })?;
    let total = |(a, b): (usize, usize)| parts.iter().map(|sums| sums[a.max(b) * channels + a.min(b)]).sum();
    Ok(Array2::from_shape_fn((channels, channels), total))
}

/// Adds each plane's products with itself and the earlier ones.
#[inline(always)]
fn add_products<S: Simd>(simd: S, tile: &[[f32; TILE]], sums: &mut [[f32; LANES]]) {
    for (index, (row, first)) in sums.chunks_exact_mut(tile.len()).zip(tile).enumerate() {
        for (sums, second) in row.iter_mut().zip(&tile[..=index]) {
            let mut sum: f32x16<S> = load(simd, sums, 0);
            for at in (0..TILE).step_by(LANES) {
                sum += load::<S, f32x16<S>>(simd, first, at) * load::<S, f32x16<S>>(simd, second, at);
            }
            store(sum, sums, 0);
        }
    }
}

/// In pieces that suit short rows better than the compiler's own would.
#[inline(always)]
fn add(sums: &mut [f32], values: &[f32]) {
    let ((sums, last_sums), (values, last_values)) = (sums.as_chunks_mut::<8>(), values.as_chunks::<8>());
    for (sums, values) in sums.iter_mut().zip(values) {
        *sums = std::array::from_fn(|lane| sums[lane] + values[lane]);
    }
    last_sums.iter_mut().zip(last_values).for_each(|(sum, value)| *sum += value);
}
