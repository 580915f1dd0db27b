//! Stereo and flow on a real pair, from another crate: `cargo run --release -p embedding [LEFT RIGHT]`.

use std::error::Error;

use labelfield::ndarray::Array3;
use labelfield::{Runtime, flow, stereo};

const MOTORCYCLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../motorcycle");

fn read(path: &str) -> Result<Array3<u16>, Box<dyn Error>> {
    let pixels = image::open(path)?.into_rgb16();
    Ok(Array3::from_shape_vec((pixels.height() as usize, pixels.width() as usize, 3), pixels.into_raw())?)
}

/// The disparity and the horizontal flow at the centre.
fn measure(left: &str, right: &str) -> Result<(f32, f32), Box<dyn Error>> {
    let (left, right, runtime) = (read(left)?, read(right)?, Runtime::new()?);
    let matched =
        stereo::Matcher::new(stereo::Options::default()).compute(left.view(), right.view(), &runtime)?;
    let moved =
        flow::Estimator::new(flow::Options::default()).compute(left.view(), right.view(), &runtime)?;

    if let Some(warning) = matched.warning {
        eprintln!("warning: {warning}");
    }
    let (y, x) = (left.dim().0 / 2, left.dim().1 / 2);
    Ok((matched.disparity.view()[[y, x]], moved.flow.view()[[y, x, 0]]))
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = |place, name| std::env::args().nth(place).unwrap_or(format!("{MOTORCYCLE}/{name}.png"));
    let (disparity, u) = measure(&path(1, "left"), &path(2, "right"))?;
    println!("At the centre the disparity is {disparity:.1} pixels, and the flow goes {u:.1} pixels right.");
    Ok(())
}

#[test]
fn both_find_the_motorcycle() -> Result<(), Box<dyn Error>> {
    let (disparity, u) = measure(&format!("{MOTORCYCLE}/left.png"), &format!("{MOTORCYCLE}/right.png"))?;
    assert!((disparity - 24.5).abs() < 0.5 && (u + 24.5).abs() < 0.5, "{disparity} and {u}");
    Ok(())
}
