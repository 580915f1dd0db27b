//! The private kernels against naive references, at every instruction set that the machine has.

mod costs;
mod filters;
mod geometry;

use super::pair::{Frame, Pair};
use super::{Matcher, Options, Quality};
use crate::Runtime;
use crate::support::{Scene, bad_share, motorcycle};

impl Scene {
    fn masks(&self) -> [Option<ndarray::ArrayView2<'_, bool>>; 2] {
        self.masks.each_ref().map(|mask| mask.as_ref().map(|mask| mask.view()))
    }

    fn pair(&self) -> Pair<'_> {
        let [left, right] = [0, 1].map(|side| Frame::new(self.images[side].view(), self.masks()[side]));
        Pair::new(left.unwrap(), right.unwrap()).unwrap()
    }
}

#[test]
fn accurate_keeps_its_lead_when_both_searches_are_halved() {
    let [fast, accurate] = [Quality::Fast, Quality::Accurate].map(|quality| {
        let mut matcher =
            Matcher::new(Options { disparity_range: Some((0, 35)), quality, ..Options::default() });
        matcher.tuning.fast.largest_search = 1 << 18;
        matcher.tuning.accurate.largest_search = 1 << 20;
        let found =
            matcher.compute(motorcycle("left").view(), motorcycle("right").view(), &Runtime::new().unwrap());
        let found = found.unwrap();
        assert_eq!(found.calibration.halvings, 1);
        bad_share(found.disparity.view())
    });
    assert!(accurate < 0.93 * fast && fast < 0.2, "{accurate} and {fast}");
}
