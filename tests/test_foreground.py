import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from skimage import data

import labelfield as lf

SHAPE = 60, 100


@pytest.fixture
def camera(texture, rng):
    """Films one colour scene, with a square whose left side is at `left` if that is given."""
    scene = np.dstack([texture(*SHAPE, blur=3) * 0.7 for _ in range(3)])

    def film(left=None, light=1):
        frame = scene.copy()
        frame[square(left)] = 230, 200, 40
        return np.clip(light * frame + rng.normal(0, 2, frame.shape), 0, 255).astype(np.uint8)

    return film


@pytest.fixture
def detector(camera):
    """One that has seen the empty scene."""
    detector = lf.ForegroundDetector()
    for _ in range(30):
        assert not detector.update(camera()).mask.any()
    return detector


def square(left):
    inside = np.zeros(SHAPE, bool)
    if left is not None:
        inside[20:40, left : left + 20] = True
    return inside


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def test_a_slow_object_is_found_whole_and_leaves_no_trail(detector, camera):
    for left in range(5, 75):
        assert overlap(detector.update(camera(left)).mask, square(left)) > 0.8


def test_an_object_that_stops_stays_for_a_while_and_then_is_background(detector, camera):
    areas = [detector.update(camera(40)).mask.sum() for _ in range(1000)]
    assert areas[50] >= 400
    assert areas[-1] == 0


@pytest.mark.parametrize("stay", [1, 50])
def test_whoever_stood_in_the_first_frame_leaves_no_ghost(camera, stay):
    detector = lf.ForegroundDetector()
    for _ in range(stay):
        assert not detector.update(camera(40)).mask.any()
    masks = [detector.update(camera()).mask for _ in range(100)]
    assert not np.any(masks[30:])
    assert np.abs(detector.background - camera())[square(40)].mean() < 4


@pytest.mark.parametrize("light", [0.25, 0.6, 1.4])
def test_a_light_switch_is_not_motion(detector, camera, light):
    for _ in range(10):
        assert detector.update(camera(light=light)).mask.mean() < 0.01
    assert overlap(detector.update(camera(30, light)).mask, square(30)) > 0.75


@pytest.mark.parametrize("first", [0, 128, np.nan])
def test_blank_first_frames_do_no_harm(camera, first):
    detector = lf.ForegroundDetector()
    for _ in range(3):
        detector.update(np.full((*SHAPE, 3), first))
    masks = [detector.update(camera()).mask for _ in range(40)]
    assert not np.any(masks[20:])
    assert overlap(detector.update(camera(30)).mask, square(30)) > 0.8


def test_a_dark_spell_does_no_harm(detector, camera):
    for _ in range(50):
        detector.update(camera(light=0))
    masks = [detector.update(camera()).mask for _ in range(40)]
    assert not np.any(masks[20:])
    assert overlap(detector.update(camera(30)).mask, square(30)) > 0.8


@pytest.mark.parametrize("noise", [0, 0.5, 10])
def test_a_featureless_scene(rng, noise):
    detector = lf.ForegroundDetector()
    for _ in range(30):
        assert not detector.update(rng.normal(100, noise, SHAPE)).mask.any()
    assert overlap(detector.update(rng.normal(100, noise, SHAPE) + 100 * square(30)).mask, square(30)) > 0.8


def test_the_dtype_changes_nothing(camera):
    frames = np.array([camera(left) for left in [None] * 25 + [10, 20, 30]])
    results = []
    for same in frames, frames / 255, frames.astype(np.uint16) * 16, frames.astype(np.int64):
        detector = lf.ForegroundDetector()
        results.append([detector.update(frame).mask for frame in same])
    assert np.any(results[0])
    assert all(np.mean(np.not_equal(masks, results[0])) < 1e-4 for masks in results)


def test_the_background_is_the_empty_scene(detector, camera):
    for left in range(0, 80, 4):
        detector.update(camera(left))
    empty = np.mean([camera() for _ in range(30)], axis=0)
    assert np.abs(detector.background - empty).max() < 5

    grey = lf.ForegroundDetector()
    assert grey.background is None
    grey.update(empty[..., 0])
    np.testing.assert_allclose(grey.background, empty[..., 0], rtol=1e-6)


def test_a_wrong_frame_leaves_the_state_intact(detector, camera):
    before = pickle.dumps(detector)
    for wrong in camera()[1:], camera()[..., 0]:
        with pytest.raises(ValueError, match=r"expected a colour frame of \(60, 100\)"):
            detector.update(wrong)
    assert pickle.dumps(detector) == before


def test_a_pickled_detector_carries_on_in_constant_memory(detector, camera):
    saved = pickle.dumps(detector)
    copy = pickle.loads(saved)
    for left in range(0, 80, 4):
        frame = camera(left)
        assert np.array_equal(copy.update(frame).mask, detector.update(frame).mask)
    assert len(pickle.dumps(detector)) == len(saved)


def test_masked_pixels_are_neither_found_nor_learnt(detector, camera):
    before, mask = detector.background, ~square(10)
    for _ in range(40):
        result = detector.update(camera(20), mask=mask)
    assert np.array_equal(result.valid, mask)
    assert overlap(result.mask, square(20) & mask) > 0.8
    assert np.array_equal(detector.background[~mask], before[~mask])


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 3, 3)])
def test_tiny_frames(shape):
    detector = lf.ForegroundDetector()
    assert not any(detector.update(np.ones(shape)).mask.any() for _ in range(3))


@pytest.mark.parametrize(
    "option",
    [{"threshold": 0}, {"learning_rate": 2}, {"value_range": (1, 1)}, {"channels": "rgb"}, {"min_area": -1}],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        lf.ForegroundDetector(**option)


@pytest.mark.parametrize("lights", [[0], [0.02], np.linspace(0, 1, 15), abs(np.linspace(-1, 1, 31))])
def test_faint_objects_are_found_after_a_fade(rng, lights):
    scene, detector = data.coffee()[::4, ::4][:60, :100].mean(axis=2), lf.ForegroundDetector()
    for light in [*lights] + 60 * [1]:
        detector.update(np.rint(light * rng.normal(scene, 1)))
    assert overlap(detector.update(scene + 35 * square(30)).mask, square(30)) > 0.8


def test_a_new_scene_restarts_a_masked_detector(detector, camera):
    mask = np.broadcast_to(np.arange(100) > 40, SHAPE)
    assert not any(detector.update(255 - camera(), mask=mask).mask.any() for _ in range(5))


def test_a_change_of_light_is_followed_in_a_mostly_dark_scene(camera):
    detector, lit = lf.ForegroundDetector(), np.arange(100)[:, None] > 80
    assert not any(detector.update(lit * camera(light=light)).mask.any() for light in 30 * [1] + 5 * [1.4])


def test_an_object_on_black_leaves_no_trail():
    detector = lf.ForegroundDetector()
    for left in 30 * [None] + list(range(0, 80, 5)) + 5 * [None]:
        assert np.sum(detector.update(200 * square(left)).mask != square(left)) < 120


def test_values_beyond_floats_are_refused(camera):
    with pytest.raises(ValueError, match="float32 cannot resolve"):
        lf.ForegroundDetector().update(1e25 * camera())


def test_a_detector_works_from_read_only_buffers(detector, camera):
    buffers = []
    saved = pickle.dumps(detector, 5, buffer_callback=buffers.append)
    copy = pickle.loads(saved, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert buffers
    assert overlap(copy.update(camera(30)).mask, square(30)) > 0.9


def test_the_objects_are_the_pieces_of_the_mask(detector, camera):
    assert detector.update(camera()).objects == []
    frame = camera(10)
    frame[45:51, 70:76] = 255
    result = detector.update(frame)
    found = [(each.box, each.area, each.centre) for each in result.objects]
    assert found == [((20, 10, 40, 30), 400, (29.5, 19.5)), ((45, 70, 51, 76), 36, (47.5, 72.5))]
    assert pickle.loads(pickle.dumps(result.objects)) == result.objects


def test_three_frames_give_objects_too_and_no_shadow(camera):
    frames = [camera(left) for left in (0, 30, 60)]
    frames[1][45:53, 70:78] = 255
    assert len(lf.detect_motion(*frames).objects) == 2
    result = lf.detect_motion(*frames, min_area=200)
    assert [each.centre for each in result.objects] == [pytest.approx((29.5, 39.5), abs=1)]
    assert not result.shadow.any()


def test_threads_may_share_a_detector(detector, camera):
    with ThreadPoolExecutor(3) as pool:
        assert not any(result.mask.any() for result in pool.map(detector.update, [camera()] * 30))
    assert "frames=60" in repr(detector)
