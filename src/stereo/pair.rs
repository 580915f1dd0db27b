//! The inputs of stereo kernels.

use ndarray::ArrayView2;

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, View2};

/// A grey image that uses most of 0 to 255, and which of its pixels may be matched.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub(crate) image: View2<'a, u8>,
    mask: Option<Rows<'a, bool>>,
}

impl<'a> Frame<'a> {
    /// Pixels where `mask` is false match nothing. Their neighbours still look at them, so
    /// [fill them](crate::image::fill_masked) first.
    pub fn new(image: ArrayView2<'a, u8>, mask: Option<ArrayView2<'a, bool>>) -> Result<Self> {
        ensure_not_empty("image", image.shape())?;
        if let Some(mask) = &mask {
            ensure_shape("mask", mask.shape(), image.shape())?;
        }
        Ok(Self { image, mask: mask.map(Rows::new) })
    }

    #[inline(always)]
    pub(crate) fn mask_row(&self, y: usize) -> Option<&[bool]> {
        Some(self.mask.as_ref()?.row(y))
    }
}

/// Two rectified frames: with disparity `d`, `left[y, x]` matches `right[y, x - d]`.
#[derive(Clone, Debug)]
pub struct Pair<'a> {
    pub(crate) left: Frame<'a>,
    pub(crate) right: Frame<'a>,
}

impl<'a> Pair<'a> {
    /// Fails unless the frames have the same shape.
    pub fn new(left: Frame<'a>, right: Frame<'a>) -> Result<Self> {
        ensure_shape("right", right.image.shape(), left.image.shape())?;
        Ok(Self { left, right })
    }

    /// Rows and columns of pixels.
    pub fn shape(&self) -> [usize; 2] {
        self.left.image.dim().into()
    }

    /// Rows and columns of 2×2 cells.
    pub fn cells(&self) -> [usize; 2] {
        self.shape().map(|side| side.div_ceil(2))
    }
}
