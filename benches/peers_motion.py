"""The motion tables of peers.py."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle, product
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
    jobs, rows = {"KNN": knn, "CNT": cnt, "Detector": streamed, "Three frames": by_threes}, []
    for group, found in ("Real", real_videos(data) if data else ()), ("Drawn", made_videos()):
        results = {name: [] for name in jobs}
        for (_, frames, truths), name in product(found, jobs):
            masks, total = timed(partial(jobs[name], frames), budget=0.5)
            results[name].append((f_measure(masks, truths), total / len(frames)))
        for name in filter(results.get, jobs):
            scores, times = np.transpose(results[name])
            figures = scores.mean(), median(scores), scores.min(), geometric_mean(times)
            rows.append((f"{group} ({len(scores)})", name, *(f"{figure:.2f}" for figure in figures)))
    print_table(("Videos", "Method", "Mean F", "Median F", "Least F", "ms a frame"), rows)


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


def flow(data: Path | None) -> None:
    """end-point error and time against OpenCV's DIS and DeepFlow"""
    peers = {
        "fastest": ("DIS ultrafast", cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)),
        "fast": ("DIS medium", cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)),
        "accurate": ("DeepFlow", cv2.optflow.createOptFlow_DeepFlow()),
    }

    def measure(quality: str, first: np.ndarray, second: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
        theirs, their_time = timed(partial(peers[quality][1].calc, first, second, None))
        ours, our_time = timed(partial(lf.optical_flow, first, second, quality=quality))
        errors = [lf.metrics.end_point_error(found, truth) for found in (ours.flow, theirs)]
        return errors[0] / errors[1], our_time, their_time / our_time

    def row(group: str, pairs: list, quality: str) -> tuple[str, ...]:
        ratios, times, speedups = np.transpose([measure(quality, *pair[1:]) for pair in pairs])
        errors = (f"{figure:.2f}" for figure in (geometric_mean(ratios), median(ratios), ratios.max()))
        speeds = f"{geometric_mean(times):.1f}", f"{geometric_mean(speedups):.1f}", f"{speedups.min():.1f}"
        return f"{group} ({len(pairs)})", quality, peers[quality][0], *errors, *speeds

    groups = {"Real": list(flow_scenes(data)), "Drawn": list(scenes.flow_pairs())}
    print_table(
        ("Scenes", "Quality", "Peer", "Error over theirs", "Median", "Worst", "Our ms", "Speed-up", "Least"),
        (row(group, pairs, quality) for group, pairs in groups.items() if pairs for quality in peers),
    )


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
    "flow": flow,
    "flow-memory": flow_memory,
    "foreground": foreground,
    "foreground-sizes": foreground_sizes,
}
