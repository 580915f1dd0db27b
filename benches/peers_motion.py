"""The motion tables of peers.py."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean, median

import cv2
import imageio.v3 as iio
import numpy as np
import scenes
import videos
from harness import added_bytes, in_fresh_process, print_table, scene_folders, timed

import labelfield as lf

WARM_UP = 50


def real_videos(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Names, frames and the last ones' truths: 255 where moving, up to 50 where still, and else unknown."""
    for folder, _ in scene_folders(data, "detect"):
        truths = [lf.io.read_labels(file) for file in sorted((folder / "truth").iterdir())]
        yield folder.name, np.array(list(lf.io.read_frames(folder / "frames"))), np.array(truths)


def made_videos() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for seed, (kind, photograph) in enumerate(zip(videos.KINDS, cycle(scenes.colour_photographs()))):
        yield kind, *videos.video(kind, photograph, seed)


def f_measure(masks: list[np.ndarray], truths: np.ndarray) -> float:
    truths = truths[WARM_UP - len(masks) :]
    found = np.array(masks[-len(truths) :]) > 0
    return lf.metrics.f_measure(found, truths == 255, mask=(truths <= 50) | (truths == 255))


def subtracted(subtractor: cv2.BackgroundSubtractor, frames: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [cv2.medianBlur(cv2.compare(subtractor.apply(frame), 255, cv2.CMP_EQ), 5) for frame in frames]


def knn(frames: np.ndarray) -> list[np.ndarray]:
    cv2.setRNGSeed(0)
    return subtracted(cv2.createBackgroundSubtractorKNN(), frames)


def cnt(frames: np.ndarray) -> list[np.ndarray]:
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    return subtracted(cv2.bgsegm.createBackgroundSubtractorCNT(), greys)


def streamed(frames: np.ndarray) -> list[np.ndarray]:
    detector = lf.ForegroundDetector()
    return [detector.update(frame).mask for frame in frames]


def by_threes(frames: np.ndarray) -> list[np.ndarray]:
    threes = np.clip(np.arange(len(frames))[:, None] + [-1, 0, 1], 0, len(frames) - 1)
    return [lf.detect_motion(*frames[three]).mask for three in threes]


def foreground(data: Path | None) -> None:
    """F-measure and milliseconds a frame, against OpenCV's KNN and CNT subtractors with a median"""
    jobs = {"KNN": knn, "CNT": cnt, "Detector": streamed, "Three frames": by_threes}
    rows, scores, times = [], [], []
    for name, frames, truths in real_videos(data) if data else made_videos():
        masks, totals = zip(*(timed(partial(job, frames), budget=0.5) for job in jobs.values()), strict=True)
        scores.append([f_measure(found, truths) for found in masks])
        times.append(np.divide(totals, len(frames)))
        rows.append((name, *(f"{figure:.2f}" for figure in (*scores[-1], *times[-1]))))
    means = *np.mean(scores, axis=0), *map(geometric_mean, np.transpose(times))
    rows.append(("Mean", *(f"{figure:.2f}" for figure in means)))
    print_table(("Video", *(f"{job} {unit}" for unit in ("F", "ms") for job in jobs)), rows)


def foreground_sizes(_: Path | None) -> None:
    """the detector's time and memory for each pixel, with one video enlarged"""
    small, rows = videos.video("street", scenes.colour_photographs()[2], 0)[0][:120], []
    for width, height in (320, 240), (640, 480), (1920, 1080):
        frames, pixels = np.array([cv2.resize(frame, (width, height)) for frame in small]), width * height
        milliseconds = timed(partial(streamed, frames))[1] / len(frames)

        def watch(rounds: int, frames: np.ndarray = frames) -> int:
            detector = lf.ForegroundDetector()
            return sum(detector.update(frame).mask.any() for _ in range(rounds) for frame in frames)

        memory = (f"{added_bytes(partial(watch, rounds))[1] / pixels:.0f}" for rounds in (1, 10))
        rows.append(
            (f"{width}×{height}", f"{milliseconds:.2f}", f"{1e6 * milliseconds / pixels:.1f}", *memory)
        )
    print_table(("Size", "ms a frame", "ns a pixel", "Bytes a pixel, 120 frames", "1,200 frames"), rows)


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
    "foreground-sizes": foreground_sizes,
}
