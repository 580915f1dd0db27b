"""The cases of corners.py. Each takes `Inputs`, and returns the call to time."""

from functools import cache, cached_property, partial
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import data

import labelfield as lf

FORMS = {
    "uint16": lambda array: array.astype(np.uint16) * 16 if array.dtype == np.uint8 else array,
    "float64": lambda array: array / 255.0,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
}


@cache
def photograph(shape: tuple[int, int]) -> np.ndarray:
    """Mirrored over and over, so that each size has the same detail."""
    tile = np.hstack(
        [data.chelsea()[:, :300], data.rocket()[100:400, 200:500], data.astronaut()[:300, 100:400]]
    )
    return np.pad(tile, ((0, shape[0]), (0, shape[1] + 64), (0, 0)), "symmetric")[: shape[0], : shape[1] + 64]


class Inputs:
    """Arrays of one size and form."""

    def __init__(self, shape: tuple[int, int], form: str | None = None) -> None:
        self.shape, self.form, self.given = shape, form, []

    def formed(self, array: np.ndarray) -> np.ndarray:
        self.given.append(FORMS[self.form](array) if self.form else np.ascontiguousarray(array))
        return self.given[-1]

    def colour(self, shift: int = 0) -> np.ndarray:
        """A view from further right, in which the middle third is nearer."""
        scene, (height, width) = photograph(self.shape), self.shape
        view = scene[:, shift : shift + width].copy()
        view[height // 3 : -height // 3] = scene[height // 3 : -height // 3, 2 * shift : 2 * shift + width]
        return self.formed(view)

    def grey(self) -> np.ndarray:
        return self.formed(self.plain)

    @cached_property
    def plain(self) -> np.ndarray:
        return photograph(self.shape)[:, : self.shape[1], 1].copy()

    def volume(self, array: np.ndarray) -> np.ndarray:
        """The same pixels in 8 planes."""
        return array.reshape(8, -1, *array.shape[1:])

    def costs(self, labels: int, rank: int = 2) -> np.ndarray:
        """Of denoising, on fewer rows for many labels."""
        rows = max(self.shape[0] * 16 // max(labels, 16) // 8 * 8, 8)
        noisy = self.plain[:rows] + np.random.default_rng(0).normal(0, 15, (rows, self.shape[1])).astype(
            np.float32
        )
        costs = np.abs(noisy[..., None] - np.linspace(0, 255, labels, dtype=np.float32))
        return self.formed(
            np.minimum(costs if rank == 2 else self.volume(costs), 60)
            * np.float32(255 if self.form == "float64" else 1)
        )

    def probabilities(self, labels: int, rank: int = 2) -> np.ndarray:
        plain = Inputs(self.shape)
        odds = np.exp(plain.costs(labels, rank) / -10)
        return self.formed(odds / odds.sum(axis=-1, keepdims=True))

    def dots(self, labels: int) -> np.ndarray:
        marks, random = np.zeros(self.shape, np.int32), np.random.default_rng(0)
        marks[tuple((random.random((2, labels)).T * self.shape).astype(int).T)] = np.arange(1, labels + 1)
        return ndimage.maximum_filter(marks, (1, self.shape[1] // 16))

    def save(self, folder: Path) -> None:
        (folder / "frames").mkdir()
        for index in range(3):
            lf.io.write_image(folder / f"frames/{index}.png", self.colour(4 * index))
        np.save(folder / "p.npy", self.probabilities(4))
        lf.io.write_labels(folder / "marks.png", self.dots(2))
        lf.PixelClassifier().fit(self.colour(), self.dots(2)).save(folder / "model.npz")


def minimize(inputs: Inputs, method: str, labels: int, rank: int = 2, connectivity: int = 1):
    costs = inputs.costs(labels, rank)
    options = {} if method == "auto" or labels == 2 else {"iterations": 2 if method == "cut" else 5}
    return lambda: lf.minimize(
        lf.Model(costs, lf.Potts(20), connectivity=connectivity), method=method, **options
    )


def on_graph(inputs: Inputs, labels: int):
    """A quarter of the pixels, as a shuffled grid."""
    costs = inputs.costs(labels)[::2, ::2]
    nodes = np.random.default_rng(0).permutation(costs[..., 0].size).reshape(costs.shape[:2])
    sides = [np.c_[np.delete(nodes, 0, axis).ravel(), np.delete(nodes, -1, axis).ravel()] for axis in (0, 1)]
    unary, edges = costs.reshape(-1, labels)[nodes.ravel().argsort()], np.concatenate(sides)
    return lambda: lf.minimize(lf.GraphModel(unary, edges, lf.Potts(20)))


def seeds_alone(inputs: Inputs):
    costs = np.zeros((*inputs.shape, 2), np.float32)
    costs[:, 0, 0] = costs[:, -1, 1] = np.inf
    return partial(lf.minimize, lf.Model(costs, lf.Potts(1), lf.contrast_weights(inputs.plain)))


def hinted(inputs: Inputs):
    hints = np.where(np.random.default_rng(0).random(inputs.shape) < 0.02, np.float32(4), np.nan)
    return STEREO(hints=hints)(inputs)


def on_model(costs: np.ndarray, job, *arguments, **options):
    return job(lf.Model(costs, lf.Potts(20)), *arguments, **options)


def sample(inputs: Inputs, job, labels: int):
    return partial(on_model, inputs.costs(labels), job, sweeps=10, temperature=10)


def detector(inputs: Inputs):
    frames, detector = cycle([inputs.colour(), inputs.colour(1)]), lf.ForegroundDetector()
    inputs.given.pop()
    for _ in range(30):
        detector.update(next(frames))
    return lambda: detector.update(next(frames))


def paper_stages(inputs: Inputs, stage):
    features = lf.features.extract(Inputs(inputs.shape).colour())
    classes = lf.features.describe(features, inputs.dots(4))
    return partial(stage, features, classes)


def mask(inputs: Inputs) -> np.ndarray:
    return np.indices(inputs.shape).sum(axis=0) > inputs.shape[0] // 2


def pair(job, **options):
    return lambda i: partial(job, i.colour(), i.colour(4), **options)


def single(job, **options):
    return lambda i: partial(job, i.colour(), **options)


STEREO = partial(pair, lf.match_stereo, disparity_range=(0, 31))
CASES = {
    "stereo": STEREO(),
    "stereo, accurate": STEREO(quality="accurate"),
    "stereo, no range": pair(lf.match_stereo),
    "stereo, masked": lambda i: STEREO(left_mask=mask(i))(i),
    "stereo, hints": hinted,
    "stereo, dense hints": lambda i: STEREO(hints=np.full(i.shape, 4, np.float32))(i),
    "stereo, init": lambda i: STEREO(init=STEREO()(Inputs(i.shape))())(i),
    "stereo, bounds": lambda i: pair(lf.match_stereo, disparity_range=(np.zeros(i.shape, np.float32), 31))(i),
    "stereo, paper": STEREO(method=lf.stereo.Paper()),
    "stereo depth": lambda i: partial(
        lf.stereo.depth, i.formed(i.plain + np.float32(1)), focal_length=9, baseline=1
    ),
    "stereo points": lambda i: partial(
        lf.stereo.points, i.formed(i.plain + np.float32(1)), focal_length=9, baseline=1
    ),
    "flow, fastest": pair(lf.optical_flow, quality="fastest"),
    "flow": pair(lf.optical_flow),
    "flow, accurate": pair(lf.optical_flow, quality="accurate"),
    "flow, masked": lambda i: pair(lf.optical_flow, first_mask=mask(i))(i),
    "flow, init": lambda i: pair(lf.optical_flow, init=np.full((*i.shape, 2), -4, np.float32))(i),
    "flow, 3-D": lambda i: partial(
        lf.optical_flow, i.volume(i.grey()), i.formed(np.roll(i.volume(i.plain), 2, 2)), channels="none"
    ),
    "warp, cubic": lambda i: partial(
        lf.warp, i.colour(), np.full((*i.shape, 2), 1.5, np.float32), interpolation="cubic"
    ),
    "warp, 3-D": lambda i: partial(
        lf.warp, scan := i.volume(i.grey()), np.full((*scan.shape, 3), 1.5, np.float32)
    ),
    "warp": lambda i: partial(lf.warp, i.colour(), np.full((*i.shape, 2), 1.5, np.float32)),
    "detect_motion": lambda i: partial(lf.detect_motion, i.colour(), i.colour(1), i.colour(2)),
    "foreground": detector,
    "segment": single(lf.segment),
    "segment, masked": lambda i: single(lf.segment, mask=mask(i))(i),
    "segment, bands": lambda i: partial(
        lf.segment, i.formed(np.tile(photograph(i.shape)[:, 64:], 4)), channels="bands"
    ),
    "segment, 2 classes": single(lf.segment, classes=2),
    "segment, 16 classes": single(lf.segment, classes=16),
    "segment, 256 classes": single(lf.segment, classes=256),
    **{
        f"segment, {n} scribbles": lambda i, n=n: partial(lf.segment, i.colour(), scribbles=i.dots(n))
        for n in (2, 16, 256)
    },
    "segment, 3-D scribbles": lambda i: partial(
        lf.segment, i.volume(i.grey()), scribbles=i.volume(i.dots(2))
    ),
    "segment, examples": lambda i: partial(
        lf.segment, image := i.colour(), examples=[image[:32, :32], image[-32:, -32:]]
    ),
    "segment, box": lambda i: partial(lf.segment, i.colour(), box=np.outer([0.2, 0.8], i.shape).ravel()),
    "superpixels": single(lf.superpixels),
    "classify": lambda i: partial(lf.PixelClassifier().fit(image := i.colour(), i.dots(2)).predict, image),
    "classify, training": lambda i: partial(lf.PixelClassifier().fit, i.colour(), i.dots(2)),
    "classify, 3-D": lambda i: partial(
        lf.PixelClassifier().fit(scan := i.volume(i.grey()), i.volume(i.dots(2))).predict, scan
    ),
    "segment, unmarked": lambda i: partial(lf.segment, i.colour(), scribbles=i.dots(2), unmarked=True),
    "segment, 3-D classes": lambda i: partial(lf.segment, i.volume(i.grey()), classes=3, channels="none"),
    "segment, paper": single(lf.segment, classes=4, method="paper"),
    **{
        f"marching, {n} labels": lambda i, n=n: partial(lf.fast_marching, i.dots(n), i.formed(i.plain | 16))
        for n in (2, 256)
    },
    "marching, 3-D": lambda i: partial(
        lf.fast_marching, i.volume(i.dots(16)), i.volume(i.formed(i.plain | 16))
    ),
    "marching, a point": lambda i: partial(
        lf.fast_marching, points=[(3.5, 4.5)], speed=i.formed(i.plain | 16)
    ),
    "distance": lambda i: partial(lf.fast_marching, i.dots(16)),
    "signed_distance": lambda i: partial(
        lf.signed_distance, ndimage.uniform_filter(i.plain, 5) - i.plain.mean()
    ),
    "refine_labels": lambda i: partial(
        lf.refine_labels, ndimage.uniform_filter(i.plain, 9) // 64, i.colour()
    ),
    "refine, 2 labels": lambda i: partial(lf.refine, i.probabilities(2), i.colour()),
    "refine, 16 labels": lambda i: partial(lf.refine, i.probabilities(16), i.colour()),
    "refine, 256 labels": lambda i: partial(lf.refine, i.probabilities(256)),
    "refine, 3-D": lambda i: partial(lf.refine, i.probabilities(4, 3)),
    **{
        f"minimize, {method}, {labels} labels": partial(minimize, method=method, labels=labels)
        for method in ("auto", "bp", "trws", "icm", "multiscale", "anneal", "cut")
        for labels in ((16,) if method in ("multiscale", "anneal") else (2, 16, 256))
    },
    **{f"minimize, {m}, 3-D": partial(minimize, method=m, labels=16, rank=3) for m in ("bp", "trws", "icm")},
    "minimize, bp, 8 neighbours": partial(minimize, method="bp", labels=16, connectivity=2),
    **{f"sample, {labels} labels": partial(sample, job=lf.sample, labels=labels) for labels in (2, 16, 256)},
    "minimize, seeds alone": seeds_alone,
    **{f"graph, {labels} labels": partial(on_graph, labels=labels) for labels in (2, 16)},
    "region_graph": lambda i: partial(lf.region_graph, lf.superpixels(i.plain).labels),
    "marginals": partial(sample, job=lf.marginals, labels=16),
    "energy": lambda i: partial(on_model, i.costs(16), lf.Model.energy, i.plain // 16),
    "coarsen": lambda i: partial(on_model, i.costs(16), lf.Model.coarsen),
    "contrast_weights": single(lf.contrast_weights),
    "pyramid.build": single(lf.pyramid.build, levels=4),
    **{
        f"features.{job.__name__}": single(job)
        for job in (lf.features.intensity, lf.features.census, lf.features.lab, lf.features.extract)
    },
    "features.wavelet_frames": lambda i: partial(lf.features.wavelet_frames, i.grey()),
    "features.quantise": single(lf.features.quantise, count=64),
    "features.likelihood_distance": partial(paper_stages, stage=lf.features.likelihood_distance),
    "segmentation.local_distances": partial(paper_stages, stage=lf.segmentation.local_distances),
    "segmentation.reliable_seeds": lambda i: partial(lf.segmentation.reliable_seeds, i.costs(4)),
}
COMMANDS = (
    "stereo frames/0.png frames/1.png --range 0 31 -o out.pfm",
    "flow frames/0.png frames/1.png -o out.flo",
    "motion frames -o out/ --events events.csv",
    "train frames/0.png --scribbles marks.png -o out.npz",
    "segment frames/0.png --model model.npz -o out.png",
    "segment frames/0.png -o out.png",
    "refine p.npy --image frames/0.png -o out.png",
)
