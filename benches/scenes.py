"""Scenes with known truth, made from scikit-image's photographs."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.color import rgb2gray

PHOTOGRAPHS = (
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "moon",
    "rocket",
)


def grey(name: str) -> np.ndarray:
    image = getattr(data, name)()
    return image if image.ndim == 2 else np.rint(255 * rgb2gray(image)).astype(np.uint8)


def quadrant_pairs(count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """64×64 crops under a translation, a divergence, a rotation and both, as in Pérez and Heitz."""
    random, photographs = np.random.default_rng(0), [grey(name) for name in PHOTOGRAPHS]
    y, x = np.mgrid[:32, :32] / 7.75 - 2
    translation, divergence, rotation = np.full(x.shape, 2 + 1j), x + 1j * y, 1j * x - y
    field = np.block([[translation, divergence], [rotation + divergence, rotation]]).round()
    y, x = np.mgrid[:64, :64]
    while count:
        photograph = photographs[random.integers(len(photographs))]
        top, left = random.integers(4, np.subtract(photograph.shape, 68))
        second = photograph[top + y, left + x]
        if second.std() >= 15:
            count -= 1
            yield photograph[top + y + field.imag.astype(int), left + x + field.real.astype(int)], second


def flow_pairs() -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Names, noisy pairs and their flow, which is NaN where it leaves the frame."""
    random, (y, x) = np.random.default_rng(0), np.mgrid[:400, :400] - 200.0

    def pair(name: str, scene: np.ndarray, flow: np.ndarray, strips: int = 0):
        places = 256 + y + flow.imag, 256 + x + flow.real
        first, second = (
            ndimage.map_coordinates(scene, places, float, mode="mirror"),
            scene[56:456, 56:456].copy(),
        )
        for strip in range(strips):
            skin, left = grey("gravel")[:300, 50 * strip :][:, :12], 60 + 90 * strip
            first[50:350, left : left + 12], second[58:358, left + 30 : left + 42] = skin, skin
            flow[50:350, left : left + 12] = 30 + 8j
        flow[np.maximum(abs(x + flow.real), abs(y + flow.imag)) > 199] = complex(np.nan, np.nan)
        noisy = (np.clip(image + random.normal(0.5, 1.5, x.shape), 0, 255) for image in (first, second))
        return name, *(image.astype(np.uint8) for image in noisy), np.dstack([flow.real, flow.imag])

    waves, radial = 3 * np.sin(y / 60) + 2j * np.cos(x / 45), x + 1j * y
    yield pair("low contrast", 90 + 0.25 * grey("camera"), waves.copy())
    yield pair("repeated", np.tile(grey("brick")[:64, :64], (8, 8)), waves + 9 - 6j)
    yield pair("zoom", grey("astronaut"), (0.12 + 0.05j) * radial)
    yield pair("thin and fast", grey("astronaut"), 0.3 * waves, strips=3)
    yield pair("road", grey("gravel") * 0.3 + 0.7 * grey("moon"), radial * np.maximum(y, 10) / 2500)


def passing_objects(count: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy colour frames of two discs that cross a still scene by `step` pixels a frame, and their masks."""
    random, scene = np.random.default_rng(0), data.coffee()[80:336, 100:484]
    frames, masks = np.repeat(scene[None], count, axis=0), np.zeros((count, *scene.shape[:2]), bool)
    y, x = np.mgrid[:40, :40] - 19.5
    disc = np.hypot(y, x) < 20
    for time, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        for top, direction, skin in (
            (50, 1, data.rocket()[200:240, 300:340]),
            (160, -1, data.astronaut()[100:140, 200:240]),
        ):
            left = (100 + direction * step * time) % 344
            frame[top : top + 40, left : left + 40][disc] = skin[disc]
            mask[top : top + 40, left : left + 40] |= disc
    return np.clip(frames + random.normal(0, 3, frames.shape), 0, 255).astype(np.uint8), masks


def colour_photographs() -> list[np.ndarray]:
    names = "astronaut", "chelsea", "coffee", "immunohistochemistry", "rocket"
    return [*(getattr(data, name)() for name in names), data.stereo_motorcycle()[0]]


def texture_mosaics(count: int) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Voronoi cells of brick, grass, gravel and turned brick, their labels from 1, and examples."""
    random = np.random.default_rng(0)
    textures = [grey("brick"), grey("grass"), grey("gravel"), grey("brick").T]
    for index in range(count):
        sites = random.uniform(0, 512, (3 + index % 2, 2, 1, 1))
        truth = np.linalg.norm(np.indices((512, 512)) - sites, axis=1).argmin(axis=0)
        examples = [texture[::-1, ::-1][:256] for texture in textures[: len(sites)]]
        yield np.choose(truth, textures), truth + 1, examples
