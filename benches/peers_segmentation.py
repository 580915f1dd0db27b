"""The segmentation tables of peers.py."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import cv2
import numpy as np
import scenes
from harness import in_fresh_process, print_table, scene_folders, timed
from scipy import ndimage
from scipy.io import loadmat
from skimage import segmentation

import labelfield as lf

# The peer's call, ours, and the score of what either returns.
Case = tuple[Callable[[], np.ndarray], Callable[[], np.ndarray], Callable[[np.ndarray], float]]


def mosaics(data: Path | None) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Images, their labels from 1, and any examples."""
    if data is None:
        yield from scenes.texture_mosaics(6)
        return
    for folder, _ in scene_folders(data, "mosaic"):
        truth = lf.io.read_labels(folder / "truth.png")
        examples = [lf.io.read_image(file) for file in sorted(folder.glob("example_*"))]
        yield lf.io.read_image(folder / "image.png"), np.searchsorted(np.unique(truth), truth) + 1, examples


def gabor_clusters(image: np.ndarray, classes: int) -> np.ndarray:
    """k-means on the smoothed log energies of 4 octaves and 4 angles, and on any colour."""
    from scipy import fft
    from sklearn.cluster import KMeans

    lab = lf.features.lab(image, value_range=(0, 255))
    spectrum = fft.fft2(np.pad(lab[..., 0] - lab[..., 0].mean(), 32, "reflect"))
    rows, columns = (fft.fftfreq(side).astype(np.float32) for side in spectrum.shape)
    frequencies, planes = columns + 1j * rows[:, None], []
    for centre in np.outer(0.35 / 2 ** np.arange(4), np.exp(1j * np.pi * np.arange(4) / 4)).ravel().tolist():
        response = fft.ifft2(spectrum * np.exp(-6.25 * np.abs(frequencies / centre - 1) ** 2))
        planes.append(np.log(cv2.GaussianBlur(np.abs(response[32:-32, 32:-32]), (0, 0), 12) + 1e-3))
    colours = [cv2.GaussianBlur(lab[..., channel], (0, 0), 12) for channel in range(3) if image.ndim == 3]
    points = np.column_stack([(plane.ravel() - plane.mean()) / plane.std() for plane in planes + colours])
    points[:, len(planes) :] *= 2
    return KMeans(classes, n_init=4, random_state=0).fit(points[::13]).predict(points).reshape(lab.shape[:2])


def flooded_grabcut(image: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
    """Five rounds of GrabCut from a watershed, which beats either alone."""
    lab = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    edges = np.linalg.norm([ndimage.gaussian_gradient_magnitude(lab[..., c], 1) for c in range(3)], axis=0)
    states = np.where(segmentation.watershed(edges, scribbles) == 1, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(
        np.uint8
    )
    states[scribbles == 1], states[scribbles == 2] = cv2.GC_FGD, cv2.GC_BGD
    cv2.setRNGSeed(0)
    cv2.grabCut(image, states, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return np.where(np.isin(states, (cv2.GC_FGD, cv2.GC_PR_FGD)), 1, 2)


def boxed_grabcut(image: np.ndarray, box: tuple[int, ...]) -> np.ndarray:
    (top, left, bottom, right), states = box, np.zeros(image.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(image, states, (left, top, right - left, bottom - top), None, None, 5, cv2.GC_INIT_WITH_RECT)
    return np.where(np.isin(states, (cv2.GC_FGD, cv2.GC_PR_FGD)), 1, 2)


def ours(image: np.ndarray, **options) -> Callable[[], np.ndarray]:
    return lambda: lf.segment(image, **options).labels


def mosaic_cases(data: Path | None, mode: str) -> Iterator[Case]:
    for image, truth, examples in mosaics(data):
        options = {"count": {"classes": truth.max()}, "none": {}, "examples": {"examples": examples}}[mode]
        if examples or mode != "examples":
            score = partial(lf.metrics.matched_accuracy, truth=truth)
            yield partial(gabor_clusters, image, truth.max()), ours(image, **options), score


def photograph_cases(data: Path) -> Iterator[Case]:
    def score(truths: list[np.ndarray], labels: np.ndarray) -> float:
        return np.mean([lf.metrics.covering(labels, truth) for truth in truths])

    for folder, _ in scene_folders(data, "natural"):
        image = lf.io.read_image(next(folder.glob("image.*")))
        truths = [
            person["Segmentation"].item() for person in loadmat(folder / "truth.mat")["groundTruth"].flat
        ]
        peer = partial(segmentation.felzenszwalb, image, scale=400, sigma=0.8, min_size=2000)
        yield peer, ours(image), partial(score, truths)


def scribble_cases(data: Path, stem: str | None) -> Iterator[Case]:
    """With no file of scribbles, from a box 10 pixels around the object."""

    def score(truth: np.ndarray, labels: np.ndarray) -> float:
        return lf.metrics.iou(labels == 1, truth == 255, mask=(truth == 0) | (truth == 255))

    for folder, _ in scene_folders(data, "scribble"):
        image, truth = (lf.io.read_image(next(folder.glob(f"{name}.*"))) for name in ("image", "truth"))
        truth = np.atleast_3d(truth)[..., 0]
        if stem is None:
            inside = np.argwhere(truth == 255)
            ends = np.clip([inside.min(axis=0) - 10, inside.max(axis=0) + 11], 1, np.subtract(truth.shape, 1))
            box = tuple(ends.ravel().tolist())
            yield partial(boxed_grabcut, image, box), ours(image, box=box), partial(score, truth)
            continue
        marks = lf.io.read_labels(next(folder.glob(f"{stem}.*")))
        yield partial(flooded_grabcut, image, marks), ours(image, scribbles=marks), partial(score, truth)


def summary(cases: Iterable[Case], digits: int = 3) -> list[str]:
    """The mean scores, the geometric mean times, and their ratio."""
    scores, times = [], []
    for *calls, score in cases:
        outputs, milliseconds = zip(*(timed(call, budget=0.4) for call in calls), strict=True)
        scores.append([score(output) for output in outputs])
        times.append(milliseconds)
    theirs, own = map(geometric_mean, zip(*times, strict=True))
    return [
        *(f"{mean:.{digits}f}" for mean in np.mean(scores, axis=0)),
        f"{theirs:.0f}",
        f"{own:.1f}",
        f"{theirs / own:.1f}",
    ]


def segment(data: Path | None) -> None:
    """each mode against the best peer that we found for it"""
    tasks = [
        ("Mosaics, with a count", "Gabor k-means", "accuracy", mosaic_cases(data, "count")),
        ("Mosaics, with none", "The same, with the count", "accuracy", mosaic_cases(data, "none")),
        ("Mosaics, from examples", "The same, with the count", "accuracy", mosaic_cases(data, "examples")),
    ]
    if data is not None:
        tasks += [
            ("Photographs, with no count", "Felzenszwalb", "covering", photograph_cases(data)),
            ("Sparse scribbles", "Watershed and GrabCut", "IoU", scribble_cases(data, "scribbles")),
            ("Dense scribbles", "Watershed and GrabCut", "IoU", scribble_cases(data, "scribbles2")),
            ("A box", "GrabCut", "IoU", scribble_cases(data, None)),
        ]
    header = "Task", "Peer", "Score", "Theirs", "Ours", "Their ms", "Our ms", "Speed-up"
    print_table(header, ((*names, *summary(cases)) for *names, cases in tasks))


def segment_large(_: Path | None) -> None:
    """photographs enlarged to 24 megapixels, with no count, and their covering of the half-size result"""
    setup = "import cv2, skimage.data; image = cv2.resize(skimage.data.coffee(), (6000, 4000))"
    milliseconds, peak, _ = in_fresh_process(setup, "lf.segment(image)")
    coverings = []
    for image in scenes.colour_photographs():
        large = cv2.resize(image, (6000, 4000), interpolation=cv2.INTER_CUBIC)
        half = lf.segment(cv2.resize(large, (3000, 2000), interpolation=cv2.INTER_AREA)).labels
        coverings.append(lf.metrics.covering(lf.segment(large).labels[::4, ::4], half[::2, ::2]))
    row = f"{milliseconds:.0f}", f"{peak / 1e6:.0f}", f"{np.mean(coverings):.2f}", f"{min(coverings):.2f}"
    print_table(("First call ms", "Peak MB", "Mean covering", "Least covering"), [row])


TABLES = {"segment": segment, "segment-large": segment_large}
