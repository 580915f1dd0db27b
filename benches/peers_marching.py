"""The marching and distance tables of peers.py. The truths are closed forms."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import added_bytes, print_table, timed
from scipy import ndimage

import labelfield as lf

Shape = tuple[int, ...]
Call = Callable[[], np.ndarray]
HEADER = "Their error", "Our error", "Their ms", "Our ms", "Speed-up"


def compared(peer: Call, ours: Call, exact: np.ndarray) -> list[str]:
    """The mean errors on as many rows as `exact` has, and the times."""
    outputs, (theirs, own) = zip(*(timed(call, budget=0.6) for call in (peer, ours)), strict=True)
    errors = [np.abs(output[: len(exact)] - exact).mean() for output in outputs]
    return [*(f"{error:.2g}" for error in errors), f"{theirs:.1f}", f"{own:.1f}", f"{theirs / own:.1f}"]


def size(shape: Shape) -> str:
    return "×".join(map(str, shape))


def marching(_: Path | None) -> None:
    """from points in a linear speed, against eikonalfm's factored marching for one and else scikit-fmm"""
    import eikonalfm
    import skfmm

    def row(shape: Shape, count: int) -> list[str]:
        grid, slope = np.ogrid[tuple(map(slice, shape))], 0.5 / shape[0]
        speed, seeds = np.broadcast_to(0.5 + slope * grid[0], shape).copy(), np.zeros(shape, np.int32)
        highest = 0.6 if count == 1 else 0.9
        points = np.random.default_rng(0).uniform(0.1, highest, (count, len(shape))) * shape
        least = np.inf
        for label, point in enumerate(map(tuple, points.astype(int).tolist()), 1):
            seeds[point] = label
            squares = sum((axis - at) ** 2 for axis, at in zip(grid, point, strict=True))
            least = np.minimum(least, squares / speed[point])
        # Rays would leave the grid on its fastest side.
        exact = (np.arccosh(1 + slope**2 * least / (2 * speed)) / slope)[: shape[0] * 4 // 5]

        def factored() -> np.ndarray:
            steps = [1.0] * len(shape)
            distance = eikonalfm.distance(shape, steps, point, indexing="ij")
            return distance * eikonalfm.factored_fast_marching(speed, point, steps, 2)

        def ours() -> np.ndarray:
            return lf.fast_marching(seeds, speed).time

        peer = factored if count == 1 else partial(skfmm.travel_time, np.where(seeds, 0.0, 1.0), speed)
        return [
            size(shape),
            str(count),
            *compared(peer, ours, exact),
            f"{added_bytes(ours)[1] / seeds.size:.0f}",
        ]

    cases = [(shape, 1) for shape in ((256, 256), (1024, 1024), (128, 128, 128))]
    cases += [((1024, 1024), 200), ((2048, 2048), 50), ((128, 128, 128), 20)]
    print_table(("Size", "Sources", *HEADER, "Bytes a pixel"), (row(*case) for case in cases))


def distance(_: Path | None) -> None:
    """exact distances and labels, against OpenCV's precise transform, which gives float32 and no labels"""

    def row(side: int, kind: str) -> list[str]:
        noise = np.random.default_rng(0).random((side, side))
        blobs = ndimage.gaussian_filter(noise, 8) > 0.5
        seeds = {"200 points": noise < 200 / noise.size, "Blobs": blobs, "Half, at random": noise < 0.5}[kind]
        peer = partial(cv2.distanceTransform, (~seeds).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        exact = ndimage.distance_transform_edt(~seeds)
        return [size(seeds.shape), kind, *compared(peer, lambda: lf.fast_marching(seeds).time, exact)]

    kinds = "200 points", "Blobs", "Half, at random"
    print_table(("Size", "Seeds", *HEADER), (row(side, kind) for side in (512, 2048) for kind in kinds))


def signed_distance(_: Path | None) -> None:
    """to two spheres, from a function that is far from a distance, against scikit-fmm"""
    import skfmm

    def row(shape: Shape) -> list[str]:
        grid, side = np.ogrid[tuple(map(slice, shape))], shape[0]
        spheres = (0.301 * side, 0.17 * side), (0.72 * side, 0.11 * side)
        exact = np.minimum(
            *(np.sqrt(sum((axis - at) ** 2 for axis in grid)) - radius for at, radius in spheres)
        )
        phi = np.tanh(exact / 8) * (2 + np.sin(grid[-1] / 30))
        return [size(shape), *compared(partial(skfmm.distance, phi), partial(lf.signed_distance, phi), exact)]

    print_table(("Size", *HEADER), map(row, ((256, 256), (2048, 2048), (128, 128, 128))))


TABLES = {"marching": marching, "distance": distance, "signed-distance": signed_distance}
