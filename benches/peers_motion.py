"""The motion tables of peers.py."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import cv2
import imageio.v3 as iio
import numpy as np
import scenes
from harness import in_fresh_process, print_table, scene_folders, timed

import labelfield as lf

WARM_UP = 50


def videos(data: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Names, frames and truths: 255 where moving, up to 50 where still, and anything else where unknown."""
    if data is None:
        frames, masks = scenes.passing_objects(120, step=9)
        yield "discs", frames, 255 * masks
        return
    for folder, _ in scene_folders(data, "detect"):
        frames, truths = (
            np.array(list(lf.io.read_frames(folder / "frames"))),
            np.array([lf.io.read_labels(file) for file in sorted((folder / "truth").iterdir())]),
        )
        yield folder.name, frames, truths


def f_measure(masks: list[np.ndarray], truths: np.ndarray) -> float:
    found, truths = np.array(masks[WARM_UP : len(truths) - 1]) > 0, truths[WARM_UP:-1]
    return lf.metrics.f_measure(found, truths == 255, mask=(truths <= 50) | (truths == 255))


def knn(frames: np.ndarray) -> list[np.ndarray]:
    cv2.setRNGSeed(0)
    subtractor = cv2.createBackgroundSubtractorKNN()
    return [cv2.medianBlur(cv2.compare(subtractor.apply(frame), 255, cv2.CMP_EQ), 5) for frame in frames]


def streamed(frames: np.ndarray) -> list[np.ndarray]:
    detector = lf.ForegroundDetector()
    return [detector.update(frame).mask for frame in frames]


def by_threes(frames: np.ndarray) -> list[np.ndarray]:
    return [lf.detect_motion(*frames[[max(i - 1, 0), i, i + 1]]).mask for i in range(len(frames) - 1)]


def foreground(data: Path | None) -> None:
    """F-measure and milliseconds a frame, against OpenCV's KNN subtractor and a median"""
    rows, scores, speedups = [], [], []
    for name, frames, truths in videos(data):
        masks, times = zip(*(timed(partial(job, frames)) for job in (knn, streamed, by_threes)), strict=True)
        scores.append([f_measure(found, truths) for found in masks])
        speedups.append(times[0] / times[1])
        figures = (*scores[-1], *np.divide(times, len(frames)))
        size = "{2}×{1}".format(*frames.shape)
        rows.append((name, size, *(f"{figure:.2f}" for figure in figures), f"{speedups[-1]:.1f}"))
    means = (f"{score:.2f}" for score in np.mean(scores, axis=0))
    rows.append(("Mean", "", *means, "", "", "", f"{geometric_mean(speedups):.1f}"))
    columns = (f"{job} {unit}" for unit in ("F", "ms") for job in ("KNN", "Detector", "Three frames"))
    print_table(("Video", "Size", *columns, "Detector's speed-up"), rows)


def flow_scenes(data: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Names, grey pairs and their flow, which is NaN where unknown."""
    for folder, _ in scene_folders(data, "flow") if data else ():
        truth = lf.io.read_flow(next(folder.glob("truth.*")))
        if (folder / "invalid.png").exists():
            truth[iio.imread(folder / "invalid.png", mode="L") > 0] = np.nan
        yield (
            folder.name,
            *(iio.imread(folder / f"{name}.png", mode="L") for name in ("first", "second")),
            truth,
        )


def compare_flow(name: str, peer: cv2.DenseOpticalFlow, quality: str, data: Path | None) -> None:
    rows = []
    for group, pairs in ("real", flow_scenes(data)), ("synthetic", scenes.flow_pairs()):
        ratios = []
        for scene, first, second, truth in pairs:
            theirs, their_time = timed(partial(peer.calc, first, second, None))
            ours, our_time = timed(partial(lf.optical_flow, first, second, quality=quality))
            errors = [lf.metrics.end_point_error(flow, truth) for flow in (theirs, ours.flow)]
            ratios.append((errors[1] / errors[0], their_time / our_time))
            figures = f"{errors[0]:.3f} {errors[1]:.3f} {ratios[-1][0]:.2f}".split()
            times = (f"{figure:.1f}" for figure in (their_time, our_time, ratios[-1][1]))
            rows.append((scene, "{1}×{0}".format(*first.shape), *figures, *times))
        if ratios:
            error, speedup = map(geometric_mean, zip(*ratios, strict=True))
            rows.append((f"Mean, {group}", "", "", "", f"{error:.2f}", "", "", f"{speedup:.1f}"))
            error, speedup = map(median, zip(*ratios, strict=True))
            rows.append((f"Median, {group}", "", "", "", f"{error:.2f}", "", "", f"{speedup:.1f}"))
    print_table(
        ("Scene", "Size", f"{name} error", "Our error", "Ratio", f"{name} ms", "Our ms", "Speed-up"), rows
    )


def flow_fastest(data: Path | None) -> None:
    """end-point error and time against OpenCV's DIS, ultrafast preset"""
    compare_flow("DIS", cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST), "fastest", data)


def flow_fast(data: Path | None) -> None:
    """end-point error and time against OpenCV's DIS, medium preset"""
    compare_flow("DIS", cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), "fast", data)


def flow_accurate(data: Path | None) -> None:
    """end-point error and time against OpenCV's DeepFlow"""
    compare_flow("DeepFlow", cv2.optflow.createOptFlow_DeepFlow(), "accurate", data)


def flow_memory(_: Path | None) -> None:
    """a 4K colour pair in a fresh process"""
    setup = "from skimage.data import astronaut; scene = np.tile(astronaut(), (5, 8, 1))"
    call = "lf.optical_flow(scene[9:2169, 30:3870].copy(), scene[:2160, :3840].copy(), quality={!r})"
    runs = {
        quality: in_fresh_process(setup, call.format(quality)) for quality in ("fastest", "fast", "accurate")
    }
    print_table(
        ("Quality", "First call ms", "Peak MB"),
        ((name, f"{run[0]:.0f}", f"{run[1] / 1e6:.0f}") for name, run in runs.items()),
    )


TABLES = {
    "flow-fastest": flow_fastest,
    "flow-fast": flow_fast,
    "flow-accurate": flow_accurate,
    "flow-memory": flow_memory,
    "foreground": foreground,
}
