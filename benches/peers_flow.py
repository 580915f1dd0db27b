"""The tables of peers.py on how far flow can be trusted, and on flow in volumes."""

from functools import partial
from pathlib import Path

import numpy as np
import scenes
from harness import in_fresh_process, print_table, scene_folders, timed
from peers_motion import flow_scenes
from scipy import ndimage

import labelfield as lf

QUALITIES = "fastest", "fast", "accurate"
BINS = 0, 0.25, 0.5, 0.75, 0.95, 1


def confidence(data: Path | None) -> None:
    """the share of vectors within a pixel at each confidence, with every scene counting equally"""
    rows, pairs = [], list(flow_scenes(data) if data else scenes.flow_pairs())
    for quality in QUALITIES:
        counts, valid = np.zeros((2, len(BINS) - 1)), []
        for _, first, second, truth in pairs:
            result, known = lf.optical_flow(first, second, quality=quality), np.isfinite(truth).all(axis=2)
            is_right = np.linalg.norm(result.flow - truth, axis=2)[known] < 1
            for row, weights in zip(counts, (np.ones(is_right.size), is_right), strict=True):
                row += np.histogram(result.confidence[known], BINS, weights=weights / is_right.size)[0]
            valid.append(result.valid[known].mean())
        rows.append((quality, *(f"{share:.2f}" for share in counts[1] / counts[0]), f"{np.mean(valid):.0%}"))
    print_table(("Quality", *map("{} to {}".format, BINS, BINS[1:]), "Valid"), rows)


def demons(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """SimpleITK's symmetric demons, on three levels."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(lf.get_num_threads())
    field = None
    for factor, iterations in (4, 40), (2, 30), (1, 10):
        level = [
            SimpleITK.BinShrink(SimpleITK.GetImageFromArray(each), [factor] * 3) for each in (first, second)
        ]
        if field is not None:
            level.append(SimpleITK.Resample(field, level[0], useNearestNeighborExtrapolator=True))
        solver = SimpleITK.FastSymmetricForcesDemonsRegistrationFilter()
        solver.SetNumberOfIterations(iterations)
        solver.SetStandardDeviations(1.5)
        field = solver.Execute(*level)
    return SimpleITK.GetArrayFromImage(field)


def volumes(data: Path | None) -> None:
    """end-point error and time against SimpleITK's demons, on volumes that are bent, shifted and noisy"""
    random, rows = np.random.default_rng(0), []
    blobs = ndimage.gaussian_filter(random.normal(size=(48, 112, 112)), 4) > 0.01
    scans = {"cells": 20 + ndimage.gaussian_filter(blobs * random.normal(100, 60, blobs.shape), 1)}
    for folder, _ in scene_folders(data, "volume") if data else ():
        scans[folder.name] = np.load(folder / "scene.npz")["image"].astype(float)
    for name, scan in scans.items():
        for reach in 2, 9:
            bends = ndimage.gaussian_filter(random.normal(size=(3, *scan.shape)), (0, 12, 12, 12))
            steps = reach * (0.3 * bends / bends.std() + random.uniform(-0.5, 0.5, (3, 1, 1, 1)))
            ends = np.indices(scan.shape) + steps
            moved = ndimage.map_coordinates(scan, ends, mode="mirror")
            known = ndimage.map_coordinates(scan, ends, order=0) > 0.1 * scan.mean()
            pair = [each + random.normal(0, 0.08 * scan.std(), scan.shape) for each in (moved, scan)]
            pair, truth = np.float32(pair), np.moveaxis(steps[::-1], 0, -1)
            runs = [timed(partial(demons, *pair))]
            for quality in QUALITIES:
                result, time = timed(partial(lf.optical_flow, *pair, channels="none", quality=quality))
                runs.append((result.flow, time))
            errors = (lf.metrics.end_point_error(flow, truth, mask=known) for flow, _ in runs)
            figures = *(f"{error:.3f}" for error in errors), *(f"{time:.0f}" for _, time in runs)
            rows.append((name, "×".join(map(str, scan.shape)), str(reach), *figures))
    columns = (f"{who.title()} {what}" for what in ("error", "ms") for who in ("demons", *QUALITIES))
    print_table(("Volume", "Size", "Reach", *columns), rows)

    setup = "scan = np.random.default_rng(0).random((258, 256, 256), np.float32)"
    time, peak, _ = in_fresh_process(setup, "lf.optical_flow(scan[2:], scan[:-2], channels='none')")
    print_table(("Size", "First call ms", "Peak MB"), [("256×256×256", f"{time:.0f}", f"{peak / 1e6:.0f}")])


TABLES = {"flow-confidence": confidence, "flow-volumes": volumes}
