"""Each job on drawn scenes, with and without a nuisance that users' data bring along.

``LABELFIELD_TEST_CASES`` sets how many scenes there are, as in test_properties.py.
"""

import os
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf

COUNT = -(-int(os.environ.get("LABELFIELD_TEST_CASES", 1500)) // 500)
# The share of the pixels that may be wrong without a nuisance, and the further share with one.
CLEAN, FURTHER = 0.1, 0.03

pytestmark = pytest.mark.filterwarnings("ignore::labelfield.StereoWarning")


class Scene:
    """A textured oval before a textured wall, and a corner that is never scored."""

    def __init__(self, seed, size):
        self.rng = rng = np.random.default_rng(seed)
        self.shape = tuple(rng.integers(size, np.multiply(size, 1.5)))
        self.y, self.x = np.indices(self.shape, np.float32)
        self.middle, self.radii = rng.uniform((0.4, 0.2), (0.6, 0.3), (2, 2)).T * self.shape
        greys = rng.permutation([rng.uniform(60, 90), rng.uniform(160, 190)])
        self.wall, self.oval = (grey + self.texture() for grey in greys)
        self.corner = np.zeros(self.shape, bool)
        self.corner[: self.shape[0] // 10, : self.shape[1] // 10] = True
        self.corner = self.corner[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]

    def texture(self):
        noise = self.rng.normal(size=self.shape)
        texture = sum(sigma * ndimage.gaussian_filter(noise, sigma, mode="wrap") for sigma in (0.8, 2))
        return self.rng.uniform(10, 18) * texture / texture.std()

    def is_oval(self, step=(0, 0)):
        (top, left), (tall, wide) = self.middle + step, self.radii
        return np.hypot((self.y - top) / tall, (self.x - left) / wide) < 1

    def view(self, wall=(0, 0), oval=(0, 0)):
        """With each layer moved by whole pixels, down and right."""
        layers = np.roll(self.oval, oval, (0, 1)), np.roll(self.wall, wall, (0, 1))
        image = np.where(self.is_oval(oval), *layers) + self.rng.normal(size=self.shape)
        return image.clip(0, 255).astype(np.uint8)

    def share(self, is_wrong):
        return is_wrong[~self.corner].mean()


def counts(scene, image):
    return 200 + 4 * image.astype(np.uint16)


def dim(scene, image):
    return image // 4 + 10


def plain(scene, image):
    return image


def saturated(scene, image):
    return np.where(scene.corner, np.uint16(65535), counts(scene, image))


def no_data(scene, image):
    return np.where(scene.corner, np.float32(-9999), image)


def stamped(scene, image):
    return np.where(scene.corner, np.uint8(255) * (scene.x % 6 < 3), dim(scene, image))


def unevenly_lit(scene, image):
    return image * np.linspace(0.6, 1, len(image))[:, None]


def stereo(scene, form=plain, has_range=True, is_swapped=False, rows=0, degrees=0):
    far, near = np.cumsum(scene.rng.integers((1, 3), (8, 12)))
    left, right = scene.view(), scene.view((0, -far), (0, -near))
    if rows or degrees:
        y = scene.y + rows + np.tan(np.radians(degrees)) * (scene.x - scene.x.mean())
        right = ndimage.map_coordinates(right, (y, scene.x), mode="nearest")
    step = -1 if is_swapped else 1
    pair = (form(scene, image)[:, ::step] for image in (left, right))
    found = step * lf.match_stereo(*pair, (0, 31) if has_range else None).disparity[:, ::step]
    return scene.share(~(abs(found - np.where(scene.is_oval(), near, far)) <= 1))


def flow(scene, form=plain, is_transposed=False):
    wall, oval = scene.rng.integers(-5, 6, (2, 2))
    pair = [form(scene, image) for image in (scene.view(), scene.view(wall, oval))]
    if is_transposed:
        found = lf.optical_flow(*map(np.transpose, pair)).flow.swapaxes(0, 1)
    else:
        found = lf.optical_flow(*pair).flow[..., ::-1]
    truth = np.where(scene.is_oval()[..., None], oval, wall)
    return scene.share(~(np.linalg.norm(found - truth, axis=2) <= 1))


def foreground(scene, form=plain, turns=0, flash=None):
    """The oval comes in from the left after 30 frames."""
    detector, errors = lf.ForegroundDetector(), []
    for time in range(45):
        step = 0, round((time - 42) * (scene.middle[1] + scene.radii[1]) / 12)
        frame = scene.view(oval=step)
        frame = form(scene, np.minimum(frame, 127) * 2 if time == flash else frame)
        found = np.rot90(detector.update(np.rot90(frame, turns)).mask, -turns)
        errors.append(scene.share(found != scene.is_oval(step)))
    return np.mean(errors[30:])


def segment(scene, form=plain, turns=0, classes=2):
    found = np.rot90(lf.segment(np.rot90(form(scene, scene.view()), turns), classes=classes).labels, -turns)
    wall, oval = (
        np.bincount(found[part & ~scene.corner]).argmax() for part in (~scene.is_oval(), scene.is_oval())
    )
    return scene.share((found != np.where(scene.is_oval(), oval, wall)) | (wall == oval))


# The options without each nuisance, and with it.
VALUES = {
    "saturated patch": ({"form": counts}, {"form": saturated}),
    "undeclared -9999": ({}, {"form": no_data}),
    "white text on dim": ({"form": dim}, {"form": stamped}),
}
NUISANCES = {
    stereo: VALUES
    | {
        "no range": ({}, {"has_range": False}),
        "swapped cameras": ({"has_range": False}, {"has_range": False, "is_swapped": True}),
        "a row off": ({}, {"rows": 1}),
        "rows off": ({}, {"rows": -2.5}),
        "rolled": ({}, {"rows": 0.5, "degrees": 0.4}),
    },
    flow: VALUES | {"transposed": ({}, {"is_transposed": True})},
    foreground: VALUES | {"rotated": ({}, {"turns": 1}), "one flash": ({}, {"flash": 25})},
    # The patch is a region like any other, so it gets a class.
    segment: {name: (clean, other | {"classes": 3}) for name, (clean, other) in list(VALUES.items())[:2]}
    | {"rotated": ({}, {"turns": 1}), "uneven light": ({}, {"form": unevenly_lit})},
}
# The least. A class of texture needs regions of 30 pixels across, and the patch is a tenth of each side.
SIZES = {segment: (300, 340)}


@pytest.mark.parametrize(
    ("size", "clean", "disturbed"),
    [
        pytest.param(
            SIZES.get(job, (130, 170)),
            *(partial(job, **each) for each in options),
            id=f"{job.__name__}, {name}",
        )
        for job, nuisances in NUISANCES.items()
        for name, options in nuisances.items()
    ],
)
def test_a_nuisance_changes_little(size, clean, disturbed):
    errors = {seed: (clean(Scene(seed, size)), disturbed(Scene(seed, size))) for seed in range(COUNT)}
    assert not {seed: (a, b) for seed, (a, b) in errors.items() if a > CLEAN or b > a + FURTHER}
