"""The solver tables of peers.py. Our times include building the model."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean

import cv2
import energies
import numpy as np
from energies import Energy
from harness import in_fresh_process, print_table, scene_folders, timed
from scipy import ndimage
from skimage import data as photographs

import labelfield as lf


def gco(energy: Energy) -> np.ndarray:
    """Expansion moves to convergence, or swap moves where gco refuses to expand."""
    from bkgco import GCO

    height, width, count = energy.unary.shape
    down, right = energy.weights
    with GCO.grid((height, width), count) as graph:
        graph.set_data_cost(energy.unary)
        graph.set_smooth_cost_vh(
            energy.table(), np.pad(down, ((0, 1), (0, 0))), np.pad(right, ((0, 0), (0, 1)))
        )
        (graph.expansion if energy.power == 1 else graph.swap)(-1)
        return graph.get_labeling().reshape(height, width)


def pymaxflow(energy: Energy) -> np.ndarray:
    import maxflow

    height, width, _ = energy.unary.shape
    graph = maxflow.Graph[int](height * width, 2 * height * width)
    nodes = graph.add_grid_nodes((height, width))
    for weights, (down, right) in zip(energy.weights, ((1, 0), (0, 1)), strict=True):
        structure = np.zeros((3, 3))
        structure[1 + down, 1 + right] = 1
        graph.add_grid_edges(nodes, np.pad(weights, ((0, down), (0, right))), structure, symmetric=True)
    graph.add_grid_tedges(nodes, energy.unary[..., 1], energy.unary[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def solve(energy: Energy, **options: object) -> lf.Solution:
    return lf.minimize(energy.model(), **options)


def compare(name: str, peer: Callable[[Energy], np.ndarray], instances: list[Energy]) -> None:
    rows, speedups = [], []
    for energy in instances:
        (theirs, their_time), (ours, our_time) = timed(partial(peer, energy)), timed(partial(solve, energy))
        speedups.append(their_time / our_time)
        figures = (energy.model().energy(theirs), ours.energy, their_time, our_time)
        size = "{1}×{0}×{2}".format(*energy.unary.shape)
        rows.append((energy.name, size, *(f"{figure:,.0f}" for figure in figures), f"{speedups[-1]:.1f}"))
    header = ("Model", "Size", f"{name} energy", "Our energy", f"{name} ms", "Our ms", "Speed-up")
    print_table(header, [*rows, ("Mean", *[""] * 5, f"{geometric_mean(speedups):.1f}")])


def minimize(data: Path | None) -> None:
    """the default call against gco"""
    compare(
        "gco",
        gco,
        [*energies.stereo(data), *(energies.colours(*p, 8, 10) for p in energies.pictures(data, 2))],
    )


def min_cut(data: Path | None) -> None:
    """two labels under weak and strong smoothing, against PyMaxflow"""
    doubled = ((name, cv2.resize(image, None, fx=2, fy=2)) for name, image in energies.pictures(data, 4))
    pairs = zip(doubled, cycle((30, 300)))
    models = [
        energies.colours(f"{name}, strength {strength}", image, 2, strength)
        for (name, image), strength in pairs
    ]
    compare("PyMaxflow", pymaxflow, models)


def bounds(data: Path | None) -> None:
    """how close the energy and the bound come"""

    def row(energy: Energy, method: str, options: object) -> tuple[str, ...]:
        solution, milliseconds = timed(partial(solve, energy, method=options), runs=1)
        figures = (f"{figure:,.0f}" for figure in (solution.energy, solution.bound, milliseconds))
        return energy.name, method, *figures, f"{100 * (solution.energy / solution.bound - 1):.3f}"

    rows = [row(next(energies.stereo(data)), "trws", lf.solvers.TRWS())]
    rows += [row(energy, "auto", "auto") for energy in energies.inpainting(data)]
    print_table(("Model", "Method", "Energy", "Bound", "ms", "Gap %"), rows)


def dense_crf(probabilities: np.ndarray, image: np.ndarray) -> np.ndarray:
    from pydensecrf import densecrf

    height, width, count = probabilities.shape
    crf = densecrf.DenseCRF2D(width, height, count)
    crf.setUnaryEnergy(np.ascontiguousarray(-np.log(probabilities).reshape(-1, count).T))
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=50, srgb=5, rgbim=np.array(image), compat=4)
    return np.argmax(crf.inference(5), axis=0).reshape(height, width)


def cut_outs(data: Path | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Images and their truth: 255 for the object, 0 for the background, and anything else where unknown."""
    if data is None:
        # The motorcycle is what is near, above the floor.
        left, _, disparity = photographs.stereo_motorcycle()
        yield left[:330], np.where(np.isfinite(disparity), 255 * (disparity > 35), 128)[:330]
        return
    for folder, _ in scene_folders(data, "scribble"):
        yield energies.read(folder, "image"), energies.read(folder, "truth", "L")


def refine(data: Path | None) -> None:
    """1 - IoU after cleaning up two simulated classifiers, against DenseCRF"""
    rng, results = np.random.default_rng(0), {"Colour of one pixel": [], "Blurred": []}
    for image, truth in cut_outs(data):
        bins = (image // 32).astype(int) @ [64, 8, 1]
        inside, outside = (np.bincount(bins[truth == value], minlength=512) + 1 for value in (255, 0))
        noise = ndimage.gaussian_filter(rng.standard_normal(truth.shape), 8)
        by_colour = np.log(inside / inside.sum() / (outside / outside.sum()))[bins]
        blurred = 8 * (ndimage.gaussian_filter(truth / 255, 10) - 0.5) + noise / noise.std()
        for figures, logits in zip(results.values(), (by_colour, blurred), strict=True):
            inner = np.clip(1 / (1 + np.exp(-logits)), 1e-3, 1 - 1e-3)
            probabilities = np.dstack([1 - inner, inner]).astype(np.float32)
            theirs, their_time = timed(partial(dense_crf, probabilities, image), runs=2)
            ours, our_time = timed(partial(lf.refine, probabilities, image), runs=5)
            found = (labels == 1 for labels in (inner > 0.5, theirs, ours.labels))
            errors = [
                1 - np.sum(mask & (truth == 255)) / np.sum(mask & (truth == 0) | (truth == 255))
                for mask in found
            ]
            figures.append((*errors, their_time, our_time))

    def row(name: str, figures: list[tuple[float, ...]]) -> tuple[str, ...]:
        *errors, their_times, our_times = np.transpose(figures)
        times = (f"{times.mean():.0f}" for times in (their_times, our_times))
        return (
            name,
            *(f"{error.mean():.3f}" for error in errors),
            *times,
            f"{geometric_mean(their_times / our_times):.1f}",
        )

    results["Both"] = [figure for figures in results.values() for figure in figures]
    header = (
        "Classifier",
        "Error before",
        "DenseCRF error",
        "Our error",
        "DenseCRF ms",
        "Our ms",
        "Speed-up",
    )
    print_table(header, (row(*result) for result in results.items()))


def numpy_gibbs(field: np.ndarray, sweeps: int) -> np.ndarray:
    """A checkerboard sampler of Potts(1) that draws only the pixels it updates, in float32."""
    rng, (height, width) = np.random.default_rng(0), field.shape
    spins = np.zeros((height + 2, width + 2), np.float32)
    for _ in range(sweeps):
        for top, left in (0, 0), (1, 1), (0, 1), (1, 0):
            up, own, down, before, after = (
                spins[1 + top + y : height + 1 + y : 2, 1 + left + x : width + 1 + x : 2]
                for y, x in ((-1, 0), (0, 0), (1, 0), (0, -1), (0, 1))
            )
            odds = np.exp(field[top::2, left::2] - (up + down + before + after))
            own[...] = 2 * (rng.random(own.shape, np.float32) * (1 + odds) < 1) - np.float32(1)
    return spins[1:-1, 1:-1] > 0


def gibbs(_: Path | None) -> None:
    """100 two-label sweeps, against NumPy"""

    def row(side: int) -> tuple[str, ...]:
        field = np.random.default_rng(0).normal(size=(side, side)).astype(np.float32)
        unary = np.dstack([np.zeros_like(field), field])
        _, theirs = timed(partial(numpy_gibbs, field, 100))
        _, ours = timed(lambda: lf.sample(lf.Model(unary, lf.Potts(1)), sweeps=100))
        return f"{side}×{side}", f"{theirs:.0f}", f"{ours:.1f}", f"{theirs / ours:.1f}"

    print_table(("Size", "NumPy ms", "Our ms", "Speed-up"), map(row, (128, 512, 2048)))


def memory(_: Path | None) -> None:
    """peak memory beyond the input, in float32 unary volumes, on 1500×1100 pixels (Linux)"""
    stored = "unary = np.random.default_rng(0).random((1100, 1500, {}), np.float32)"
    on_demand = (
        "unary = lf.OnDemand(lambda y, x: (y + x)[:, None] % np.arange(1, {0} + 1), (1100, 1500, {0}))"
    )
    calls = {
        "trws": (stored, 'lf.minimize(lf.Model(unary, lf.Potts(1)), method="trws", iterations=3)'),
        "icm, on demand": (
            on_demand,
            'lf.minimize(lf.Model(unary, lf.Potts(1)), method="icm", iterations=3)',
        ),
        "sample, on demand": (on_demand, "lf.sample(lf.Model(unary, lf.Potts(1)), sweeps=3)"),
    }

    def row(name: str, setup: str, call: str) -> tuple[str, ...]:
        added = (
            in_fresh_process(setup.format(count), call)[2] / (1100 * 1500 * count * 4) for count in (8, 64)
        )
        return name, *(f"{volumes:.2f}" for volumes in added)

    print_table(("Call", "8 labels", "64 labels"), (row(name, *code) for name, code in calls.items()))


TABLES = {"minimize": minimize, "min-cut": min_cut, "bounds": bounds, "refine": refine, "gibbs": gibbs}
if sys.platform == "linux":
    TABLES["solver-memory"] = memory
