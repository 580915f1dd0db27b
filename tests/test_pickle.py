"""Whatever a worker process may be sent, or may send back."""

import pickle

import numpy as np
import pytest

import labelfield as lf


def copied(value):
    return pickle.loads(pickle.dumps(value))


def distances(_, x):
    return abs(x[:, None] % 3 - np.arange(3))


MODELS = {
    "stored": lambda a, b: lf.Model(
        np.dstack([a, b]), [[0, 9], [7, 0]], lf.contrast_weights(a, 2), connectivity=2, mask=a > 70
    ),
    "on demand": lambda a, b: lf.Model(lf.OnDemand(distances, (*a.shape, 3)), lf.Linear(1, cap=2)),
    "stereo": lambda a, b: lf.stereo.model(a, b, (0, 5)),
    "flow": lf.flow.model,
    "motion": lambda a, b: lf.motion.model(a, b, a),
}
RESULTS = {
    "stereo": lf.match_stereo,
    "flow": lf.optical_flow,
    "motion": lambda a, b: lf.detect_motion(a, b, a, mask=a > 70),
    "refine": lambda a, b: lf.refine(np.dstack([a, 255 - a]), b),
    "minimize": lambda a, b: lf.minimize(lf.motion.model(a, b, a)),
    "sample": lambda a, b: lf.sample(lf.motion.model(a, b, a), sweeps=2),
    "marginals": lambda a, b: lf.marginals(lf.motion.model(a, b, a), sweeps=20),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(shifted, name):
    model = MODELS[name](*shifted(2, 20, 30))
    expected, found = (lf.minimize(each, method="icm") for each in (model, copied(model)))
    assert found.energy == expected.energy
    np.testing.assert_array_equal(found.labels, expected.labels)


@pytest.mark.parametrize("name", RESULTS)
def test_results(shifted, name):
    result = RESULTS[name](*shifted(2, 20, 30))
    assert repr(copied(result)) == repr(result)
    np.testing.assert_equal(vars(copied(result)), vars(result))


@pytest.mark.parametrize("frames", [0, 25])
def test_a_detector_carries_on(texture, frames):
    scene, detector = texture(40, 60), lf.ForegroundDetector(threshold=3)
    for _ in range(frames):
        detector.update(scene)
    copy = copied(detector)
    for frame in scene, np.where(np.arange(60) < 15, 255, scene):
        np.testing.assert_array_equal(copy.update(frame).mask, detector.update(frame).mask)
    np.testing.assert_array_equal(copy.background, detector.background)
