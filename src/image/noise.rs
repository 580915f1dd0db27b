//! The one estimate of noise.

/// The share of the differences that counts. The rest are edges, motion or outliers.
const KEPT: f64 = 0.7;
/// The mean size of that share, for a Gaussian of deviation 1.
const GAUSSIAN_MEAN: f64 = 0.473;

/// The σ of Gaussian noise on each of two values, from a sample of their differences, in space or in time.
///
/// It is a trimmed mean of their sizes, since the usual median would jump between whole numbers. Differences that
/// are not finite are left out, and with none left it is 0.
pub fn noise_deviation(differences: impl IntoIterator<Item = f64>) -> f64 {
    let mut sizes = Vec::new();
    differences
        .into_iter()
        .filter(|difference| difference.is_finite())
        .for_each(|difference| sizes.push(difference.abs()));
    let count = (KEPT * sizes.len() as f64).round() as usize;
    if count == 0 {
        return 0.0;
    }
    sizes.select_nth_unstable_by_key(count - 1, |size| size.to_bits());
    sizes[..count].iter().sum::<f64>() / count as f64 / GAUSSIAN_MEAN / std::f64::consts::SQRT_2
}
