//! Solving the discrete eikonal equation at one cell.

/// An axis's part of the gradient: `slope × x + base`, if the unknown exceeds the bidder's value by `x`.
#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    pub slope: f64,
    pub base: f64,
}

/// The `x` at which the terms that are positive make a vector of `length / speed`.
#[inline(always)]
pub(super) fn solve<const N: usize, const FIRST: bool>(terms: [Term; N], length: f64, speed: f64) -> f64 {
    if FIRST && terms[1..].iter().all(|term| term.slope == 0.0) {
        return (length - terms[0].base * speed) / (terms[0].slope * speed);
    }
    root(terms, length, speed).unwrap_or_else(|| solve_without_latest(terms, length, speed))
}

/// The larger root of the quadratic, unless it makes a term negative.
#[inline(always)]
fn root<const N: usize>(terms: [Term; N], length: f64, speed: f64) -> Option<f64> {
    let mut terms = terms;
    terms.iter_mut().for_each(|term| term.base *= speed);
    let Term { slope, base } = terms[0];
    let (mut a, mut b, mut c) = (slope * slope, slope * base, base * base - length * length);
    for Term { slope, base } in &terms[1..] {
        (a, b, c) = (a + slope * slope, b + slope * base, c + base * base);
    }
    let root = (b * b - a * c).sqrt() - b;
    let is_upwind = terms.iter().fold(true, |all, term| all & (term.slope * root >= -term.base * a));
    // The division need not wait for the root.
    is_upwind.then(|| root * (a * speed).recip())
}

/// For when the axis that starts last is not upwind after all.
#[cold]
fn solve_without_latest<const N: usize>(mut terms: [Term; N], length: f64, speed: f64) -> f64 {
    let start = |term: &Term| -term.base / term.slope;
    for _ in 1..N {
        let used = terms.iter_mut().filter(|term| term.slope != 0.0);
        if let Some(latest) = used.max_by(|a, b| start(a).total_cmp(&start(b))) {
            *latest = Term::default();
        }
        if let Some(root) = root(terms, length, speed) {
            return root;
        }
    }
    f64::INFINITY
}
