use labelfield::model::{BandCosts, Candidates, LabelSet, PerEdge};
use labelfield::solve::bp::{self, Edges, Problem};
use labelfield::solve::{Method, Options, Solution, minimize};
use labelfield::{Cost, Error, Model, Pairwise, Runtime};
use ndarray::{Array2, Array3, s};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};

use crate::naive::{self, Pixel};
use crate::{Random, maybe_mask, random, runtimes, seeded, side};

/// A model of whole numbers, which `f32` adds exactly.
struct Case {
    unary: Array3<f64>,
    pairwise: Pairwise,
    weights: PerEdge<Array2<f64>>,
    mask: Option<Array2<bool>>,
    /// The labels, and how many pixels a side share them.
    candidates: Option<(Array3<i16>, usize)>,
}

impl Case {
    fn new((height, width, count): (usize, usize, usize), random: &mut Random) -> Self {
        let mut whole = |below: u8| f64::from(random.random_range(0..below));
        let cap = (whole(3) > 0.0).then_some(whole(40));
        let pairwise = match whole(5) as u8 {
            0 => Pairwise::Potts { cost: whole(12) },
            1 => Pairwise::Binary { cost: whole(12), threshold: whole(4) as u32 },
            2 => Pairwise::Linear { slope: whole(6), cap },
            3 => Pairwise::Quadratic { scale: whole(3), cap },
            _ => Pairwise::Table(Array2::from_shape_simple_fn((count, count), || whole(15) - 3.0)),
        };
        let mut unary = Array3::from_shape_simple_fn((height, width, count), || whole(30) - 5.0);
        unary
            .slice_mut(s![.., .., 1..])
            .map_inplace(|cost| *cost = if whole(10) == 0.0 { f64::INFINITY } else { *cost });
        let down = Array2::from_shape_simple_fn((height - 1, width), || whole(4));
        let right = Array2::from_shape_simple_fn((height, width - 1), || whole(4));
        let block = 1 + whole(2) as usize;
        let candidates = (!matches!(pairwise, Pairwise::Table(_)) && whole(3) == 0.0).then(|| {
            let shape = (height.div_ceil(block), count, width.div_ceil(block));
            (Array3::from_shape_fn(shape, |(_, index, _)| 3 * index as i16 + whole(3) as i16 - 7), block)
        });
        Self {
            unary,
            pairwise,
            weights: PerEdge { down, right },
            mask: maybe_mask((height, width), random),
            candidates,
        }
    }

    fn labels(&self) -> LabelSet<'_> {
        match &self.candidates {
            None => LabelSet::Range { first: 0 },
            Some((labels, 1)) => LabelSet::Candidates(Candidates::per_pixel(labels.view())),
            Some((labels, _)) => LabelSet::Candidates(Candidates::per_block(labels.view())),
        }
    }

    fn solve(&self, iterations: usize, runtime: &Runtime) -> Solution {
        let model = Model::new(self.unary.view(), self.pairwise.clone(), 1).unwrap();
        let mut model = model.with_weights([self.weights.down.view(), self.weights.right.view()]).unwrap();
        if let LabelSet::Candidates(candidates) = self.labels() {
            model = model.with_candidates(candidates).unwrap();
        }
        if let Some(mask) = &self.mask {
            model = model.with_mask(mask.view()).unwrap();
        }
        minimize(&model, Method::Bp, Options { iterations: Some(iterations), ..Options::default() }, runtime)
            .unwrap()
    }

    fn uses(&self, pixel: Pixel) -> bool {
        self.mask.as_ref().is_none_or(|mask| mask[pixel])
    }

    fn label(&self, (y, x): Pixel, index: usize) -> i32 {
        self.candidates
            .as_ref()
            .map_or(index as i32, |(labels, block)| labels[[y / block, index, x / block]].into())
    }

    fn masked_unary(&self) -> Array3<f64> {
        Array3::from_shape_fn(
            self.unary.dim(),
            |(y, x, i)| if self.uses((y, x)) { self.unary[[y, x, i]] } else { 0.0 },
        )
    }

    fn edge_value(&self, from: Pixel, to: Pixel) -> f64 {
        if from.0 == to.0 { self.weights.right[from] } else { self.weights.down[from] }
    }

    fn unweighted(&self, from: Pixel, a: usize, to: Pixel, b: usize) -> f64 {
        let (a, b) = (self.label(from, a), self.label(to, b));
        let jump = f64::from((a - b).abs());
        match self.pairwise {
            Pairwise::Potts { cost } => cost * f64::from(a != b),
            Pairwise::Binary { cost, threshold } => cost * f64::from(jump > threshold.into()),
            Pairwise::Linear { slope, cap } => (slope * jump).min(cap.unwrap_or(f64::MAX)),
            Pairwise::Quadratic { scale, cap } => (scale * jump * jump).min(cap.unwrap_or(f64::MAX)),
            Pairwise::Table(ref table) => table[[a as usize, b as usize]],
            Pairwise::Vectors { .. } => unreachable!("not generated"),
        }
    }

    fn pair(&self, from: Pixel, a: usize, to: Pixel, b: usize) -> f64 {
        f64::from(self.uses(from) && self.uses(to))
            * self.edge_value(from, to)
            * self.unweighted(from, a, to, b)
    }

    fn assert_equals_naive(&self, iterations: usize) {
        let (unary, pair) = (self.masked_unary(), |p, a, q, b| self.pair(p, a, q, b));
        let indices = naive::propagate(&unary, &pair, iterations, f64::INFINITY);
        let labels =
            Array2::from_shape_fn(
                indices.dim(),
                |p| if self.uses(p) { self.label(p, indices[p]) } else { -1 },
            );
        for runtime in runtimes() {
            let solution = self.solve(iterations, &runtime);
            assert_eq!(
                solution.labels,
                labels.view().into_dyn(),
                "{:?} with {}",
                self.pairwise,
                runtime.simd()
            );
            assert_eq!(solution.energy, naive::energy(&unary, &pair, &indices));
        }
    }
}

/// Stored bytes, handed over in the solver's layout.
struct Bytes(Array3<u8>);

impl BandCosts<u8> for Bytes {
    fn shape(&self) -> [usize; 3] {
        self.0.dim().into()
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> labelfield::Result<()> {
        let (lanes, count) = (u8::lanes(runtime.simd()), self.0.dim().2);
        for (at, cost) in band.iter_mut().enumerate() {
            *cost =
                self.0.get((top + at % lanes, at / lanes / count, at / lanes % count)).copied().unwrap_or(99);
        }
        Ok(())
    }
}

fn assert_bytes_equal_naive(mut case: Case, iterations: usize, caps: bool, random: &mut Random) {
    match &mut case.pairwise {
        Pairwise::Table(table) => {
            let lowest = table.fold(f64::MAX, |lowest, &cost| lowest.min(cost));
            *table -= lowest;
        }
        Pairwise::Linear { slope: step, cap } | Pairwise::Quadratic { scale: step, cap }
            if case.candidates.is_some() =>
        {
            *cap = Some(cap.unwrap_or(255.0).min(15.0 * *step));
        }
        _ => {}
    }
    // High enough for sums to saturate.
    let unary = Bytes(case.unary.map(|_| random.random::<u8>() / random.random_range(1..4)));
    case.weights = case.weights.map(|weights| weights * if caps { 9.0 } else { 1.0 });
    let pair = |p, a, q, b| {
        let (edge, cost) = (case.edge_value(p, q), case.unweighted(p, a, q, b));
        if caps { cost.min(edge) } else { cost * edge }
    };
    let indices = naive::propagate(&unary.0.mapv(f64::from), &pair, iterations, 255.0);
    let expected = Array2::from_shape_fn(indices.dim(), |pixel| case.label(pixel, indices[pixel]) as i16);
    let values = case.weights.map(|weights| weights.mapv(|weight| weight as u8));
    let edges = if caps {
        Edges::Caps(values.map(|array| array.view()))
    } else {
        Edges::Weights(values.map(|array| array.view()))
    };
    let problem = Problem { costs: &unary, labels: &case.labels(), pairwise: &case.pairwise, edges };
    for runtime in runtimes() {
        let beliefs = bp::propagate(&problem, iterations, &runtime).unwrap();
        assert_eq!(beliefs.labels.view(), expected, "{:?} with {}", case.pairwise, runtime.simd());
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn floats_equal_the_naive_solver(h in 2..36_usize, w in 2..36_usize, count in 1..9_usize, n in 1..4_usize, mut random in random()) {
        Case::new((h, w, count), &mut random).assert_equals_naive(n);
    }

    #[test]
    fn bytes_equal_the_naive_solver(h in side(), w in side(), count in 1..8_usize, n in 1..3_usize, caps: bool, mut random in random()) {
        assert_bytes_equal_naive(Case::new((h, w, count), &mut random), n, caps, &mut random);
    }

    #[test]
    fn a_line_is_solved_exactly(length in 1..8_usize, count in 1..5_usize, is_row: bool, mut random in random()) {
        let (height, width) = if is_row { (1, length) } else { (length, 1) };
        let mut case = Case::new((height, width, count), &mut random);
        // Coarse costs make ties, which independent choices get wrong.
        case.unary.mapv_inplace(|cost| (cost / 12.0).round() * 4.0);
        let (unary, pair) = (case.masked_unary(), |p, a, q, b| case.pair(p, a, q, b));
        let labelling = |code: usize| Array2::from_shape_fn((height, width), |(y, x)| code / count.pow((y + x) as u32) % count);
        let energies = (0..count.pow(length as u32)).map(|code| naive::energy(&unary, &pair, &labelling(code)));
        let solution = case.solve(1, &Runtime::new().unwrap());
        prop_assert_eq!(solution.energy, energies.fold(f64::INFINITY, f64::min));
    }

    #[test]
    fn fractional_costs_give_the_same_bits_everywhere(h in 2..40_usize, w in 2..40_usize, mut random in random()) {
        let mut case = Case::new((h, w, 5), &mut random);
        case.unary.mapv_inplace(|cost| cost * 0.1);
        case.weights = case.weights.map(|weights| weights * 0.07);
        let solutions: Vec<_> = runtimes().map(|runtime| case.solve(3, &runtime)).collect();
        prop_assert!(solutions.iter().all(|s| s.labels == solutions[0].labels && s.history == solutions[0].history));
    }
}

#[test]
fn hundreds_of_labels_equal_the_naive_solver() {
    let random = &mut Random::seed_from_u64(0);
    for pairwise in [
        Pairwise::Quadratic { scale: 1.0, cap: None },
        Pairwise::Quadratic { scale: 1.0, cap: Some(20_000.0) },
        Pairwise::Linear { slope: 30.0, cap: None },
    ] {
        let mut case = Case { pairwise, candidates: None, ..Case::new((3, 5, 300), random) };
        case.unary.mapv_inplace(|cost| cost + f64::from(random.random::<u16>()));
        case.assert_equals_naive(2);
        assert_bytes_equal_naive(case, 1, false, random);
    }
}

#[test]
fn byte_candidates_refuse_a_cost_that_keeps_growing() {
    let (labels, edges) =
        (Array3::zeros((1, 2, 1)), PerEdge { down: Array2::zeros((0, 1)), right: Array2::zeros((1, 0)) });
    let problem = Problem {
        costs: &Bytes(Array3::zeros((1, 1, 2))),
        labels: &LabelSet::Candidates(Candidates::per_pixel(labels.view())),
        pairwise: &Pairwise::Linear { slope: 1.0, cap: None },
        edges: Edges::Caps(edges.map(|array| array.view())),
    };
    let result = bp::propagate(&problem, 1, &Runtime::new().unwrap());
    assert!(matches!(result, Err(Error::Invalid { argument: "pairwise", .. })));
}
