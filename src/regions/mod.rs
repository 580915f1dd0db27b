//! Regions and classes: describing them, comparing and merging them, and sorting pixels into them.
//!
//! Features are `(pixels, channels)` arrays. Labels count from 1, and 0 marks a pixel that takes no part.
//!
//! ```
//! use labelfield::ndarray::array;
//! use labelfield::regions::components;
//!
//! let classes = array![[7, 0, 7], [7, 2, 2]].into_dyn();
//! let (regions, class_of_each) = components(classes.view(), &labelfield::Runtime::new()?)?;
//! assert_eq!(regions.view(), array![[1, 0, 2], [1, 3, 3]].into_dyn());
//! assert_eq!(class_of_each, [7, 7, 2]);
//! # Ok::<(), labelfield::Error>(())
//! ```

mod classify;
mod cluster;
mod components;
mod describe;
mod distance;
mod enlarge;
mod merge;

pub use classify::{Linear, posteriors};
pub use cluster::{Start, cluster};
pub use components::components;
pub use describe::{histograms, means, scatter};
pub use distance::{Part, bhattacharyya};
pub use enlarge::enlarge_labels;
pub use merge::{Linkage, Regions, merge};

use crate::error::{Result, ensure};

/// Fails unless every label is 0 to `count`.
fn ensure_labels(argument: &'static str, labels: &[i32], count: usize) -> Result<()> {
    let highest = labels.iter().fold(0, |highest, &label| highest.max(label as u32));
    ensure!(highest as usize <= count, argument, "has {}; expected 0 to {count}", highest as i32);
    Ok(())
}
