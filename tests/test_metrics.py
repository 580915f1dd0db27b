import itertools

import numpy as np
import pytest
from skimage import measure

import labelfield as lf


def test_bad_pixels():
    found, truth = np.uint8([[0, 2, 5, 9, 9]]), np.ma.masked_equal(np.uint8([[2, 0, 2, 7, 9]]), 7)
    assert lf.metrics.bad_pixel_rate(found, truth) == 1 / 4
    assert lf.metrics.bad_pixel_rate(found, truth, threshold=1, mask=found > 0) == 2 / 3
    assert lf.metrics.bad_pixel_rate(np.ma.masked_equal(found, 9), truth) == 2 / 4


def test_end_point_error_skips_unknown_truth_but_not_unknown_flow():
    flow, truth = [[[3, 4], [np.nan, 0], [1, 1]]], np.array([[[0, 0], [0, np.inf], [1, 0]]])
    assert lf.metrics.end_point_error(flow, truth) == 3
    with pytest.raises(ValueError, match="unknown at 1 pixels"):
        lf.metrics.end_point_error(flow, np.zeros((1, 3, 2)))


def test_masks_against_precision_and_recall(rng):
    found, truth, used = rng.random((3, 4, 20, 20)) > 0.4
    hits = np.sum(found & truth & used)
    precision, recall = hits / found[used].sum(), hits / truth[used].sum()
    assert lf.metrics.f_measure(found, truth, mask=used) == pytest.approx(2 / (1 / precision + 1 / recall))
    assert lf.metrics.iou(found, truth, mask=used) == hits / (found | truth)[used].sum()
    assert lf.metrics.f_measure([False], [False]) == 1


def test_matched_accuracy_against_every_pairing(rng):
    labels, truth = rng.integers(0, 4, (9, 9)), rng.integers(0, 3, (9, 9))
    best = max(np.mean(np.take(order, labels) == truth) for order in itertools.permutations(range(4)))
    assert lf.metrics.matched_accuracy(1000 * labels - 5, truth) == pytest.approx(best)


def test_covering_against_its_definition(rng):
    labels, truth = rng.integers(0, 4, (2, 12, 12))
    regions = measure.label(labels, background=-1)
    best = [max(lf.metrics.iou(regions == r, truth == t) for r in np.unique(regions)) for t in range(4)]
    assert lf.metrics.covering(labels, truth) == pytest.approx(np.take(best, truth).mean())


@pytest.mark.parametrize(
    ("score", "result", "truth", "message"),
    [
        ("covering", [[1, 2]], [[1], [2]], "expected the same"),
        ("bad_pixel_rate", [[1]], [[np.nan]], "at every pixel"),
        ("end_point_error", [[1]], [[1]], "last axis"),
        ("iou", [[True]], [[255]], "truth has dtype"),
    ],
)
def test_bad_input(score, result, truth, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(lf.metrics, score)(result, truth)
