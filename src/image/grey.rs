//! A grey image in bytes, and its pyramid.

use std::sync::OnceLock;

use ndarray::{ArcArray2, ArrayView, ArrayView2, Axis, Dimension, Slice};

use super::pyramid::{MEAN, halve, halve_mask};
use crate::Result;
use crate::runtime::{Buffer2, Runtime};

/// Intensities that use most of 0 to 255. Masked pixels repeat the nearest unmasked ones.
#[derive(Debug)]
pub(crate) struct Grey {
    pixels: Buffer2<u8>,
    pub mask: Option<ArcArray2<bool>>,
    half: OnceLock<Box<Grey>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Turn {
    /// Exchanges left and right.
    Mirror,
    /// Exchanges rows and columns.
    Transpose,
    /// Keeps one row in so many.
    Skip(usize),
}

impl Turn {
    pub fn of<T, D: Dimension>(self, mut view: ArrayView<T, D>) -> ArrayView<T, D> {
        match self {
            Self::Mirror => view.invert_axis(Axis(1)),
            Self::Transpose => view.swap_axes(0, 1),
            Self::Skip(step) => view.slice_axis_inplace(Axis(0), Slice::new(0, None, step as isize)),
        }
        view
    }
}

impl Grey {
    pub fn new(pixels: Buffer2<u8>, mask: Option<ArcArray2<bool>>) -> Self {
        Self { pixels, mask, half: OnceLock::new() }
    }

    pub fn pixels(&self) -> ArrayView2<'_, u8> {
        self.pixels.view()
    }

    pub fn mask(&self) -> Option<ArrayView2<'_, bool>> {
        self.mask.as_ref().map(|mask| mask.view())
    }

    /// A copy of the pixels and of the mask.
    pub fn turned(&self, turn: Turn, runtime: &Runtime) -> Result<Self> {
        let mask = self.mask().map(|mask| turn.of(mask).as_standard_layout().to_shared());
        Ok(Self::new(runtime.copy(turn.of(self.pixels()))?, mask))
    }

    /// The means of 2×2 pixels, which are computed once.
    pub fn halved(&self, runtime: &Runtime) -> Result<&Self> {
        if let Some(half) = self.half.get() {
            return Ok(half);
        }
        let mask = self.mask().map(|mask| halve_mask(mask, runtime)).transpose()?;
        let half = Self::new(halve(self.pixels(), &MEAN, runtime)?, mask.map(Into::into));
        Ok(self.half.get_or_init(|| Box::new(half)))
    }
}
