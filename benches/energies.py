"""Benchmark energies, among them five of the Middlebury MRF study (Szeliski et al. 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from harness import scene_folders
from skimage import data as photographs

import labelfield as lf


@dataclass
class Energy:
    """Whole unary costs, plus ``weight * scale * min(|a - b| ** power, cap)`` on each edge."""

    name: str
    unary: np.ndarray
    scale: int
    power: int
    cap: int
    weights: list[np.ndarray] | None = None

    def __post_init__(self) -> None:
        weights = self.weights or [np.ones_like(np.diff(self.unary[..., 0], axis=axis)) for axis in (0, 1)]
        self.unary, *self.weights = (
            np.ascontiguousarray(array, np.int32) for array in (self.unary, *weights)
        )

    def model(self) -> lf.Model:
        form = lf.Linear if self.power == 1 else lf.Quadratic
        return lf.Model(self.unary, form(self.scale, cap=self.scale * self.cap), self.weights)

    def table(self) -> np.ndarray:
        labels = np.arange(self.unary.shape[2], dtype=np.int32)
        return self.scale * np.minimum(np.abs(labels[:, None] - labels) ** self.power, self.cap)


def read(folder: Path, stem: str, mode: str = "RGB") -> np.ndarray:
    return iio.imread(next(folder.glob(f"{stem}.*")), plugin="pillow", mode=mode)


def squared_steps(image: np.ndarray) -> list[np.ndarray]:
    return [(np.diff(image.astype(int), axis=axis) ** 2).sum(axis=2) for axis in (0, 1)]


def birchfield_tomasi(left: np.ndarray, right: np.ndarray, count: int, power: int, cap: int) -> np.ndarray:
    """How far each pixel lies outside the values within half a pixel of its match, whichever way is less."""

    def with_span(image: np.ndarray) -> np.ndarray:
        padded = np.pad(image.astype(np.int32), ((0, 0), (1, 1), (0, 0)), mode="edge")
        halves = [
            (padded[:, 1:-1] + neighbour) // 2
            for neighbour in (padded[:, :-2], padded[:, 1:-1], padded[:, 2:])
        ]
        return np.stack([halves[1], np.min(halves, axis=0), np.max(halves, axis=0)])

    own, other, width = with_span(left), with_span(right), left.shape[1]
    costs = np.full((*left.shape[:2], count), cap)
    for disparity in range(count):
        a, b = own[:, :, disparity:], other[:, :, : width - disparity]
        outside = np.minimum(np.abs(a[0] - a[0].clip(b[1], b[2])), np.abs(b[0] - b[0].clip(a[1], a[2])))
        costs[:, disparity:, disparity] = np.minimum((outside**power).sum(axis=2), cap)
    return costs


def stereo(data: Path | None) -> Iterator[Energy]:
    """The study's three stereo energies, on their own scenes or else on a quarter-size Motorcycle."""
    # Labels; the data cost's power and cap; the smoothness; and the step under which an edge weighs more.
    study = {
        "tsukuba": (16, (1, 765), (20, 1, 2), (8, 2)),
        "venus": (20, (2, 256), (50, 2, 7), (0, 1)),
        "teddy": (60, (1, 48), (10, 1, 1), (10, 3)),
    }
    for name, (count, cost, smoothness, (step, factor)) in study.items():
        if data and (folder := data / "stereo" / name).exists():
            left, right = read(folder, "left"), read(folder, "right")
        else:
            name, count = f"motorcycle as {name}", 18
            left, right = (image[::4, ::4] for image in photographs.stereo_motorcycle()[:2])
        weights = [np.where(steps < 3 * step**2, factor, 1) for steps in squared_steps(left)]
        yield Energy(name, birchfield_tomasi(left, right, count, *cost), *smoothness, weights)


def inpainting(data: Path | None) -> Iterator[Energy]:
    """The study's two denoising energies, if their images are there."""
    for name, scale, cap in ("penguin", 25, 200), ("house", 5, 65536):
        if data and (folder := data / "inpaint" / name).exists():
            seen, known = read(folder, "input", "L").astype(int), read(folder, "mask", "L") > 0
            yield Energy(name, known[..., None] * (seen[..., None] - np.arange(256)) ** 2, scale, 2, cap)


def pictures(data: Path | None, count: int) -> list[tuple[str, np.ndarray]]:
    if data:
        return [
            (folder.name, read(folder, "image")) for folder, _ in list(scene_folders(data, "natural"))[:count]
        ]
    return [(name, getattr(photographs, name)()) for name in ("chelsea", "coffee")]


def colours(name: str, image: np.ndarray, count: int, strength: int) -> Energy:
    """Contrast-sensitive Potts over the distances to the mean colours of `count` brightness quantiles."""
    pixels = image.reshape(-1, 3).astype(float)
    centres = [
        part.mean(axis=0) for part in np.array_split(pixels[pixels.sum(axis=1).argsort(kind="stable")], count)
    ]
    steps = squared_steps(image)
    mean = np.mean([step.mean() for step in steps])
    weights = [np.rint(strength * (1 + 9 * np.exp(-step / (2 * mean)))) for step in steps]
    return Energy(
        name, np.rint(np.linalg.norm(image[:, :, None] - np.array(centres), axis=3)), 1, 1, 1, weights
    )
