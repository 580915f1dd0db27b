"""Whatever a worker process may be sent or may send back, and what users have stored."""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stored
from stored import distances

import labelfield as lf


def copied(value):
    return pickle.loads(pickle.dumps(value))


# One file for each version of the format, written by `stored.py` under the release that had it.
RELEASED = {
    f"{name}, version {path.stem}": entry
    for path in sorted(Path(__file__).with_name("pickles").glob("*.pickle"))
    for name, entry in pickle.loads(path.read_bytes()).items()
}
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


def assert_keeps(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_keeps(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_keeps(*pair)
    else:
        np.testing.assert_array_equal(found, expected)
        assert np.asarray(found).dtype == np.asarray(expected).dtype


@pytest.mark.parametrize("name", RELEASED)
def test_what_a_release_stored_opens_whole(name):
    data, expected = RELEASED[name]
    value = pickle.loads(data)
    assert_keeps(stored.contents(value), expected)
    assert_keeps(stored.contents(copied(value)), expected)


def test_each_released_pickle_opens_first_thing_in_a_process():
    data, _ = RELEASED["solution, version 1"]
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    assert subprocess.check_output([sys.executable, "-c", script], input=data).startswith(b"Solution(")


@pytest.mark.parametrize("name", [name for name in RELEASED if name.startswith("grey detector")])
def test_a_released_detector_carries_on(name):
    detector, frame = pickle.loads(RELEASED[name][0]), stored.scene()
    assert not detector.update(frame).mask.any()
    frame[3:9, 4:12] = 255
    assert detector.update(frame).mask[3:9, 4:12].all()


def test_pickles_name_only_public_paths():
    texts = [
        text for _, text, _ in pickletools.genops(pickle.dumps(stored.objects())) if isinstance(text, str)
    ]
    modules = {text for text in texts if text.startswith("labelfield")}
    assert "labelfield" in modules
    assert not [module for module in modules if "._" in module]


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("labelfield._results._pickling.VERSION", 99)
        data = pickle.dumps(lf.Potts(1))
    with pytest.raises(ValueError, match=r"Potts was pickled in format 99.* upgrade labelfield"):
        pickle.loads(data)


class Counting(lf.ForegroundDetector):
    __slots__ = ("count",)


def test_a_subclass_keeps_its_slots():
    detector = Counting()
    detector.count = 3
    assert pickle.loads(pickle.dumps(detector)).count == 3
