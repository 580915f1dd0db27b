import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf

METHODS = ["icm", "multiscale", "anneal"]


@pytest.fixture
def passing(texture, rng):
    """Three noisy frames of a textured square that jumps its own width, and where it is in the middle one."""
    frames = np.repeat(texture(70, 120, blur=3)[None] / 2, 3, axis=0)
    for time, frame in enumerate(frames):
        frame[20:48, 8 + 36 * time : 36 + 36 * time] = 120 + texture(28, 28) / 2
    truth = np.zeros((70, 120), bool)
    truth[20:48, 44:72] = True
    return np.clip(frames + rng.normal(0, 2, frames.shape), 0, 255).astype(np.uint8), truth


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def test_the_change_test_rejects_one_percent_of_white_noise(rng):
    first, second = rng.normal(100, 3, (2, 400, 400))
    for noise in 3, None:
        assert lf.motion.changes(first, second, noise=noise, threshold=11.34).mean() == pytest.approx(
            0.01, abs=0.004
        )


def test_the_energy_is_the_papers(passing, rng):
    frames = passing[0][:, 15:30, 30:50].astype(float)
    labels = rng.integers(0, 2, frames[0].shape)
    changed = lf.motion.changes(*frames[:2], noise=2) & lf.motion.changes(*frames[1:], noise=2)
    assert changed.any()
    data = ((np.abs(np.diff(frames, axis=0)) - 10 * labels) ** 2).sum() / (2 * 5**2)
    agreement = np.where(labels == changed, -50, 100).sum()
    pairs = [
        (labels[1:], labels[:-1]),
        (labels[:, 1:], labels[:, :-1]),
        (labels[1:, 1:], labels[:-1, :-1]),
        (labels[1:, :-1], labels[:-1, 1:]),
    ]
    prior = sum(np.where(a == b, -20, 20).sum() for a, b in pairs)
    energy = lf.motion.model(*frames, sigma=5, noise=2).energy(labels)
    assert energy == pytest.approx(data + agreement + prior, rel=1e-5)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_the_object_is_found_where_it_is_now(passing, method):
    frames, truth = passing
    assert overlap(lf.detect_motion(*frames, method=method).mask, truth) > 0.75


def test_multiresolution_finds_it_too(passing):
    frames, truth = passing
    solution = lf.multiresolution(frames, lf.motion.model, changes=1)
    assert overlap(solution.labels == 1, truth) > 0.7
    assert solution.energy == lf.motion.model(*frames).energy(solution.labels)
    assert len(solution.history) < solution.equivalent_sweeps


@pytest.mark.parametrize("noise", [0, 0.3, 2, 20])
@pytest.mark.parametrize("contrast", [0, 1])
def test_noise_is_not_motion(texture, rng, noise, contrast):
    frames = contrast * texture(80, 80) + rng.normal(100, noise, (3, 80, 80))
    assert not lf.detect_motion(*frames).mask.any()


def test_the_dtype_changes_nothing(passing):
    frames, _ = passing
    expected = lf.detect_motion(*frames).mask
    for same in frames / 255, frames.astype(np.uint16) * 16, np.stack([frames] * 3, axis=-1):
        assert np.mean(lf.detect_motion(*same).mask != expected) < 0.001


def test_masked_pixels_never_move(passing):
    frames, truth = passing
    frames, mask = frames.astype(float), np.ones(truth.shape, bool)
    frames[0, :, 64:80], mask[:30] = np.nan, False
    result = lf.detect_motion(*frames, mask=mask)
    assert np.array_equal(result.valid, mask & np.isfinite(frames[0]))
    assert not result.mask[~result.valid].any()
    assert overlap(result.mask, truth & result.valid) > 0.75
    assert not lf.detect_motion(*frames, mask=np.zeros_like(mask)).mask.any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2)])
def test_tiny_frames(shape):
    assert not lf.detect_motion(*np.ones((3, *shape))).mask.any()


def test_bad_input_is_named(passing):
    frames, _ = passing
    with pytest.raises(ValueError, match=r"following has shape \(69, 120\)"):
        lf.detect_motion(frames[0], frames[1], frames[2][1:])
    for name, value in {"window": 4, "sigma": 0, "noise": -1, "beta2": -1, "threshold": np.nan}.items():
        with pytest.raises(ValueError, match=name):
            lf.motion.model(*frames, **{name: value})


def test_the_flow_energy_is_the_papers(rng):
    first, second = rng.integers(0, 256, (2, 9, 11))
    model = lf.flow.model(first, second, 3, alpha=7)
    labels = rng.integers(0, 49, first.shape)
    flow = model.vectors[labels].astype(int)
    y, x = np.indices(first.shape)
    matched = second[np.clip(y + flow[..., 1], 0, 8), np.clip(x + flow[..., 0], 0, 10)]
    steps = (
        flow[1:] - flow[:-1],
        flow[:, 1:] - flow[:, :-1],
        flow[1:, 1:] - flow[:-1, :-1],
        flow[1:, :-1] - flow[:-1, 1:],
    )
    assert model.energy(labels) == ((first - matched) ** 2).sum() + 7 * sum((step**2).sum() for step in steps)


@pytest.fixture
def moved(texture):
    """A pair whose flow is (2, -1)."""
    scene = texture(41, 50, blur=3)
    return scene[:-1, 2:], scene[1:, :-2]


@pytest.mark.parametrize("method", ["multiscale", "anneal", "trws"])
def test_a_translation_is_recovered(moved, method):
    model = lf.flow.model(*moved, 2, alpha=5)
    assert (model.vectors[lf.minimize(model, method=method).labels] == (2, -1)).all(axis=2).mean() > 0.8


def test_multiscale_ends_below_icm_and_multiresolution(moved):
    model = lf.flow.model(*moved)
    others = lf.minimize(model, method="icm"), lf.multiresolution(moved, lf.flow.model)
    assert lf.minimize(model, method="multiscale").energy <= min(other.energy for other in others)


def test_multiresolution_doubles_and_clamps_vectors(texture):
    scene = ndimage.gaussian_filter(texture(64, 72, blur=4).astype(float), 1)
    pair = 4 * scene[:, 8:], 4 * scene[:, :-8]
    for dmax, expected in (8, 8), (5, 5):
        solution = lf.multiresolution(pair, lambda a, b, dmax=dmax: lf.flow.model(a, b, dmax, alpha=2000))
        assert np.median(lf.flow.model(*pair, dmax).vectors[solution.labels][..., 0]) == expected


def test_flow_costs_are_never_a_volume():
    # As floats they would take 500 GB.
    model = lf.flow.model(*np.ones((2, 2000, 2000)), 90)
    assert model.energy(np.zeros((2000, 2000), int)) == 0
    with pytest.raises(ValueError, match="dmax"):
        lf.flow.model(*np.ones((2, 4, 4)), 91)


@pytest.mark.parametrize("contrast", [0, 0.5])
def test_clean_frames_show_the_present_position_alone(texture, contrast):
    frames = np.stack([contrast * texture(70, 120, blur=3)] * 3)
    for time, frame in enumerate(frames):
        frame[20:48, 8 + 36 * time : 36 + 36 * time] = 255
    assert overlap(lf.detect_motion(*frames).mask, frames[1] == 255) > 0.75


def test_black_bars_do_not_hide_the_noise(texture, rng):
    frames = rng.normal(texture(80, 120, blur=3), 5, (3, 80, 120))
    frames[..., :90] = 0
    assert not lf.detect_motion(*frames).mask.any()


def test_multiresolution_masks_transparent_pixels(texture):
    frame = np.dstack([texture(40, 40), np.full((40, 40), 255)])
    frame[:15, :, 1] = 0
    assert np.array_equal(lf.multiresolution([frame, frame], lf.flow.model).labels < 0, frame[..., 1] == 0)


@pytest.mark.parametrize("lights", [(1, 1, 0.6), (1, 0.6, 0.6)])
def test_a_light_switch_is_not_motion(texture, rng, lights):
    scene = texture(90, 120)
    frames = [light * scene + rng.normal(0, 2, scene.shape) for light in lights]
    assert lf.detect_motion(*frames).mask.mean() < 0.01
