//! Images as users have them: of any type and layout, with channels, a mask and gaps.

use std::borrow::Cow;

use ndarray::{ArcArray2, Array2, ArrayView2, ArrayView3, Axis};

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{MAX_PIXELS, flat};
use crate::runtime::{Runtime, dispatch};

/// A view of an image, made from any `(rows, columns)` or `(rows, columns, channels)` view of `u8`, `u16`, `f32`
/// or `f64`.
///
/// The channels are grey or RGB, and then perhaps alpha. Pixels that are NaN, infinite or fully transparent are
/// masked.
///
/// ```
/// use labelfield::image::Image;
/// use labelfield::ndarray::Array3;
///
/// let pixels = Array3::<u16>::ones((40, 60, 3));
/// let is_lit = pixels.map_axis(labelfield::ndarray::Axis(2), |colour| colour.sum() > 0);
/// let image = Image::from(pixels.view()).with_mask(is_lit.view());
/// assert_eq!(image.shape(), [40, 60]);
/// ```
#[derive(Clone, Debug)]
pub struct Image<'a> {
    pixels: Pixels<'a>,
    mask: Option<ArrayView2<'a, bool>>,
    has_bands: bool,
    /// Whether `mask` already leaves out every pixel that is not to be used.
    is_screened: bool,
}

/// An [`Image`] that is checked and in C order, with every reason to leave a pixel out in one mask.
pub(crate) struct Screened<'a> {
    pub values: Values<'a>,
    pub shape: [usize; 2],
    /// With alpha,
    pub channels: usize,
    /// and without.
    pub colours: usize,
    pub has_bands: bool,
    /// None if every pixel is used.
    pub mask: Option<ArcArray2<bool>>,
}

/// A type of pixel values.
pub(crate) trait Value: Copy + PartialOrd + Into<f64> + Send + Sync {
    const LOWEST: Self;
    const HIGHEST: Self;
}

macro_rules! pixel_types {
    ($($variant:ident: $type:ty),+) => {
        #[derive(Clone, Debug)]
        enum Pixels<'a> {
            $($variant(ArrayView3<'a, $type>)),+
        }

        pub(crate) enum Values<'a> {
            $($variant(Cow<'a, [$type]>)),+
        }

        impl<'a> Pixels<'a> {
            fn shape(&self) -> [usize; 3] {
                match self {
                    $(Self::$variant(view) => view.dim().into()),+
                }
            }

            fn values(self) -> Values<'a> {
                match self {
                    $(Self::$variant(view) => Values::$variant(flat(view))),+
                }
            }
        }

        $(
            impl Value for $type {
                const LOWEST: Self = <$type>::MIN;
                const HIGHEST: Self = <$type>::MAX;
            }

            impl<'a> From<ArrayView3<'a, $type>> for Image<'a> {
                fn from(view: ArrayView3<'a, $type>) -> Self {
                    Self { pixels: Pixels::$variant(view), mask: None, has_bands: false, is_screened: false }
                }
            }

            impl<'a> From<ArrayView2<'a, $type>> for Image<'a> {
                fn from(view: ArrayView2<'a, $type>) -> Self {
                    view.insert_axis(Axis(2)).into()
                }
            }
        )+
    };
}
pixel_types!(U8: u8, U16: u16, F32: f32, F64: f64);

/// Evaluates `$body` with `$values` as the slice of a [`Screened`] image, whatever its type.
macro_rules! with_values {
    ($image:expr, $values:ident => $body:expr) => {
        match &$image.values {
            $crate::image::Values::U8($values) => $body,
            $crate::image::Values::U16($values) => $body,
            $crate::image::Values::F32($values) => $body,
            $crate::image::Values::F64($values) => $body,
        }
    };
}
pub(crate) use with_values;

impl<'a> Image<'a> {
    /// Uses only the pixels where `mask` is true.
    pub fn with_mask(self, mask: ArrayView2<'a, bool>) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Reads the channels as any number of bands, each on a scale of its own.
    pub fn with_bands(self) -> Self {
        Self { has_bands: true, ..self }
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        let [height, width, _] = self.pixels.shape();
        [height, width]
    }

    /// Skips the search for pixels to leave out, because the mask has its result.
    #[cfg(feature = "python")]
    pub(crate) fn already_screened(self) -> Self {
        Self { is_screened: true, ..self }
    }

    /// `name` is that of the argument, for errors.
    pub(crate) fn screen(self, name: &'static str, runtime: &Runtime) -> Result<Screened<'a>> {
        let [height, width, channels] = self.pixels.shape();
        ensure_not_empty(name, &[height, width, channels])?;
        ensure!(
            height * width <= MAX_PIXELS,
            name,
            "has {} pixels; the limit is {MAX_PIXELS}",
            height * width
        );
        ensure!(self.has_bands || channels <= 4, name, "has {channels} channels; expected 1 to 4, or bands");
        self.mask.map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), &[height, width]))?;
        let mut image = Screened {
            values: self.pixels.values(),
            shape: [height, width],
            channels,
            colours: channels - usize::from(!self.has_bands && channels % 2 == 0),
            has_bands: self.has_bands,
            mask: self.mask.map(|mask| mask.as_standard_layout().into_owned().into()),
        };
        let may_have_gaps =
            image.colours < channels || matches!(image.values, Values::F32(_) | Values::F64(_));
        if may_have_gaps && !self.is_screened {
            let present = with_values!(image, values => present(values, &image, runtime))?;
            image.mask = match (present, image.mask) {
                (Some(present), Some(mask)) => Some((present & mask).into()),
                (present, mask) => present.map(Into::into).or(mask),
            };
        }
        if !self.is_screened {
            image.mask.take_if(|mask| mask.fold(true, |all, &used| all & used));
        }
        Ok(image)
    }
}

/// Screens a job's two images, after asking for its memory.
pub(crate) fn screen_pair<'a, 'b>(
    (first, second): (Image<'a>, Image<'b>),
    names: [&'static str; 2],
    bytes_per_pixel: usize,
    runtime: &Runtime,
) -> Result<(Screened<'a>, Screened<'b>)> {
    let [height, width] = first.shape();
    ensure_shape(names[1], &second.shape(), &[height, width])?;
    crate::runtime::require_memory(bytes_per_pixel.saturating_mul(height * width))?;
    Ok((first.screen(names[0], runtime)?, second.screen(names[1], runtime)?))
}

impl Screened<'_> {
    /// How many tone curves it needs: one for each band, or one for all colours.
    pub fn curves(&self) -> usize {
        if self.has_bands { self.channels } else { 1 }
    }

    pub fn mask(&self) -> Option<ArrayView2<'_, bool>> {
        self.mask.as_ref().map(|mask| mask.view())
    }

    pub fn flat_mask(&self) -> Option<&[bool]> {
        self.mask.as_ref().map(|mask| mask.as_slice().expect("it is in C order"))
    }
}

/// The pixels that are finite and not transparent, unless all are.
fn present<T: Value>(values: &[T], image: &Screened, runtime: &Runtime) -> Result<Option<Array2<bool>>> {
    let ([height, width], channels, has_alpha) =
        (image.shape, image.channels, image.colours < image.channels);
    let is_finite = |&value: &T| (value >= T::LOWEST) & (value <= T::HIGHEST);
    let is_opaque = |pixel: &[T]| !has_alpha || pixel[channels - 1].into() > 0.0;
    let length = width * channels;
    let whole_rows = runtime.map_rows(height, length, |rows| {
        let values = &values[rows.start * length..rows.end * length];
        let are_finite =
            dispatch!(runtime.simd(), _ => values.iter().fold(true, |all, value| all & is_finite(value)));
        Ok(are_finite && (!has_alpha || values.chunks_exact(channels).all(is_opaque)))
    })?;
    if whole_rows.iter().all(|&is_whole| is_whole) {
        return Ok(None);
    }
    let present = runtime.build_flags(image.shape, |rows, out| {
        let values = &values[rows.start * length..];
        dispatch!(runtime.simd(), _ => if channels == 1 {
            out.iter_mut().zip(values).for_each(|(out, value)| *out = is_finite(value));
        } else {
            let pixels = out.iter_mut().zip(values.chunks_exact(channels));
            pixels.for_each(|(out, pixel)| *out = pixel.iter().all(is_finite) && is_opaque(pixel));
        });
        Ok(())
    });
    present.map(Some)
}
