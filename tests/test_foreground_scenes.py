"""Objects that the detector must keep, and changes of the background that it must not mark."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import labelfield as lf

SHAPE = 100, 160
Y, X = np.indices(SHAPE)
NOTHING = np.zeros(SHAPE, bool)
GROUNDS = {
    "grass": lambda: 0.8 * data.grass()[:100, :160],
    "gravel": lambda: 0.8 * data.gravel()[200:300, 100:260],
    "floor": lambda: 120 + 0.15 * data.gravel()[:100, :160],
    "table": lambda: 20 + 0.5 * data.coffee()[::4, ::3].mean(axis=2)[:100, :160],
    "wall": lambda: 100 + 0.3 * X,
}


def ellipse(x, y=50, width=20, height=13):
    return ((X - x) / width) ** 2 + ((Y - y) / height) ** 2 < 1


def roaming(time, right=0, down=0):
    return ellipse(80 + 45 * np.sin(time / 13) + right, 45 + 22 * np.sin(time / 21) + down, 18, 12)


def smooth(rng, blur):
    values = ndimage.gaussian_filter(rng.normal(size=SHAPE), blur)
    return values / values.std()


def film(rng, frames, noise=2, **options):
    """The results for these frames, in noisy bytes."""
    detector = lf.ForegroundDetector(**options)
    noisy = (np.rint(frame + rng.normal(0, noise, frame.shape)) for frame in frames)
    return [detector.update(np.clip(frame, 0, 255).astype(np.uint8)) for frame in noisy]


def masks(rng, frames, noise=2, **options):
    return np.array([result.mask for result in film(rng, frames, noise, **options)])


def f_measure(found, truths):
    return 2 * np.sum(found & truths) / (np.sum(found) + np.sum(truths))


@pytest.mark.parametrize("ground", ["grass", "gravel"])
@pytest.mark.parametrize(
    ("turns", "speed", "coat"), [(0, 2.5, 60), (1, 2.5, 150), (2, 0.5, 50), (3, 0.8, 150)]
)
def test_a_smooth_animal_on_textured_ground_is_no_ghost(rng, ground, turns, speed, coat):
    scene, fur = GROUNDS[ground](), coat + 4 * smooth(rng, 3)
    places = speed * (np.arange(50 + int(120 / speed)) - 50) - 22
    truths = np.array([ellipse(x) for x in places])
    frames = (
        np.where(inside, np.roll(fur, int(x), 1), scene) for x, inside in zip(places, truths, strict=True)
    )
    found = masks(rng, (np.rot90(frame, turns) for frame in frames))
    assert f_measure(found, np.rot90(truths, turns, (1, 2))) > 0.9


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("contrast", [-45, 50])
def test_a_resting_animal_is_no_ghost(rng, ground, contrast):
    scene, animal = GROUNDS[ground](), ellipse(135, 30)
    resting = np.where(animal, max(scene[animal].mean() + contrast, 0) + 3 * smooth(rng, 3), scene)
    found = masks(rng, 40 * [scene] + 200 * [resting])[-1]
    assert found[abs(resting - scene) > 20].mean() > 0.85
    assert found[~animal].mean() < 0.001


def test_a_learning_rate_of_zero_freezes_the_background(rng):
    scene, animal, detector = GROUNDS["floor"](), ellipse(80), lf.ForegroundDetector(learning_rate=0)
    for time in range(900):
        mask = detector.update(np.where(animal & (time > 100), 40, scene) + rng.normal(0, 2, SHAPE)).mask
        if time == 100:
            learnt = detector.background
    assert f_measure(mask, animal) > 0.97
    assert np.array_equal(detector.background, learnt)


@pytest.mark.parametrize("ground", [*GROUNDS, "water"])
@pytest.mark.parametrize(("stay", "x", "coat"), [(3, 80, 30), (60, 80, 220), (60, 5, 30)])
def test_a_ghost_fades_within_a_hundred_frames(rng, ground, stay, x, coat):
    scene, fur = GROUNDS.get(ground, GROUNDS["wall"])(), coat + 8 * smooth(rng, 2)
    scenes = (scene + (ground == "water") * 15 * smooth(rng, (1, 3)) for _ in range(stay + 110))
    frames = (np.where(ellipse(x) & (time < stay), fur, each) for time, each in enumerate(scenes))
    assert masks(rng, frames)[stay + 100 :].mean() < 0.001


@pytest.mark.parametrize(("contrast", "noise"), [(32, 8), (-20, 5), (-12, 2), (10, 2)])
def test_a_large_faint_object_is_found_at_night_and_not_fattened(rng, contrast, noise):
    scene = 25 + 0.1 * GROUNDS["gravel"]()
    truths = np.array([roaming(time) & (time > 70) for time in range(130)])
    found = masks(rng, np.where(truths, scene.mean() + contrast, scene), noise)
    assert f_measure(found, truths) > 0.9
    assert found.sum() < 1.02 * truths.sum()


def test_a_dark_animal_is_found_on_dark_ground_under_a_bright_sky(rng):
    yard = 45 + 6 * smooth(rng, 1.5) + 150 * (Y < 25)
    truths = np.array([ellipse(2 * (time - 60), 65, 16, 9) for time in range(130)])
    assert f_measure(masks(rng, np.where(truths, 30, yard)), truths) > 0.8


@pytest.mark.parametrize("colour", [(40, 60, 140), (35,)])
@pytest.mark.parametrize(
    ("ground", "light", "blur"), [("floor", 0.75, 0), ("wall", 0.8, 2), ("gravel", 0.65, 1)]
)
def test_a_soft_shadow_is_not_an_object(rng, colour, ground, light, blur):
    scene = np.dstack(len(colour) * [GROUNDS[ground]()])
    truths, shadows = (
        np.array([roaming(t, *shift) & (t > 50) for t in range(110)]) for shift in ([], [22, 14])
    )
    lights = 1 - (1 - light) * ndimage.gaussian_filter(1.0 * shadows, (0, blur, blur))
    results = film(rng, np.where(truths[..., None], colour, scene * lights[..., None]))
    found, shaded = (np.array([getattr(result, name) for result in results]) for name in ("mask", "shadow"))
    assert f_measure(found, truths) > 0.9
    assert f_measure(shaded, shadows & ~truths) > 0.75
    assert not np.any(found & shaded)


LIGHTS = {
    "lamp": 1 + 1.2 * np.exp(-((Y - 60) ** 2 + (X - 50) ** 2) / (2 * 25**2)),
    "sun": 1 + 0.5 * (abs(X - Y - 20) < 25),
    "half": 1 + 0.6 * np.clip((X - 70) / 30, 0, 1),
}


@pytest.mark.parametrize(
    ("light", "ground"),
    [(light, ground) for light in LIGHTS for ground in GROUNDS if (light, ground) != ("sun", "wall")],
)
@pytest.mark.parametrize("is_on", [True, False])
def test_light_on_part_of_the_scene_is_soon_background(rng, light, ground, is_on):
    scenes = [0.7 * GROUNDS[ground]() * each for each in (1, LIGHTS[light])][:: 1 if is_on else -1]
    assert masks(rng, 50 * scenes[:1] + 50 * scenes[1:])[90:].mean() < 0.005


def test_passing_clouds_are_not_motion(rng):
    scene, clouds = GROUNDS["table"](), smooth(rng, 30)
    truths = np.array([roaming(time) & (time > 50) for time in range(160)])
    lights = np.array([0.8 + 0.2 * np.tanh(clouds + 2 * np.sin(time / 30)) for time in range(160)])
    assert f_measure(masks(rng, np.where(truths, 220, scene) * lights), truths) > 0.97


ODD_FRAMES = {
    "flash": lambda scene: 2 * scene,
    "near flash": lambda scene: scene * LIGHTS["lamp"],
    "black": lambda scene: 0 * scene,
    "band": lambda scene: np.where(Y > 55, 128, scene),
    "torn": lambda scene: np.roll(scene, 37, 1),
}


@pytest.mark.parametrize("odd", ODD_FRAMES)
@pytest.mark.parametrize(("start", "count"), [(5, 1), (40, 1), (41, 3), (40, 12)])
def test_odd_frames_are_soon_forgotten(rng, odd, start, count):
    scene = 1.5 * GROUNDS["table"]()
    visited = np.where(ellipse(60), 1.3 * scene + 40, scene)
    found = masks(rng, start * [scene] + count * [ODD_FRAMES[odd](scene)] + 45 * [scene] + [visited])
    assert found[-6:-1].mean() < 0.002
    assert f_measure(found[-1], ellipse(60)) > 0.85


def water(rng, scene):
    return scene + 20 * smooth(rng, (1, 3))


def leaves(rng, scene):
    return ndimage.map_coordinates(
        scene, [Y + 1.5 * smooth(rng, 4), X + 1.5 * smooth(rng, 4)], order=1, mode="mirror"
    )


@pytest.mark.parametrize("stir", [water, leaves])
@pytest.mark.parametrize("start", [0, 60])
def test_a_restless_background_raises_the_threshold_only_where_it_is(rng, stir, start):
    scene, is_restless = GROUNDS["gravel"](), X >= 96
    frames = [np.where(is_restless & (t >= start), stir(rng, scene), scene) for t in range(start + 100)]
    faint, strong = ellipse(40), ellipse(128)
    found = masks(rng, [*frames, np.where(strong, 255, frames[-1] + 20 * faint)])
    assert found[-11:-1].mean() < 0.003
    assert f_measure(found[-1], faint | strong) > 0.9


@pytest.mark.parametrize("start", [0, 60])
def test_a_shaking_camera_leaves_plain_ground_sensitive(rng, start):
    scene = np.where(X >= 96, GROUNDS["gravel"](), GROUNDS["wall"]())
    shifts = rng.normal(0, 1, (start + 60, 2)) * (np.arange(start + 60) >= start)[:, None]
    frames = [ndimage.shift(scene, shift, order=1, mode="nearest") for shift in shifts]
    found = masks(rng, [*frames, scene + 20 * ellipse(40)])
    assert found[-21:-1].mean() < 0.003
    assert f_measure(found[-1], ellipse(40)) > 0.9


def test_min_area_drops_rain_and_keeps_the_animal(rng):
    scene, drops = GROUNDS["floor"](), (Y % 30 < 12) & (X % 40 < 2) & (X > 100)
    frames = 30 * [scene] + [np.where(ellipse(40), 30, np.where(drops, 255, scene))]
    assert len(film(rng, frames)[-1].objects) > 3
    (animal,) = film(rng, frames, min_area=50)[-1].objects
    assert (animal.box, animal.area) == ((38, 21, 63, 60), ellipse(40).sum())
    assert animal.centre == pytest.approx((50, 40))
