"""Results on matplotlib's axes."""

from __future__ import annotations

from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from .._input._images import Range
from ..flow import FlowResult
from ..motion import MotionResult
from ..mrf._minimize import Solution
from ..mrf._sampling import Marginals, Sample
from ..segmentation import SegmentResult
from ..stereo import StereoResult
from . import _colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Arrows along the longer side.
_ARROWS = 24


def result(result: Any, image: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw any job's result. Of a volume, it draws the middle plane.

    Parameters
    ----------
    result : object
        What a job returned, or a solver or sampler for a model on a grid.
    image : array_like, optional
        What to draw masks and labels on.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    if _is_on_graph(result):
        raise ValueError(
            "result is of a graph, whose nodes have no places; draw labels[regions - 1] or the like"
        )
    match result:
        case StereoResult():
            return disparity(result.disparity, ax=ax)
        case FlowResult():
            return flow(result.flow[_plane(result.valid)][..., :2], ax=ax)
        case MotionResult():
            return mask(result.mask, image, ax=ax)
        case Marginals():
            certainty = result.probabilities[_plane(result.valid)].max(axis=-1)
            limits = 1 / max(result.probabilities.shape[-1], 2), 1
            return _with_bar(certainty, "viridis", limits, "Probability of the likeliest label", ax)
        case Solution(labels=labels) | Sample(labels=labels) if labels.max() >= len(_colours.CLASSES):
            # So many labels are levels of something.
            levels = np.where(labels < 0, np.nan, labels)[_plane(labels)]
            return _with_bar(levels, "viridis", (0, labels.max()), "Label", ax)
        case object(labels=labels, valid=valid):
            plane = _plane(labels)
            under = None if image is None else np.asanyarray(image)[plane]
            return segments(labels[plane], under, valid=valid[plane], ax=ax)
    raise TypeError(f"result is a {type(result).__name__}; expected what one of labelfield's jobs returns")


def png(shown: object) -> bytes | None:
    """A `result` under its title, for a notebook, or None without matplotlib."""
    if find_spec("matplotlib") is None or _is_on_graph(shown):
        return None
    from matplotlib.figure import Figure

    # Not through pyplot, which would keep the figure and show it a second time.
    figure, picture = Figure(layout="constrained"), BytesIO()
    result(shown, ax=figure.add_subplot()).set_title(repr(shown), fontsize="small")
    figure.savefig(picture, format="png", bbox_inches="tight")
    return picture.getvalue()


def disparity(disparity: ArrayLike, *, limits: Range | None = None, ax: Axes | None = None) -> Axes:
    """Draw `disparity_colours`, with a colour bar.

    Parameters
    ----------
    disparity : array_like
        (H, W), with NaN where unknown.
    limits : (float, float), optional
        The disparities of blue and red. By default they span all but the extremes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    values = _colours.field("disparity", disparity)
    limits = _colours.disparity_limits(values, limits)
    return _with_bar(values, _colours.DISPARITY_MAP, limits, "Disparity (pixels)", ax)


def confidence(confidence: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a result's confidence, with a colour bar.

    Parameters
    ----------
    confidence : array_like
        From 0 to 1. Of a volume, the middle plane is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    chances = np.asanyarray(confidence)
    return _with_bar(
        _colours.field("confidence", chances[_plane(chances)]), "viridis", (0, 1), "Confidence", ax
    )


def flow(flow: ArrayLike, *, limit: float | None = None, arrows: bool = True, ax: Axes | None = None) -> Axes:
    """Draw `flow_colours` with arrows, and beside it the colour wheel with the speed at its rim.

    Parameters
    ----------
    flow : array_like
        (H, W, 2) as (u, v), with NaN where unknown.
    limit : float, optional
        The speed of full saturation. By default, 1% of the pixels pass it.
    arrows : bool, optional
        Draw a grid of arrows too.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    vectors = _colours.field("flow", flow, (2,))
    fastest = _colours.speed_limit(vectors, limit)
    ax = _show(_colours.flow_colours(vectors, limit=limit), ax)
    if arrows:
        step = -(-max(vectors.shape[:2]) // _ARROWS)
        rows, columns = (np.arange(min(step, side) // 2, side, step) for side in vectors.shape[:2])
        u, v = np.moveaxis(vectors[np.ix_(rows, columns)], 2, 0)
        ax.quiver(columns, rows, u, v, angles="xy", scale_units="xy", scale=fastest / step, width=0.003)

    disc = np.dstack(np.meshgrid(*[np.linspace(-1, 1, 129)] * 2))
    opacity = np.uint8(255) * (np.linalg.norm(disc, axis=2) <= 1)
    wheel = _show(
        np.dstack([_colours.flow_colours(disc, limit=1), opacity]), ax.inset_axes((1.02, 0, 0.16, 1))
    )
    wheel.set_title(f"{fastest:.3g} pixels", fontsize="small")
    return ax


def mask(mask: ArrayLike, image: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw `mask_colours`.

    Parameters
    ----------
    mask : array_like
        (H, W), non-zero for the pixels to mark.
    image : array_like, optional
        What to tint and outline them on. Without one, they are white on black.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    return _show(_colours.mask_colours(mask, image), ax)


def segments(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    valid: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `segment_colours`.

    Parameters
    ----------
    labels : array_like
        (H, W) whole numbers. Negative ones are unknown.
    image : array_like, optional
        What to tint and outline the classes on.
    valid : array_like, optional
        False for more pixels that are unknown.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    return _show(_colours.segment_colours(labels, image, valid=valid), ax)


def stages(result: SegmentResult, image: ArrayLike | None = None, *, figure: Figure | None = None) -> Figure:
    """Draw a segmentation's `stages` and then its labels, side by side.

    Parameters
    ----------
    result : SegmentResult
        What `labelfield.segment` returned.
    image : array_like, optional
        What to draw the labels on.
    figure : matplotlib.figure.Figure, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that it drew on.
    """
    if not isinstance(result, SegmentResult):
        raise TypeError(f"result is a {type(result).__name__}; expected what segment returns")
    _checks.installed("matplotlib", "plot")
    from matplotlib import pyplot

    maps, shape = {**result.stages, "labels": result.labels}, result.labels.shape
    figure = figure or pyplot.figure(
        figsize=(3 * len(maps), 3 * shape[-2] / shape[-1] + 0.4), layout="constrained"
    )
    under = None if image is None else np.asanyarray(image)[_plane(result.labels)]
    for ax, (name, cells) in zip(figure.subplots(1, len(maps), squeeze=False)[0], maps.items(), strict=True):
        nearest = (np.arange(side) * count // side for side, count in zip(shape, cells.shape, strict=True))
        labels = cells[np.ix_(*nearest)][_plane(result.labels)]
        picture = _colours.segment_colours(labels, under, valid=labels > 0)
        if under is not None:
            picture[labels == 0] = _colours.backdrop(under, labels.shape)[labels == 0]
        _show(picture, ax).set_title(name.capitalize())
    return figure


def energy(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Draw a solver's energy after each iteration, and its lower bound if it has one.

    Parameters
    ----------
    solution : Solution
        What `labelfield.minimize` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that it drew on.
    """
    if not isinstance(solution, Solution):
        raise TypeError(f"solution is a {type(solution).__name__}; expected what minimize returns")
    ax = _or_new(ax)
    for name, values in ("Energy", solution.history), ("Lower bound", solution.bound_history):
        if values:
            ax.plot(range(1, len(values) + 1), values, marker=".", label=name)
    ax.set(xlabel="Iteration", ylabel="Energy")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if solution.bound_history:
        ax.legend()
    return ax


def _is_on_graph(result: object) -> bool:
    return isinstance(result, Solution | Sample | Marginals) and result.valid.ndim == 1


def _plane(grid: Array) -> int | slice:
    return len(grid) // 2 if grid.ndim == 3 else slice(None)


def _or_new(ax: Axes | None) -> Axes:
    _checks.installed("matplotlib", "plot")
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def _show(pixels: Array, ax: Axes | None, **options: Any) -> Axes:
    ax = _or_new(ax)
    ax.imshow(pixels, **options)
    ax.set_axis_off()
    return ax


def _with_bar(values: Array, colours: str, limits: Range, name: str, ax: Axes | None) -> Axes:
    ax = _show(values, ax, cmap=colours, vmin=limits[0], vmax=limits[1])
    picture = ax.images[-1]
    picture.set_cmap(picture.get_cmap().with_extremes(bad="black"))
    ax.figure.colorbar(picture, cax=ax.inset_axes((1.02, 0, 0.035, 1)), label=name)
    return ax
