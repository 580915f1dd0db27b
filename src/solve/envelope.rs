//! The lower envelope of parabolas (Felzenszwalb and Huttenlocher 2012, doi:10.4086/toc.2012.v008a019).

#[derive(Clone, Copy)]
struct Parabola {
    centre: f64,
    cost: f64,
    /// Where it becomes the lowest.
    from: f64,
}

/// Reusable memory for envelopes.
#[derive(Default)]
pub(super) struct Envelope(Vec<Parabola>);

impl Envelope {
    /// `min over a of (costs[a] + scale·(a - b)²)` for b = 0, 1, … without end.
    #[inline]
    pub fn of(&mut self, costs: impl Iterator<Item = f64>, scale: f64) -> impl Iterator<Item = f64> {
        let stack = &mut self.0;
        stack.clear();
        // A scale of 0 leaves the lowest cost alone, as a tiny one does, but would divide 0 by 0.
        let curvature = scale.max(f64::MIN_POSITIVE);
        for (centre, cost) in (0..).map(|a: i32| f64::from(a)).zip(costs).filter(|(_, cost)| cost.is_finite())
        {
            let mut from = f64::NEG_INFINITY;
            while let Some(last) = stack.last() {
                let crossing =
                    0.5 * ((cost - last.cost) / (curvature * (centre - last.centre)) + centre + last.centre);
                if crossing > last.from {
                    from = crossing;
                    break;
                }
                stack.pop();
            }
            stack.push(Parabola { centre, cost, from });
        }
        let mut rest = &stack[..];
        (0..).map(|b: i32| f64::from(b)).map(move |b| {
            while rest.get(1).is_some_and(|next| next.from < b) {
                rest = &rest[1..];
            }
            rest.first().map_or(f64::INFINITY, |lowest| lowest.cost + scale * (b - lowest.centre).powi(2))
        })
    }
}
