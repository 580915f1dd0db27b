"""The stereo tables of peers.py."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import cv2
import imageio.v3 as iio
import numpy as np
from harness import in_fresh_process, print_table, scene_folders, timed
from scipy import ndimage
from skimage import data as photographs

import labelfield as lf


@dataclass
class Scene:
    name: str
    left: np.ndarray
    right: np.ndarray
    truth: np.ndarray
    """NaN where unknown."""
    largest: int
    visible: np.ndarray | None = None
    colours: tuple[np.ndarray, np.ndarray] | None = None

    def match(self, quality: str = "fast") -> lf.StereoResult:
        pair = self.colours if quality == "accurate" else (self.left, self.right)
        return lf.match_stereo(*pair, disparity_range=(0, self.largest), quality=quality)

    def bad(self, disparity: np.ndarray) -> float:
        """The percentage of pixels, occluded ones too, that are off by more than 2."""
        return 100 * lf.metrics.bad_pixel_rate(disparity, self.truth)

    def tiled(self, times: int) -> "Scene":
        left, right, truth = (np.tile(image, (times, times)) for image in (self.left, self.right, self.truth))
        colours = tuple(np.tile(image, (times, times, 1)) for image in self.colours)
        return Scene(self.name, left, right, truth, times * self.largest, None, colours)


def scenes(data: Path | None) -> Iterator[Scene]:
    grey = partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY)
    if data is None:
        left, right, truth = photographs.stereo_motorcycle()
        yield Scene(
            "motorcycle",
            grey(left),
            grey(right),
            np.where(np.isfinite(truth), truth, np.nan),
            69,
            None,
            (left, right),
        )
        return
    for folder, about in scene_folders(data, "stereo"):
        left, right = (
            iio.imread(folder / f"{side}.png", plugin="pillow", mode="RGB") for side in ("left", "right")
        )
        truth = lf.io.read_disparity(next(folder.glob("truth.*")), scale=about["truth_scale"])
        mask = folder / "mask.png"
        visible = iio.imread(mask, plugin="pillow", mode="L") == 255 if mask.exists() else None
        yield Scene(
            folder.name, grey(left), grey(right), truth, about["max_disparity"], visible, (left, right)
        )


def sgbm(scene: Scene) -> Callable[[], np.ndarray]:
    """OpenCV's fastest semi-global matcher, tuned on Middlebury and KITTI, padded to see the margin."""
    count = (scene.largest // 16 + 1) * 16
    matcher = cv2.StereoSGBM_create(
        numDisparities=count,
        blockSize=3,
        P1=72,
        P2=108,
        disp12MaxDiff=1,
        preFilterCap=15,
        uniquenessRatio=10,
        speckleWindowSize=200,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    pad = partial(cv2.copyMakeBorder, top=0, bottom=0, left=count, right=0, borderType=cv2.BORDER_REPLICATE)
    return lambda: matcher.compute(pad(scene.left), pad(scene.right))[:, count:] * np.float32(1 / 16)


def filled(disparity: np.ndarray) -> np.ndarray:
    """OpenCV's holes given the farther of their two sides, as KITTI scores them. This is not timed."""

    def from_left(rows: np.ndarray) -> np.ndarray:
        source = np.maximum.accumulate(np.where(rows >= 0, np.arange(rows.shape[1]), 0), axis=1)
        return np.take_along_axis(np.where(rows >= 0, rows, np.inf), source, axis=1)

    return np.minimum(from_left(disparity), from_left(disparity[:, ::-1])[:, ::-1])


def compare(chosen: list[Scene]) -> None:
    rows, bads, speedups = [], [], []
    for scene in chosen:
        theirs, their_time = timed(sgbm(scene))
        ours, times = zip(
            *(timed(partial(scene.match, quality)) for quality in ("fast", "accurate")), strict=True
        )
        bads.append([scene.bad(filled(theirs)), *(scene.bad(result.disparity) for result in ours)])
        speedups.append(their_time / np.array(times))
        size = "{1}×{0}×{2}".format(*scene.left.shape, scene.largest + 1)
        rows.append(
            (
                scene.name,
                size,
                *(f"{number:.1f}" for number in (*bads[-1], their_time, *times, *speedups[-1])),
            )
        )
    means = [f"{mean:.2f}" for mean in np.mean(bads, axis=0)] + [""] * 3
    means += [f"{geometric_mean(column):.1f}" for column in np.transpose(speedups)]
    header = [f"{name} {unit}" for unit in ("bad %", "ms") for name in ("SGBM", "Fast", "Accurate")]
    print_table(
        ("Scene", "Size", *header, "Fast speed-up", "Accurate speed-up"), [*rows, ("Mean", "", *means)]
    )


def usual(data: Path | None) -> None:
    """against OpenCV SGBM 3-way"""
    compare(list(scenes(data)))


def large(data: Path | None) -> None:
    """the same, on the two tallest scenes tiled 4 by 4"""
    compare([scene.tiled(4) for scene in sorted(scenes(data), key=lambda scene: len(scene.left))[-2:]])


def validity(data: Path | None) -> None:
    """what `valid` rejects and keeps, and the cost of leaving the range out"""

    def row(scene: Scene) -> tuple[str, ...]:
        result, estimated = scene.match(), lf.match_stereo(scene.left, scene.right)
        shares = ("", "")
        if scene.visible is not None:
            # Some masks also blank a frame around the image, which is not occlusion.
            known = np.isfinite(scene.truth) & scene.visible.any(axis=1, keepdims=True)
            known[:, np.flatnonzero(scene.visible.any(axis=0))[-1] + 1 :] = False
            shares = (
                f"{100 * share.mean():.0f}"
                for share in (~result.valid[known & ~scene.visible], result.valid[known & scene.visible])
            )
        change = scene.bad(estimated.disparity) - scene.bad(result.disparity)
        return scene.name, *shares, str(estimated.disparity_range), f"{change:+.2f}"

    print_table(
        ("Scene", "Occluded rejected %", "Others kept %", "Estimated range", "Change in bad %"),
        map(row, scenes(data)),
    )


def planes(_: Path | None) -> None:
    """mean error in pixels over the whole width of photographs on slanted planes"""
    y, x = np.mgrid[:300, :420]
    slants = {
        "Level": 10.5 + 0 * x,
        "Wall": 8 + 0.08 * x,
        "Floor": 5 + 0.15 * y,
        "Oblique": 30 - 0.05 * x + 0.05 * y,
    }

    def row(name: str) -> tuple[str, ...]:
        texture = getattr(photographs, name)().astype(float)
        lefts = (ndimage.map_coordinates(texture, [y, x + 60 - truth]) for truth in slants.values())
        results = (lf.match_stereo(left, texture[:300, 60:480], (0, 63)).disparity for left in lefts)
        return name, *(
            f"{np.abs(found - truth).mean():.3f}"
            for found, truth in zip(results, slants.values(), strict=True)
        )

    print_table(("Texture", *slants), map(row, ("grass", "gravel", "brick")))


def memory(_: Path | None) -> None:
    """24 megapixels in colour over 320 disparities, in a process of its own (Linux)"""
    setup = """
from skimage.data import stereo_motorcycle
left, right = (np.tile(image, (8, 9, 1))[:, :6000].copy() for image in stereo_motorcycle()[:2])
"""
    milliseconds, peak, _ = in_fresh_process(setup, "lf.match_stereo(left, right, (0, 319))")
    print_table(
        ("Size", "First call ms", "Peak MB"), [("6000×4000×320", f"{milliseconds:.0f}", f"{peak / 1e6:.0f}")]
    )


TABLES = {"stereo": usual, "stereo-large": large, "stereo-validity": validity, "stereo-planes": planes}
if sys.platform == "linux":
    TABLES["stereo-memory"] = memory
