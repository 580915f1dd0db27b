"""``labelfield score``."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np

from .. import io, metrics
from . import _options
from ._pairing import pairs
from ._run import Facts, describe, run, say
from ._tasks import Reading

# In CDnet's truth this is shadow, which is background.
_SHADOW = 50


@click.command()
@click.argument("kind", type=click.Choice(["stereo", "flow", "mask", "labels"]))
@_options.inputs("RESULT TRUTH [RESULT TRUTH]...")
@click.option("--threshold", default=2.0, help="stereo: the error in pixels past which a pixel is bad.")
@click.option("--truth-scale", type=float, help="stereo: the truth's stored value of one pixel.")
@click.option("--label", type=int, help="mask: the result's class to score. By default, all but 0.")
@_options.mask
@_options.as_json
def score(
    kind: str,
    paths: tuple[Path, ...],
    threshold: float,
    truth_scale: float | None,
    label: int | None,
    mask: str | None,
    as_json: bool,
) -> int:
    """Score results against ground truth.

    It gives the bad-pixel rate for stereo, the end-point error for flow, F-measure and IoU for a mask, and
    matched accuracy and covering for labels. Two folders pair their files in natural order. In a mask's
    truth, 255 is the object, up to 50 is background and the rest is ignored; 0 and 1 work too.

    \b
    Examples:
      labelfield score stereo disparity.pfm truth.png --truth-scale 4
      labelfield score mask masks/ truth/ --json
    """

    def measure(result: Path, truth: Path) -> Facts:
        used = None if mask is None else _options.read_mask(Path(mask))
        if kind == "stereo":
            maps = io.read_disparity(result), io.read_disparity(truth, scale=truth_scale)
            return {"bad_pixel_rate": metrics.bad_pixel_rate(*maps, threshold=threshold, mask=used)}
        if kind == "flow":
            error = metrics.end_point_error(io.read_flow(result), io.read_flow(truth), mask=used)
            return {"end_point_error": error}
        found = np.ma.filled(io.read_labels(result), 0)
        if kind == "labels":
            true = io.read_labels(truth)
            accuracy = metrics.matched_accuracy(found, true, mask=used)
            return {"matched_accuracy": accuracy, "covering": metrics.covering(found, true, mask=used)}
        masks = found != 0 if label is None else found == label, _read_object(truth)
        if masks[1].mask.all():
            return {"ignored": True}
        return {"f_measure": metrics.f_measure(*masks, mask=used), "iou": metrics.iou(*masks, mask=used)}

    scores: list[Facts] = []

    def work(task: Reading, _: bool) -> Facts:
        if "ignored" not in (facts := measure(*task.inputs)):
            scores.append(facts)
        return facts

    status = run(
        [Reading(pair) for pair in pairs(paths, [".flo"], may_be_renumbered=True)],
        work,
        as_json,
    )
    if len(scores) > 1:
        means = {name: fmean(each[name] for each in scores) for name in scores[0]}
        say(json.dumps({"mean": means}) if as_json else f"Mean of {len(scores)}: {describe(means)}")
    return status


def _read_object(path: Path) -> Any:
    """A mask's truth, masked where it is to be ignored."""
    values = io.read_labels(path)
    if 1 < values.max() < _SHADOW:
        raise ValueError(f"{path} has several classes; expected 0 and 255, or score it as labels")
    is_object = np.asarray(values == (1 if values.max() == 1 else 255))
    return np.ma.masked_array(is_object, np.ma.filled(values > _SHADOW, True) & ~is_object)
