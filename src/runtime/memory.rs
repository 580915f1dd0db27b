//! Arrays on recycled memory. Touching fresh pages costs more than most kernels' arithmetic.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use memmap2::MmapMut;
use ndarray::{ArrayView, ArrayViewMut, Dimension, IntoDimension, Ix1, Ix2, Ix3};

use super::limits::available_memory;
use super::process::Process;
use crate::{Error, Result};

/// Smaller requests are granted without asking the operating system what is free, which takes 0.1 ms.
const UNCHECKED_BYTES: usize = 128 << 20;
/// Smaller ones still are granted without trying the process's own limit, which takes a few µs.
const UNTRIED_BYTES: usize = 1 << 20;
/// What must be left under that limit. The small allocations beside a large one abort if they fail.
const RESERVE_BYTES: usize = 64 << 20;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// An owned array in C order. Dropping it hands its memory to the next call.
pub struct Buffer<T, D = Ix1> {
    pages: Option<MmapMut>,
    shape: D,
    element: PhantomData<T>,
}

/// A two-dimensional [`Buffer`].
pub type Buffer2<T> = Buffer<T, Ix2>;
/// A three-dimensional [`Buffer`].
pub type Buffer3<T> = Buffer<T, Ix3>;

impl<T: Pod, D: Dimension> Buffer<T, D> {
    /// A buffer that holds whatever its last user left in it.
    pub(crate) fn new(shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let shape = shape.into_dimension();
        let bytes = shape.size_checked().unwrap_or(usize::MAX).saturating_mul(size_of::<T>());
        Ok(Self { pages: Some(take(bytes)?), shape, element: PhantomData })
    }

    pub(crate) fn zeroed(shape: impl IntoDimension<Dim = D>) -> Result<Self> {
        let mut buffer = Self::new(shape)?;
        buffer.as_mut_slice().fill(T::zeroed());
        Ok(buffer)
    }

    /// The same elements in another shape of the same size.
    pub(crate) fn into_shape<E: IntoDimension>(mut self, shape: E) -> Buffer<T, E::Dim> {
        let shape = shape.into_dimension();
        assert_eq!(shape.size(), self.shape.size());
        Buffer { pages: self.pages.take(), shape, element: PhantomData }
    }

    /// Returns the memory to the operating system instead of keeping it.
    pub(crate) fn discard(mut self) {
        self.pages = None;
    }

    /// The elements in C order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        let pages = self.pages.as_deref().expect("present until dropped");
        bytemuck::cast_slice(&pages[..self.shape.size() * size_of::<T>()])
    }

    /// The elements in C order, for writing.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        let pages = self.pages.as_deref_mut().expect("present until dropped");
        bytemuck::cast_slice_mut(&mut pages[..self.shape.size() * size_of::<T>()])
    }

    /// The buffer as an ndarray view.
    pub fn view(&self) -> ArrayView<'_, T, D> {
        ArrayView::from_shape(self.shape.clone(), self.as_slice()).expect("the slice has the shape's size")
    }

    /// The buffer as a mutable ndarray view.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        ArrayViewMut::from_shape(self.shape.clone(), self.as_mut_slice())
            .expect("the slice has the shape's size")
    }
}

impl<T: Pod + fmt::Debug, D: Dimension> fmt::Debug for Buffer<T, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(formatter)
    }
}

impl<T, D> Drop for Buffer<T, D> {
    fn drop(&mut self) {
        if let Some(pages) = self.pages.take() {
            Process::current().spare.keep(pages);
        }
    }
}

fn take(bytes: usize) -> Result<MmapMut> {
    let unit = if bytes < 16 * HUGE_PAGE { PAGE } else { HUGE_PAGE };
    let size = bytes.max(1).checked_next_multiple_of(unit).ok_or(Error::Memory { bytes })?;
    if let Some(pages) = Process::current().spare.take(size) {
        return Ok(pages);
    }
    require_memory(size)?;
    let pages = MmapMut::map_anon(size).map_err(|_| Error::Memory { bytes })?;
    // Only a hint: kernels built without huge pages refuse it.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

/// Fails if `bytes` more would not fit in the machine, its container, or the process's address space.
///
/// Operating systems grant more than they have and kill the process later, so jobs ask before they start.
pub fn require_memory(bytes: usize) -> Result<()> {
    if bytes > UNTRIED_BYTES && !can_map(bytes) {
        release_memory();
        if !can_map(bytes) {
            return Err(Error::Memory { bytes });
        }
    }
    let fits =
        bytes <= UNCHECKED_BYTES || available_memory().is_none_or(|available| bytes as u64 <= available);
    if fits { Ok(()) } else { Err(Error::Memory { bytes }) }
}

/// Limits such as `ulimit -v` show only in a refusal. The pages are never touched.
fn can_map(bytes: usize) -> bool {
    MmapMut::map_anon(bytes.saturating_add(RESERVE_BYTES)).is_ok()
}

/// Returns the memory that is kept between calls, at most 256 MiB, to the operating system.
pub fn release_memory() {
    Process::current().spare.clear();
}

#[cfg(test)]
mod tests {
    use super::super::spare::SPARE_BYTES;
    use super::*;

    #[test]
    fn spare_memory_is_bounded() {
        let buffers: Vec<_> = (0..8).map(|_| Buffer::<u8>::new(SPARE_BYTES / 4).unwrap()).collect();
        drop(buffers);
        let kept = Process::current().spare.bytes();
        assert!(0 < kept && kept <= SPARE_BYTES);
    }

    #[test]
    fn absurd_sizes_are_errors() {
        assert!(matches!(Buffer3::<f32>::new((1 << 30, 1 << 30, 1 << 30)), Err(Error::Memory { .. })));
        assert!(matches!(Buffer::<u8>::new(1 << 50), Err(Error::Memory { .. })));
    }
}
