"""One of everything that users may pickle. ``python tests/stored.py FILE`` stores them as a release does.

The file holds each object's pickle beside its `contents`, which need no labelfield to open.
"""

import dataclasses
import pickle
import sys
from pathlib import Path

import numpy as np

import labelfield as lf


def scene():
    return np.random.default_rng(0).integers(0, 200, (12, 18), np.uint8)


def distances(_, x):
    return abs(x[:, None] % 3 - np.arange(3))


def detector(frame, count, **options):
    found = lf.ForegroundDetector(**options)
    for _ in range(count):
        found.update(frame)
    return found


def objects():
    a, b = scene()[:, :16], scene()[:, 2:]
    table = lf.Model(
        np.dstack([a, b]), [[0, 9], [7, 0]], lf.contrast_weights(a, 2), connectivity=2, mask=a > 20
    )
    steps, features = [], lf.features.extract(a, levels=1)
    return {
        "model with a table": table,
        "model on demand": lf.Model(lf.OnDemand(distances, (*a.shape, 3)), lf.Linear(1, cap=2)),
        "stereo model": lf.stereo.model(a, b, (0, 3), pairwise=lf.Binary(4, 1)),
        "flow model": lf.flow.model(a, b, 1),
        "Potts": lf.Potts(2),
        "stereo": lf.match_stereo(a, b, (0, 5)),
        "flow": lf.optical_flow(a, b),
        "motion": lf.detect_motion(a, b, a, mask=a > 20),
        "segment": lf.segment(a, classes=2),
        "refine": lf.refine(np.dstack([a, 255 - a]), b),
        "marching": lf.fast_marching(a > 180),
        "solution": lf.minimize(table, method="trws", iterations=2, callback=steps.append),
        "step": steps[0],
        "sample": lf.sample(table, sweeps=2),
        "marginals": lf.marginals(table, sweeps=20),
        "features": features,
        "descriptions": lf.features.describe(features, 1 + (a > 100)),
        "wavelet frames": lf.features.wavelet_frames(a, 1),
        "stereo paper": lf.stereo.Paper(levels=3),
        "segmentation paper": lf.segmentation.Paper(block=4),
        "linkage": lf.segmentation.Linkage(size=1),
        "solver": lf.solvers.Anneal(cooling=0.5),
        "new detector": detector(a, 0, threshold=3, value_range=(0, 255)),
        "grey detector": detector(scene(), 25, learning_rate=0.1),
        "colour detector": detector(np.dstack([scene(), scene() // 2, scene()]), 25),
    }


def contents(value):
    """All that a user can read from `value`, as built-in types and arrays."""
    if isinstance(value, lf.ForegroundDetector):
        return {"repr": repr(value), "background": value.background}
    if isinstance(value, tuple):
        return [contents(each) for each in value]
    if not dataclasses.is_dataclass(value):
        return value.__name__ if callable(value) else value
    names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
    found = {name: contents(getattr(value, name)) for name in [*names, "valid"] if hasattr(value, name)}
    if isinstance(value, lf.Model):
        found["energy"] = value.energy(np.indices(value.shape).sum(axis=0) % 2)
    return found | {"type": type(value).__name__}


if __name__ == "__main__":
    # By its module's name, which is how the tests will find `distances`.
    from stored import objects

    stored = {name: (pickle.dumps(value), contents(value)) for name, value in objects().items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(stored))
