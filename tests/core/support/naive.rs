//! Belief propagation as the textbook has it: four message volumes, and every pair of labels.

use ndarray::{Array2, Array3, Array4};

pub type Pixel = (usize, usize);
/// The cost of an edge from its upper or left pixel and label index to the other's.
pub type Pair<'a> = &'a dyn Fn(Pixel, usize, Pixel, usize) -> f64;

/// Each pixel's index of lowest belief. Sums saturate at `highest`.
pub fn propagate(unary: &Array3<f64>, pair: Pair, iterations: usize, highest: f64) -> Array2<usize> {
    let (height, width, count) = unary.dim();
    // Indexed by the direction of travel: right, left, down, up.
    let mut arrived = Array4::<f64>::zeros((4, height, width, count));
    let total = |arrived: &Array4<f64>, (y, x): Pixel, label, without: usize| {
        let messages = (0..4).filter(|&way| way != without).map(|way| arrived[[way, y, x, label]]);
        (unary[[y, x, label]] + messages.sum::<f64>()).min(highest)
    };
    for _ in 0..iterations {
        for (way, (down, right)) in [(0, 1), (0, 1), (1, 0), (1, 0)].into_iter().enumerate() {
            let mut edges: Vec<_> = ndarray::indices((height - down, width - right))
                .into_iter()
                .map(|(y, x)| ((y, x), (y + down, x + right)))
                .collect();
            let backwards = way % 2 == 1;
            if backwards {
                edges.reverse();
            }
            for (first, second) in edges {
                let (from, to) = if backwards { (second, first) } else { (first, second) };
                let costs: Vec<f64> = (0..count).map(|label| total(&arrived, from, label, way ^ 1)).collect();
                let lowest = costs.iter().copied().fold(f64::INFINITY, f64::min);
                for b in 0..count {
                    let edge = |a| if backwards { pair(to, b, from, a) } else { pair(from, a, to, b) };
                    let cheapest = (0..count).map(|a| costs[a] + edge(a)).fold(highest, f64::min);
                    arrived[[way, to.0, to.1, b]] = cheapest - lowest;
                }
            }
        }
    }
    Array2::from_shape_fn((height, width), |pixel| {
        let belief = |&label: &usize| total(&arrived, pixel, label, 4);
        (0..count).min_by(|a, b| belief(a).total_cmp(&belief(b))).unwrap()
    })
}

pub fn energy(unary: &Array3<f64>, pair: Pair, indices: &Array2<usize>) -> f64 {
    let edge = |from: Pixel, to: Pixel| indices.get(to).map_or(0.0, |&b| pair(from, indices[from], to, b));
    indices
        .indexed_iter()
        .map(|((y, x), &a)| unary[[y, x, a]] + edge((y, x), (y + 1, x)) + edge((y, x), (y, x + 1)))
        .sum()
}
