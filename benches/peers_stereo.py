"""The stereo tables of peers.py."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from harness import in_fresh_process, print_table, scene_folders, timed
from scipy import ndimage
from skimage import data as photographs

import labelfield as lf


@dataclass
class Scene:
    group: str
    left: np.ndarray
    right: np.ndarray
    truth: np.ndarray
    """NaN where unknown."""
    largest: int
    colours: list[np.ndarray]

    def match(self, quality: str = "fast") -> lf.StereoResult:
        pair = self.colours if quality == "accurate" else (self.left, self.right)
        return lf.match_stereo(*pair, disparity_range=(0, self.largest), quality=quality)

    def bad(self, disparity: np.ndarray) -> float:
        """The percentage of pixels, occluded ones too, that are off by more than 2."""
        return 100 * lf.metrics.bad_pixel_rate(disparity, self.truth)


def scenes(data: Path | None, job: str = "stereo") -> Iterator[Scene]:
    grey = partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY)
    if data is None:
        *pair, truth = photographs.stereo_motorcycle()
        yield Scene("Motorcycle", *map(grey, pair), np.where(np.isfinite(truth), truth, np.nan), 69, pair)
        return
    for folder, about in scene_folders(data, job):
        pair = [iio.imread(folder / f"{side}.png", plugin="pillow", mode="RGB") for side in ("left", "right")]
        truth = lf.io.read_disparity(next(folder.glob("truth.*")), scale=about["truth_scale"])
        size = pair[0].shape[1::-1]
        truth = cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT) * size[0] / truth.shape[1]
        origin = about.get("dataset", "Yours").split()[0].replace("MiddEval3", "Middlebury")
        yield Scene(
            "Large" if job == "large" else origin, *map(grey, pair), truth, about["max_disparity"], pair
        )


def padded(matcher, scene: Scene, count: int) -> Callable[[], np.ndarray]:
    """So that it sees the left margin."""
    pad = partial(cv2.copyMakeBorder, top=0, bottom=0, left=count, right=0, borderType=cv2.BORDER_REPLICATE)
    return lambda: matcher.compute(pad(scene.left), pad(scene.right))[:, count:] * np.float32(1 / 16)


def block_matcher(scene: Scene) -> Callable[[], np.ndarray]:
    """OpenCV's fastest matcher, with the window and speckle filter that suit these scenes."""
    matcher = cv2.StereoBM_create(count := (scene.largest // 16 + 1) * 16, 9)
    matcher.setSpeckleWindowSize(100)
    matcher.setSpeckleRange(16)
    return padded(matcher, scene, count)


def sgbm(scene: Scene) -> Callable[[], np.ndarray]:
    """OpenCV's fastest semi-global matcher, tuned on Middlebury and KITTI."""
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
    return padded(matcher, scene, count)


def filled(disparity: np.ndarray) -> np.ndarray:
    """OpenCV's holes given the farther of their two sides, as KITTI scores them. This is not timed."""

    def from_left(rows: np.ndarray) -> np.ndarray:
        source = np.maximum.accumulate(np.where(rows >= 0, np.arange(rows.shape[1]), 0), axis=1)
        return np.take_along_axis(np.where(rows >= 0, rows, np.inf), source, axis=1)

    return np.minimum(from_left(disparity), from_left(disparity[:, ::-1])[:, ::-1])


def usual(data: Path | None) -> None:
    """against OpenCV's StereoBM and SGBM 3-way"""
    groups = {}
    for scene in [*scenes(data), *(scenes(data, "large") if data and (data / "large").is_dir() else [])]:
        calls = block_matcher(scene), sgbm(scene), scene.match, partial(scene.match, "accurate")
        outputs, times = zip(*(timed(call, budget=0.3) for call in calls), strict=True)
        found = [*map(filled, outputs[:2]), *(result.disparity for result in outputs[2:])]
        for group in {scene.group, scene.group if scene.group == "Large" else "All but large"}:
            groups.setdefault(group, []).append((list(map(scene.bad, found)), times))

    def row(group: str) -> list[str]:
        bads, times = np.moveaxis(groups[group], 1, 0)
        speedups = np.exp(np.log(times[:, [0, 1, 1]] / times[:, [2, 2, 3]]).mean(axis=0))
        figures = *(f"{bad:.1f}" for bad in bads.mean(axis=0)), f"{np.median(bads[:, 2] / bads[:, 1]):.2f}"
        return [
            f"{group} ({len(bads)})",
            *figures,
            f"{times[:, 2].mean():.1f}",
            *(f"{each:.1f}×" for each in speedups),
        ]

    bads = (f"{name} bad %" for name in ("BM", "SGBM", "Fast", "Accurate"))
    speeds = "Fast ms", "Fast on BM", "Fast on SGBM", "Accurate on SGBM"
    order = sorted(groups, key=lambda group: (group == "Large", group == "All but large", group))
    print_table(("Scenes", *bads, "Median fast / SGBM", *speeds), map(row, order))


def trust(data: Path | None) -> None:
    """how well `valid` and `confidence` tell right from wrong, and what hints and no range change"""
    rng = np.random.default_rng(0)

    def figures(scene: Scene, quality: str) -> list[float]:
        match = partial(
            lf.match_stereo,
            *(scene.colours if quality == "accurate" else (scene.left, scene.right)),
            quality=quality,
        )
        result, known = scene.match(quality), np.isfinite(scene.truth)
        is_right, valid, chances = (
            (abs(result.disparity - scene.truth) <= 2)[known],
            result.valid[known],
            result.confidence[known],
        )
        calibration = np.abs(np.bincount((chances * 10).astype(int), chances - is_right)).sum() / len(chances)
        hints = np.where(rng.random(known.shape) < 0.02, scene.truth, np.nan)
        others = match((0, scene.largest), hints=hints), match()
        shares = 1 - is_right[valid].mean(), valid[is_right].mean(), calibration
        return [*(100 * share for share in shares), *(scene.bad(each.disparity) for each in others)]

    means = {
        quality: np.mean([figures(scene, quality) for scene in scenes(data)], axis=0)
        for quality in ("fast", "accurate")
    }
    header = (
        "Bad % of valid",
        "Valid % of good",
        "Calibration error %",
        "Bad % with 2% hints",
        "Bad % with no range",
    )
    print_table(
        ("Quality", *header), ([name, *(f"{each:.1f}" for each in row)] for name, row in means.items())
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

    def row(quality: str) -> tuple[str, ...]:
        milliseconds, peak, _ = in_fresh_process(
            setup, f"lf.match_stereo(left, right, (0, 319), quality={quality!r})"
        )
        return quality, f"{milliseconds:.0f}", f"{peak / 1e6:.0f}"

    print_table(("Quality", "First call ms", "Peak MB"), map(row, ("fast", "accurate")))


TABLES = {"stereo": usual, "stereo-trust": trust, "stereo-planes": planes}
if sys.platform == "linux":
    TABLES["stereo-memory"] = memory
