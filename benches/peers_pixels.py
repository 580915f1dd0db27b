"""The tables of peers.py on scientific images and on the output of real networks. They need --data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import cv2
import numpy as np
from harness import in_fresh_process, print_table, scene_folders, timed
from peers_solvers import dense_crf
from scipy import ndimage, special
from skimage import feature

import labelfield as lf


def dice(labels: np.ndarray, truth: np.ndarray) -> float:
    """The mean over the classes, which count from 1. 0 is unknown."""
    pairs = [((labels == label) & (truth > 0), truth == label) for label in np.unique(truth[truth > 0])]
    return float(np.mean([2 * np.sum(ours & true) / (ours.sum() + true.sum()) for ours, true in pairs]))


def forest(image: np.ndarray, marks: np.ndarray, other: np.ndarray) -> np.ndarray:
    """scikit-image's trainable segmentation, with 50 trees."""
    from sklearn.ensemble import RandomForestClassifier

    def features(values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        if values.ndim > marks.ndim:
            return np.dstack([values, ndimage.gaussian_filter(values, (2, 2, 0))])
        return feature.multiscale_basic_features(values, sigma_min=1, sigma_max=8 if marks.ndim == 2 else 4)

    own = features(image)
    model = RandomForestClassifier(50, max_depth=10, n_jobs=lf.get_num_threads(), random_state=0)
    model.fit(own[marks > 0], marks[marks > 0])
    theirs = own if other is image else features(other)
    return model.predict(theirs.reshape(-1, own.shape[-1])).reshape(theirs.shape[:-1])


def compared(rows: Iterator[tuple[str, list[float], float, float]]) -> Iterator[list[str]]:
    """Each scene's scores, times and speed-up, and then their means."""
    scores, ratios = [], []
    for name, own, theirs, ours in rows:
        scores.append(own)
        ratios.append(theirs / ours)
        yield [name, *(f"{score:.3f}" for score in own), f"{theirs:.0f}", f"{ours:.1f}", f"{ratios[-1]:.1f}"]
    yield [
        "Mean",
        *(f"{score:.3f}" for score in np.mean(scores, axis=0)),
        "",
        "",
        f"{geometric_mean(ratios):.1f}",
    ]


def classify(data: Path | None) -> None:
    """Dice from the same strokes, training included, against scikit-image's features and a forest"""

    def row(folder: Path) -> tuple[str, list[float], float, float]:
        scene = dict(np.load(folder / "scene.npz"))
        image, marks, mask = scene["image"], scene["marks"], scene.get("mask")
        other = scene.get("test", image)
        theirs, their_time = timed(partial(forest, image, marks, other), runs=3)
        ours, our_time = timed(
            lambda: lf.PixelClassifier().fit(image, marks, mask).predict(other, mask).labels
        )
        return folder.name, [dice(labels, scene["truth"]) for labels in (theirs, ours)], their_time, our_time

    if data is not None:
        header = "Scene", "Forest Dice", "Our Dice", "Forest ms", "Our ms", "Speed-up"
        print_table(header, compared(row(folder) for folder, _ in scene_folders(data, "pixels")))


def classify_large(_: Path | None) -> None:
    """fitting and predicting two classes of bytes, and the memory beyond the input and the result (Linux)"""

    def row(shape: tuple[int, ...]) -> list[str]:
        setup = f"image = np.random.default_rng(0).integers(0, 256, {shape}, np.uint8)"
        setup += "; corner = image[(slice(1024 if image.ndim == 2 else 64),) * image.ndim]"
        setup += "; marks = (1 + (corner > 127).astype(np.int32)) * (corner % 32 == 0)"
        milliseconds, _, added = in_fresh_process(
            setup, "lf.PixelClassifier().fit(corner, marks).predict(image)"
        )
        return [
            "×".join(map(str, shape)),
            f"{milliseconds:,.0f}",
            f"{(added - 13 * np.prod(shape)) / 1e6:.0f}",
        ]

    print_table(
        ("Size", "First call ms", "Scratch MB"), map(row, [(1024, 1024), (8192, 8192), (512, 512, 512)])
    )


def refine_networks(data: Path | None) -> None:
    """Dice after cleaning up real networks, against DenseCRF"""

    def row(folder: Path) -> tuple[str, list[float], float, float]:
        scene = np.load(folder / "scene.npz")
        image, truth = scene["image"], scene["truth"]
        output = cv2.resize(scene["output"].astype(np.float32), truth.shape[::-1])
        odds = (
            special.softmax(output, axis=2) if output.ndim == 3 else np.dstack([255 - output, output]) / 255
        )
        probabilities, colours = odds.clip(1e-6, 1), image if image.ndim == 3 else np.dstack([image] * 3)
        theirs, their_time = timed(partial(dense_crf, probabilities, colours), runs=2)
        ours, our_time = timed(lambda: lf.refine(probabilities, image).labels)
        scores = [dice(labels + 1, truth) for labels in (probabilities.argmax(axis=2), theirs, ours)]
        return folder.name, scores, their_time, our_time

    if data is not None:
        header = "Scene", "Dice before", "DenseCRF Dice", "Our Dice", "DenseCRF ms", "Our ms", "Speed-up"
        print_table(header, compared(row(folder) for folder, _ in scene_folders(data, "network")))


TABLES = {"classify": classify, "classify-large": classify_large, "refine-networks": refine_networks}
