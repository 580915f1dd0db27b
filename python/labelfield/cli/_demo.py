"""``labelfield demo``: every job on scikit-image's photographs."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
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
    jobs = {
        "Stereo": _stereo,
        "Flow": _flow,
        "Motion": _motion,
        "Refine": _refine,
        "Segment": _segment,
        "Scribbles": _scribbles,
    }
    figure = Figure((16, 8.6), layout="constrained")
    cells = figure.subplots(len(jobs) // 2, 4).reshape(-1, 2)
    for (name, job), (given, found) in zip(jobs.items(), cells, strict=True):
        facts = job(given, found)
        found.set_title(f"{name}: {facts['milliseconds']:.3g} ms")
        say(json.dumps({"job": name.lower(), **facts}) if as_json else f"{name}: {describe(facts)}")
    with naming("write", output), replacing(output) as file:
        figure.savefig(file, format=suffix[1:])
    say(json.dumps({"output": str(output)}) if as_json else f"Wrote {output}")
    return 0


def _stereo(given: Axes, found: Axes) -> Facts:
    from skimage.data import stereo_motorcycle

    left, right, truth = stereo_motorcycle()
    result, facts = _timed(lambda: lf.match_stereo(left, right))
    _show(left, "The left of two views", given)
    plot.result(result, ax=found)
    return facts | {"bad_pixel_rate": metrics.bad_pixel_rate(result.disparity, truth)}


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
    from skimage.data import coffee

    image = coffee()
    # A classifier that sees one pixel at a time: how near it is to each of four colours.
    colours = np.array([[30, 8, 4], [150, 40, 15], [195, 115, 60], [235, 205, 175]])
    odds = np.exp(-np.linalg.norm(image[:, :, None] - colours, axis=3) / 40)
    probabilities = odds / odds.sum(axis=2, keepdims=True)
    result, facts = _timed(lambda: lf.refine(probabilities, image))
    plot.segments(odds.argmax(axis=2), ax=given).set_title("A classifier's speckled output")
    plot.result(result, ax=found)
    return facts | {"changed": np.mean(result.labels != odds.argmax(axis=2))}


def _segment(given: Axes, found: Axes) -> Facts:
    from skimage.data import brick, grass, gravel

    y, x = np.mgrid[:340, :510]
    truth = np.where(np.hypot(y - 170, x - 255) < 100, 2, x + 40 * np.sin(y / 50) > 255)
    mosaic = np.choose(truth, [texture()[:340, :510] for texture in (grass, gravel, brick)])
    result, facts = _timed(lambda: lf.segment(mosaic, classes=3))
    _show(np.dstack([mosaic] * 3), "Three textures", given)
    plot.result(result, mosaic, ax=found)
    return facts | {"matched_accuracy": metrics.matched_accuracy(result.labels, truth)}


def _scribbles(given: Axes, found: Axes) -> Facts:
    from skimage.data import coffee

    image = coffee()
    marks = np.zeros(image.shape[:2], np.uint8)
    marks[30:370, 30:36] = marks[30:370, 550:556] = 1
    marks[100:106, 190:390] = marks[100:360, 270:276] = marks[240:246, 100:460] = 3
    result, facts = _timed(lambda: lf.segment(image, scribbles=marks))
    _show(np.where(marks[..., None], plot.segment_colours(marks), image), "Strokes of two classes", given)
    plot.result(result, image, ax=found)
    return facts


def _timed(job: Callable[[], T], runs: int = 3) -> tuple[T, Facts]:
    """A job's result and its best time, since a first call also starts the threads."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return result, {"milliseconds": round(1e3 * min(seconds), 1)}


def _show(image: Array, title: str, ax: Axes) -> None:
    ax.imshow(image)
    ax.set_title(title)
    ax.set_axis_off()
