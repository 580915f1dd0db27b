use std::collections::HashSet;
use std::sync::Mutex;

use labelfield::model::Unary;
use labelfield::runtime::SimdLevel;
use labelfield::solve::{Method, Options, minimize};
use labelfield::{Error, Model, Pairwise, Runtime};
use ndarray::Array3;

#[test]
fn a_cap_picks_the_widest_level_under_it() {
    assert_eq!(SimdLevel::at_most("scalar").unwrap().name(), "scalar");
    assert_eq!(
        SimdLevel::at_most("AVX512").unwrap().name(),
        SimdLevel::available().next_back().unwrap().name()
    );
    assert_ne!(SimdLevel::at_most("avx2").unwrap().name(), "avx512");
    assert!(SimdLevel::at_most("mmx").is_err());
}

#[test]
fn an_interrupt_ends_an_endless_call() {
    let model = Model::new(Array3::<f32>::zeros((100, 100, 4)), Pairwise::Potts { cost: 1.0 }, 1).unwrap();
    let runtime = Runtime::new().unwrap().with_threads(3).with_interrupt(|| true);
    let result = minimize(
        &model,
        Method::Bp,
        Options { iterations: Some(usize::MAX), ..Options::default() },
        &runtime,
    );
    assert!(matches!(result, Err(Error::Cancelled)));
}

#[test]
fn a_callers_own_pool_does_all_the_work() {
    struct Witness<'a>(&'a Mutex<HashSet<Option<String>>>);
    impl Unary for Witness<'_> {
        fn shape(&self) -> Vec<usize> {
            vec![200, 100, 2]
        }
        fn cost(&self, _: usize, label: usize) -> f64 {
            self.0.lock().unwrap().insert(std::thread::current().name().map(str::to_owned));
            label as f64
        }
    }
    let threads = Mutex::default();
    let model = Model::new(Witness(&threads), Pairwise::Potts { cost: 1.0 }, 1).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).thread_name(|_| "own".into()).build().unwrap();
    pool.install(|| minimize(&model, Method::Bp, Options::default(), &Runtime::new()?)).unwrap();
    assert_eq!(*threads.lock().unwrap(), HashSet::from([Some("own".into())]));
}
