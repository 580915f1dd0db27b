"""The tables of peers.py that reproduce those of the papers."""

from functools import partial
from pathlib import Path

import numpy as np
import scenes
from harness import print_table, timed
from peers_segmentation import mosaics
from skimage.data import stereo_motorcycle

import labelfield as lf

# Dvornikov and Goshin's milliseconds and energies: plain, then with a pyramid.
PUBLISHED_STEREO = {
    5: (29_888, 432_170, 9_583, 423_853),
    10: (55_573, 424_086, 17_903, 395_708),
    15: (71_399, 419_337, 26_008, 389_556),
}
# Pérez and Heitz's equivalent sweeps (Tables 2 and 5) and energy ratios (Table 5).
OPTIMISERS = "RD", "RS", "RMR", "RME"
PUBLISHED_DETECTION = 30, 294, 17.8, 7.25
PUBLISHED_FLOW = (16.46, 409.32, 16.32, 6.62), (0.663, 1, 0.631, 0.940)


def stereo(_: Path | None) -> None:
    """Plain belief propagation against a two-level pyramid, both scored on the full-resolution model."""
    left, right = stereo_motorcycle()[:2]
    model = lf.stereo.model(left, right, (0, 69))

    def measure(levels: int, iterations: int) -> tuple[float, float, float]:
        method = lf.stereo.Paper(levels=levels, iterations=iterations)
        times = []
        for threads in (1, 2):
            lf.set_num_threads(threads)
            result, milliseconds = timed(
                partial(lf.match_stereo, left, right, (0, 69), method=method), runs=3
            )
            times.append(milliseconds)
        return times[0], times[1], model.energy(result.disparity)

    def row(iterations: int) -> tuple[str, ...]:
        plain, pyramid = measure(1, iterations), measure(2, iterations)
        plain_time, plain_energy, pyramid_time, pyramid_energy = PUBLISHED_STEREO[iterations]
        return (
            str(iterations),
            *(f"{figure:,.0f}" for figure in plain + pyramid),
            f"{plain[0] / pyramid[0]:.1f} ({plain_time / pyramid_time:.1f})",
            f"{pyramid[2] / plain[2]:.3f} ({pyramid_energy / plain_energy:.3f})",
        )

    columns = ("ms, 1 thread", "ms, 2 threads", "energy")
    header = [f"{method}: {column}" for method in ("Plain", "Pyramid") for column in columns]
    print_table(
        ("Iterations", *header, "Speed-up (paper)", "Energy ratio (paper)"), map(row, PUBLISHED_STEREO)
    )


def optimise(
    frames: list[np.ndarray], build_model, start: np.ndarray, coarse: np.ndarray, changes: int
) -> np.ndarray:
    """Each optimiser's equivalent sweeps and energy, on three levels. `coarse` starts the coarsest."""
    model, blocks = build_model(*frames), coarse.repeat(4, axis=0).repeat(4, axis=1)
    solutions = (
        lf.minimize(model, method=lf.solvers.ICM(changes=changes), init=start),
        lf.minimize(model, method=lf.solvers.Anneal(temperature=300, cooling=0.97), init=start),
        lf.multiresolution(frames, build_model, levels=3, changes=changes, init=coarse),
        lf.minimize(model, method=lf.solvers.Multiscale(levels=3, changes=changes), init=blocks),
    )
    return np.array([(s.equivalent_sweeps or len(s.history), s.energy) for s in solutions]).T


def figures(values, digits: int) -> list[str]:
    return [f"{value:,.{digits}f}" for value in values]


def displacement(_: Path | None) -> None:
    """Pérez and Heitz's Table 5, from random starts."""
    random, results = np.random.default_rng(0), []
    for pair in scenes.quadrant_pairs(41):
        start, coarse = (random.integers(81, size=(side, side)) for side in (64, 16))
        sweeps, energies = optimise(pair, lf.flow.model, start, coarse, changes=10)
        results.append((sweeps, energies[1] / energies))
    sweeps, ratios = np.mean(results, axis=0)
    rows = (
        ("Equivalent sweeps", *figures(sweeps, 2)),
        ("The paper's", *figures(PUBLISHED_FLOW[0], 2)),
        ("Energy of RS over own energy", *figures(ratios, 3)),
        ("The paper's", *figures(PUBLISHED_FLOW[1], 3)),
    )
    print_table(("", *OPTIMISERS), rows)


def detection(_: Path | None) -> None:
    """Their Table 2, from the first pair's changes."""
    frames, results = scenes.passing_objects(12, step=25)[0], []
    for time in range(10):
        start = lf.motion.changes(*frames[time : time + 2]).astype(int)
        results.append(optimise(frames[time : time + 3], lf.motion.model, start, start[::4, ::4], changes=1))
    sweeps, energies = np.mean(results, axis=0)
    rows = (
        ("Equivalent sweeps", *figures(sweeps, 2)),
        ("The paper's", *figures(PUBLISHED_DETECTION, 2)),
        ("Energy", *figures(energies, 0)),
    )
    print_table(("", *OPTIMISERS), rows)


def from_true_prototypes(image: np.ndarray, truth: np.ndarray, priors: bool) -> np.ndarray:
    """Sifakis's stages 2 to 4."""
    features = lf.features.extract(image)
    classes = lf.features.describe(features, truth)
    local = lf.segmentation.local_distances(features, classes)
    distances = lf.features.likelihood_distance(features, classes)
    speeds = lf.segmentation.posterior_speeds(distances, priors=np.exp(-4 * local) if priors else None)
    return lf.fast_marching(lf.segmentation.reliable_seeds(local), speeds, order=1).labels


def segmentation(data: Path | None) -> None:
    """Sifakis's method beside the default."""

    def by(method):
        return lambda image, truth: lf.segment(image, classes=truth.max(), method=method).labels

    methods = {
        "The paper's": by("paper"),
        "With local priors": by(lf.segmentation.Paper(priors="local")),
        "From true prototypes": partial(from_true_prototypes, priors=False),
        "From true prototypes, with local priors": partial(from_true_prototypes, priors=True),
        "The default": by("auto"),
    }

    def row(name: str) -> tuple[str, ...]:
        runs = [
            (*timed(partial(methods[name], image, truth), runs=2), truth) for image, truth, _ in mosaics(data)
        ]
        accuracy = np.mean([lf.metrics.matched_accuracy(labels, truth) for labels, _, truth in runs])
        return name, f"{accuracy:.3f}", f"{np.mean([run[1] for run in runs]):.0f}"

    print_table(("Method", "Accuracy", "ms"), map(row, methods))


TABLES = {
    "paper-stereo": stereo,
    "paper-displacement": displacement,
    "paper-detection": detection,
    "paper-segmentation": segmentation,
}
