//! Regions and classes: describing them, comparing and merging them, and sorting pixels into them.
//!
//! Features are `(pixels, channels)` arrays. Labels count from 1, and 0 marks a pixel that takes no part.
//!
//! ```
//! use labelfield::ndarray::array;
//! use labelfield::regions::components;
//!
//! let classes = array![[7, 0, 7], [7, 2, 2]].into_dyn();
//! let (regions, found) = components(classes.view(), &labelfield::Runtime::new()?)?;
//! assert_eq!(regions.view(), array![[1, 0, 2], [1, 3, 3]].into_dyn());
//! assert_eq!((found[2].label, found[2].size), (2, 2));
//! # Ok::<(), labelfield::Error>(())
//! ```

mod components;
mod describe;
mod distance;
mod enlarge;
mod kmeans;
mod linear;
mod merge;

pub use components::{Component, components};
pub use describe::{histograms, means, scatter};
pub use distance::{Part, bhattacharyya};
pub use enlarge::enlarge_labels;
pub use kmeans::{Start, kmeans, lloyd};
pub(crate) use linear::softmin;
pub use linear::{Linear, argmin, posteriors};
pub use merge::{Linkage, Regions, merge};

use crate::error::{Result, ensure};

/// Evaluates `$body` with a count that is a constant if it is small, so that loops over it unroll.
macro_rules! with_few {
    ($value:expr, $count:ident => $body:expr) => {
        with_few!($value, $count => $body; 1 2 3 4 5)
    };
    ($value:expr, $count:ident => $body:expr; $($few:literal)*) => {
        match $value {
            $($few => {
                let $count = $few;
                $body
            })*
            $count => $body,
        }
    };
}
pub(crate) use with_few;

/// Fails unless every label is 0 to `count`.
fn ensure_labels(argument: &'static str, labels: &[i32], count: usize) -> Result<()> {
    let highest = labels.iter().fold(0, |highest, &label| highest.max(label as u32));
    ensure!(highest as usize <= count, argument, "has {}; expected 0 to {count}", highest as i32);
    Ok(())
}
