//! Saving what a detector has learnt.

use std::slice::{from_mut, from_ref};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut3, Axis};

use super::cells::cells;
use super::detector::{ForegroundDetector, Options, Scene};
use super::model::{History, Model, Spread};
use super::picture::Picture;
use super::planes::{BLOCK, MARGIN, Planes, repeat_ends};
use super::shadows::Shadows;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::image::Image;
use crate::runtime::{Buffer2, Runtime};

/// All that a [`ForegroundDetector`] has learnt, as plain arrays to store. They are not meant to be read.
#[derive(Clone, Debug)]
pub struct State {
    /// The background's detail, as `(rows, columns, 1 or 3)`.
    pub picture: Array3<f32>,
    /// The colour and the statistics of each 2×2 pixels, as `(planes, rows, columns)`.
    pub cells: Array3<f32>,
    /// Their last labels.
    pub labels: Array2<u8>,
    /// The votes on how dark shadows are.
    pub shadows: Vec<f32>,
    /// The frames that were learnt from,
    pub frames: u64,
    /// and those since that were not.
    pub odd_frames: u32,
    /// One grey level of 255.
    pub unit: f32,
}

/// How many planes of [`State::cells`] hold the colours, then the [`Spread`], then the [`History`].
const PLANES: [usize; 3] = [3, fields::<Spread>(), fields::<History>()];

const fn fields<T>() -> usize {
    size_of::<T>() / size_of::<[f32; BLOCK]>()
}

fn save_blocks<T: Pod>(blocks: ArrayView2<T>, mut planes: ArrayViewMut3<f32>) {
    for ((field, y, x), out) in planes.indexed_iter_mut() {
        *out = cast_slice::<T, [f32; BLOCK]>(from_ref(&blocks[[y, x / BLOCK]]))[field][x % BLOCK];
    }
}

fn load_blocks<T: Pod>(planes: ArrayView3<f32>) -> Result<Buffer2<T>> {
    let (_, height, width) = planes.dim();
    let mut buffer = Buffer2::zeroed((height, width.div_ceil(BLOCK)))?;
    let mut blocks = buffer.view_mut();
    for ((field, y, x), &saved) in planes.indexed_iter() {
        cast_slice_mut::<T, [f32; BLOCK]>(from_mut(&mut blocks[[y, x / BLOCK]]))[field][x % BLOCK] = saved;
    }
    Ok(buffer)
}

fn save_planes<T: Pod, const N: usize>(planes: &Planes<T, N>) -> Array3<T> {
    Array3::from_shape_fn((N, planes.height, planes.width), |(plane, y, x)| planes.row(y)[plane][x])
}

fn load_planes<T: Pod, const N: usize>(saved: ArrayView3<T>) -> Result<Planes<T, N>> {
    let (_, height, width) = saved.dim();
    let mut planes = Planes::new([height, width])?;
    for y in 0..height {
        for (line, saved) in planes.lines_mut(y).into_iter().zip(saved.outer_iter()) {
            line[MARGIN..].iter_mut().zip(saved.row(y)).for_each(|(out, &saved)| *out = saved);
            repeat_ends(line, width);
        }
    }
    Ok(planes)
}

impl ForegroundDetector {
    /// A copy of what it has learnt, once it has had a frame.
    pub fn state(&self) -> Option<State> {
        let Scene { model, picture, shadows, age, odd_frames, unit } = self.scene.as_ref()?;
        let mut cells = Array3::zeros((PLANES.iter().sum(), model.mean.height, model.mean.width));
        let (mut mean, rest) = cells.view_mut().split_at(Axis(0), PLANES[0]);
        let (spread, history) = rest.split_at(Axis(0), PLANES[1]);
        mean.assign(&save_planes(&model.mean));
        save_blocks(model.spread.view(), spread);
        save_blocks(model.history.view(), history);
        Some(State {
            picture: picture.0.view().to_owned(),
            cells,
            labels: save_planes(&model.labels).remove_axis(Axis(0)),
            shadows: { *shadows }.sums().map(|sum| *sum).collect(),
            frames: *age,
            odd_frames: *odd_frames,
            unit: *unit,
        })
    }

    /// A detector that carries on exactly where the one that gave the `state` was.
    pub fn from_state(options: Options, state: &State, runtime: &Runtime) -> Result<Self> {
        let (shape, mut shadows) = (cell_shape(state.picture.view())?, Shadows::default());
        ensure_shape("cells", state.cells.shape(), &[PLANES.iter().sum(), shape[0], shape[1]])?;
        ensure_shape("labels", state.labels.shape(), &shape)?;
        ensure_shape("shadows", &[state.shadows.len()], &[shadows.sums().count()])?;
        shadows.sums().zip(&state.shadows).for_each(|(sum, &saved)| *sum = saved);

        let (mean, rest) = state.cells.view().split_at(Axis(0), PLANES[0]);
        let (spread, history) = rest.split_at(Axis(0), PLANES[1]);
        let model = Model {
            mean: load_planes(mean)?,
            spread: load_blocks(spread)?,
            history: load_blocks(history)?,
            labels: load_planes(state.labels.view().insert_axis(Axis(0)))?,
        };
        let picture = Picture(runtime.copy(state.picture.view())?);
        let scene = Scene {
            model,
            picture,
            shadows,
            age: state.frames,
            odd_frames: state.odd_frames,
            unit: state.unit,
        };
        Ok(Self { options, scene: Some(scene) })
    }

    /// A detector that starts from the grey or RGB `mean` of so many `frames`, and the `variance` of their intensity.
    pub fn from_background(
        options: Options,
        (mean, variance): (ArrayView3<f32>, ArrayView2<f32>),
        frames: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        cell_shape(mean)?;
        ensure_shape("variance", variance.shape(), &mean.shape()[..2])?;
        let mut scene = Scene::new(&Image::from(mean).screen("mean", runtime)?, runtime)?;
        let deviation = variance.mapv(f32::sqrt);
        let deviation = cells(&Image::from(deviation.view()).screen("variance", runtime)?, runtime)?;
        for ((y, block), cell) in scene.model.spread.view_mut().indexed_iter_mut() {
            for (at, deviation) in deviation.row(y)[0].iter().skip(block * BLOCK).take(BLOCK).enumerate() {
                let variance = deviation.max(0.0).powi(2);
                (cell.luma[at], cell.chroma[at], cell.slope[at]) = (variance, variance, variance);
                cell.count[at] *= frames.max(1) as f32;
            }
        }
        scene.age = frames.max(1);
        Ok(Self { options, scene: Some(scene) })
    }
}

fn cell_shape(picture: ArrayView3<f32>) -> Result<[usize; 2]> {
    let (height, width, depth) = picture.dim();
    ensure_not_empty("background", picture.shape())?;
    ensure!(depth == 1 || depth == 3, "background", "has {depth} channels; expected 1 or 3");
    Ok([height.div_ceil(2), width.div_ceil(2)])
}
