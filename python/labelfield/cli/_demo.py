"""``labelfield demo``: every job on scikit-image's photographs."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
import numpy as np

import labelfield as lf

from .. import metrics, plot
from .._input import _checks
from .._input._checks import Array
from ..io._files import naming, replacing, suffix_of
from . import _options
from ._run import Facts, describe, say

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")


@click.command()
@click.option("-o", "--output", default="demo.png", type=Path, metavar="PATH", help="The sheet of pictures.")
@_options.as_json
def demo(output: Path, as_json: bool) -> int:
    """Run every job on real photographs, and draw one sheet.

    \b
    Example:
      labelfield demo -o demo.png
    """
    for module in "skimage", "matplotlib":
        _checks.installed(module, "demo")
    from matplotlib.figure import Figure

    with naming("write", output):
        suffix = suffix_of(output, (".png", ".jpg", ".pdf"))
    # Each job, and how many panels it takes. Its time goes over the second, or the only one.
    jobs: dict[str, tuple[Callable[..., Facts], int]] = {
        "Stereo": (_stereo, 3),
        "Superpixels": (_superpixels, 1),
        "Flow": (_flow, 2),
        "Motion": (_motion, 2),
        "Refine": (_refine, 2),
        "Classify": (_classify, 2),
        "Box": (_box, 2),
        "Scribbles": (_scribbles, 1),
        "Segment": (_segment, 1),
    }
    figure = Figure((15, 10.2), layout="constrained")
    cells = iter(figure.subplots(4, 4).flat)
    for name, (job, count) in jobs.items():
        panels = list(islice(cells, count))
        facts = job(*panels)
        panels[:2][-1].set_title(f"{name}: {facts['milliseconds']:.3g} ms")
        say(json.dumps({"job": name.lower(), **facts}) if as_json else f"{name}: {describe(facts)}")
    with naming("write", output), replacing(output) as file:
        figure.savefig(file, format=suffix[1:])
    say(json.dumps({"output": str(output)}) if as_json else f"Wrote {output}")
    return 0


def _stereo(given: Axes, found: Axes, sure: Axes) -> Facts:
    from skimage.data import stereo_motorcycle

    left, right, truth = stereo_motorcycle()
    result, facts = _timed(lambda: lf.match_stereo(left, right))
    _show(left, "The left of two views", given)
    plot.result(result, ax=found)
    plot.confidence(result.confidence, ax=sure).set_title("The chance that it is right")
    return facts | {"bad_pixel_rate": metrics.bad_pixel_rate(result.disparity, truth)}


def _superpixels(found: Axes) -> Facts:
    from skimage.data import chelsea
    from skimage.segmentation import mark_boundaries

    image = chelsea()
    result, facts = _timed(lambda: lf.superpixels(image, 200))
    _show(mark_boundaries(image, result.labels, color=(1, 1, 1), mode="inner"), "", found)
    return facts | {"regions": int(result.labels.max())}


def _flow(given: Axes, found: Axes) -> Facts:
    from skimage.data import chelsea

    second = chelsea()
    y, x = np.indices(second.shape[:2])
    place = (x - 230 + 1j * (y - 150)) / 100
    swirl = (2 + 14j * np.exp(-(abs(place) ** 2) / 2)) * place
    truth = np.dstack([swirl.real, swirl.imag])
    first = lf.warp(second, truth)
    result, facts = _timed(lambda: lf.optical_flow(first, second))
    _show(first // 2 + second // 2, "A photograph and a twisted copy", given)
    plot.result(result, ax=found)
    return facts | {"end_point_error": metrics.end_point_error(result.flow, truth)}


def _motion(given: Axes, found: Axes) -> Facts:
    from skimage.data import coffee, horse, rocket

    scene, random, detector = rocket()[27:, :600], np.random.default_rng(0), lf.ForegroundDetector()
    skin, shape = coffee()[::-1], np.pad(~horse()[::3, ::3], ((270, 20), (0, 466)))

    def film(time: int) -> tuple[Array, Array]:
        inside = np.roll(shape, 20 * (time - 25), axis=1) & (time >= 25)
        frame = np.where(inside[..., None], skin, scene) + random.integers(-5, 6, scene.shape)
        return frame.clip(0, 255).astype(np.uint8), inside

    for step in range(28):
        detector.update(film(step)[0])
    frame, truth = film(42)
    result, facts = _timed(lambda: detector.update(frame), runs=1)
    _show(frame, "A noisy video, with a horse pasted in", given)
    plot.result(result, frame, ax=found)
    return facts | {"f_measure": metrics.f_measure(result.mask, truth)}


def _refine(given: Axes, found: Axes) -> Facts:
    from scipy import ndimage
    from skimage.data import coins
    from skimage.transform import resize

    image = coins()
    is_bright = image > ndimage.gaussian_filter(image / 1, 30) + 12
    truth = ndimage.binary_opening(ndimage.binary_fill_holes(is_bright), iterations=3)
    # A stand-in for a network: the truth at a sixteenth of the resolution, with noise.
    logits = 10 * resize(truth - 0.5, (18, 24)) + np.random.default_rng(0).normal(0, 1.5, (18, 24))
    probability = 1 / (1 + np.exp(-resize(logits, image.shape, order=3)))
    result, facts = _timed(lambda: lf.refine(probability, image))
    before, after = probability > 0.5, result.labels == 1
    plot.mask(before, image, ax=given).set_title("A coarse mask, as from a network")
    plot.mask(after, image, ax=found)
    return facts | {"iou_before": metrics.iou(before, truth), "iou": metrics.iou(after, truth)}


def _classify(given: Axes, found: Axes) -> Facts:
    from skimage.data import immunohistochemistry

    image = immunohistochemistry()[:340]
    marks = np.zeros(image.shape[:2], np.uint8)
    for y, x in (38, 445), (142, 492), (163, 471), (252, 297), (280, 294), (305, 228), (320, 433):
        marks[y - 4 : y + 4, x - 2 : x + 3] = 1
    marks[130:134, 40:250] = marks[20:260, 398:402] = 2
    marks[60:140, 470:474] = marks[288:292, 140:190] = marks[112:140, 338:342] = 3
    classifier = lf.PixelClassifier().fit(image, marks)
    result, facts = _timed(lambda: classifier.predict(image))
    _show(_painted(image, marks), "Strokes on nuclei, stain and the rest", given)
    plot.result(result, image, ax=found)
    return facts | {"stained": float(np.mean(result.labels == 2))}


def _box(given: Axes, found: Axes) -> Facts:
    from matplotlib.patches import Rectangle
    from skimage.data import astronaut

    image = astronaut()[:300, :450]
    top, left, bottom, right = box = 10, 135, 260, 310
    result, facts = _timed(lambda: lf.segment(image, box=box))
    _show(image, "A box", given)
    given.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="red", linewidth=2))
    _show(np.where(result.labels[..., None] == 1, image, np.array([170, 210, 255])), "", found)
    return facts


def _segment(found: Axes) -> Facts:
    from skimage.data import brick, grass, gravel

    y, x = np.mgrid[:340, :510]
    truth = np.where(np.hypot(y - 170, x - 255) < 100, 2, x + 40 * np.sin(y / 50) > 255)
    mosaic = np.choose(truth, [texture()[:340, :510] for texture in (grass, gravel, brick)])
    result, facts = _timed(lambda: lf.segment(mosaic, classes=3))
    plot.result(result, mosaic, ax=found)
    return facts | {"matched_accuracy": metrics.matched_accuracy(result.labels, truth)}


def _scribbles(found: Axes) -> Facts:
    from skimage.data import coffee

    image = coffee()
    marks = np.zeros(image.shape[:2], np.uint8)
    marks[30:370, 30:36] = marks[30:370, 550:556] = 1
    marks[100:106, 190:390] = marks[100:360, 270:276] = marks[240:246, 100:460] = 3
    result, facts = _timed(lambda: lf.segment(image, scribbles=marks))
    _show(_painted(plot.segment_colours(result.labels, image), marks), "", found)
    return facts


def _timed(job: Callable[[], T], runs: int = 3) -> tuple[T, Facts]:
    """A job's result and its best time, since a first call also starts the threads."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return result, {"milliseconds": round(1e3 * min(seconds), 1)}


def _painted(image: Array, marks: Array) -> Array:
    return np.where(marks[..., None], plot.segment_colours(marks), image)


def _show(image: Array, title: str, ax: Axes) -> None:
    ax.imshow(image)
    ax.set_title(title)
    ax.set_axis_off()
