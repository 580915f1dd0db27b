//! The extension module `labelfield._core`. Each binding converts, calls once and converts back.
//!
//! The Python package has checked the arguments, and passes aligned arrays in native byte order.

mod classify;
mod convert;
mod flow;
mod front_end;
mod graph;
mod image;
mod march;
mod model;
mod motion;
mod refine;
mod regions;
mod solve;
mod stereo;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::classify::{Multiscale, fern_costs, fit_ferns, halving};
    #[pymodule_export]
    use super::flow::{
        calibrate_flow, chunk_flow, coarse_flow, displacements, flow_layout, flow_thumbnail, optical_flow,
        warp,
    };
    #[pymodule_export]
    use super::front_end::{
        Survey, colour_bytes, fit_scale, intensity, noise_deviation, sampling_step, survey_part,
        usable_pixels,
    };
    #[pymodule_export]
    use super::graph::Edges;
    #[pymodule_export]
    use super::image::{
        census, contrast_histograms, contrast_weights, convolve, fill_masked, gaussian_blur, gradient_length,
        halve, join_channels, lab, mix_channels, shrink, texture,
    };
    #[pymodule_export]
    use super::march::{fast_marching, marching_path, signed_distance};
    #[pymodule_export]
    use super::model::{check_model, coarsen, energy, offsets};
    #[pymodule_export]
    use super::motion::{Detector, change_statistic, drop_small_objects, moving_objects};
    #[pymodule_export]
    use super::refine::{class_costs, contrast_profile, decide, mean_square_step, settle, survey_borders};
    #[pymodule_export]
    use super::regions::{
        argmin, bhattacharyya, components, enlarge_labels, histograms, kmeans, lloyd, means, merge,
        mixture_costs, nearest, posteriors, project, renumber, scatter,
    };
    #[pymodule_export]
    use super::solve::{marginals, minimize, sample};
    #[pymodule_export]
    use super::stereo::{block_costs, calibrate_stereo, match_stereo, unoccluded};
    use crate::runtime;

    #[pymodule_export]
    const BENDS: usize = crate::image::BENDS;
    #[pymodule_export]
    const LUMA: [f32; 3] = crate::image::LUMA;
    #[pymodule_export]
    const MAX_LABELS: usize = crate::model::MAX_LABELS;
    #[pymodule_export]
    const MAX_PIXELS: usize = crate::grid::MAX_PIXELS;
    #[pymodule_export]
    const MAX_DISPARITY: i16 = crate::stereo::MAX_DISPARITY;
    #[pymodule_export]
    const BORDER_REACH: usize = crate::refine::REACH;
    #[pymodule_export]
    const TALLEST_BAND: usize = crate::refine::TALLEST_BAND;
    #[pymodule_export]
    const SURE: u16 = crate::refine::SURE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn get_num_threads() -> PyResult<usize> {
        Ok(runtime::num_threads()?)
    }

    #[pyfunction]
    fn set_num_threads(count: usize) -> PyResult<()> {
        Ok(runtime::set_num_threads(count)?)
    }

    #[pyfunction]
    fn simd_level() -> PyResult<&'static str> {
        Ok(runtime::simd_level()?.name())
    }

    #[pyfunction]
    fn require_memory(bytes: f64) -> PyResult<()> {
        Ok(runtime::require_memory(bytes as usize)?)
    }

    /// For the benchmarks: the seconds of each task of each kernel that `job` runs.
    #[pyfunction]
    fn trace(job: &Bound<PyAny>) -> PyResult<Vec<(String, f64, Vec<f64>)>> {
        let mut outcome = Ok(());
        let kernels = runtime::trace(|| outcome = job.call0().map(drop));
        outcome.map(|()| kernels)
    }

    #[pyfunction]
    fn release_memory() {
        runtime::release_memory();
    }
}
