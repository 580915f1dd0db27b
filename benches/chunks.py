"""The tables of peers.py on how well lf.dask agrees with the whole image, and what a large pair costs."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import dask.array as da
import numpy as np
import peers_motion
import peers_segmentation
import peers_solvers
import peers_stereo
import scenes
from distributed import Client, LocalCluster
from harness import peak_bytes, print_table
from scipy import ndimage
from skimage.data import stereo_motorcycle

import labelfield as lf


def chunked(*arrays: np.ndarray) -> list[da.Array]:
    """Chunks far smaller than one would choose, so that small scenes have many seams."""
    return [da.from_array(array, (128, 128, -1)[: array.ndim]) for array in arrays]


def agreement(data: Path | None) -> Iterator[tuple[str, np.ndarray]]:
    for scene in peers_stereo.scenes(data):
        whole, lazy = (
            scene.match(),
            lf.dask.match_stereo(*chunked(scene.left, scene.right), (0, scene.largest)),
        )
        yield "Stereo", abs(lazy.disparity.compute() - whole.disparity) <= 1
    for _, first, second, truth in peers_motion.flow_scenes(data) if data else scenes.flow_pairs():
        reach = max(64, int(np.nanmax(abs(truth))))
        whole, lazy = (
            lf.optical_flow(first, second),
            lf.dask.optical_flow(*chunked(first, second), max_displacement=reach),
        )
        yield "Flow", np.linalg.norm(lazy.flow.compute() - whole.flow, axis=2) <= 1
    random = np.random.default_rng(0)
    for image, truth in peers_solvers.cut_outs(data):
        # A simulated classifier, which splits the background by brightness, and errs in blobs.
        classes = np.where(truth == 255, 0, 1 + (image.mean(axis=2) > image.mean()))
        noise = ndimage.gaussian_filter(random.standard_normal((*truth.shape, 3)), (3, 3, 0))
        odds = np.exp(2 * np.eye(3)[classes] + noise / noise.std())
        probabilities = odds / odds.sum(axis=2, keepdims=True)
        whole, lazy = lf.refine(probabilities, image), lf.dask.refine(*chunked(probabilities, image))
        yield "Refine", lazy.labels.compute() == whole.labels
    for image, _, examples in peers_segmentation.mosaics(data):
        if examples:
            whole, lazy = (
                lf.segment(image, examples=examples),
                lf.dask.segment(*chunked(image), examples=examples),
            )
            yield "Segment", lazy.labels.compute() == whole.labels


def repeated(image: np.ndarray, side: int) -> da.Array:
    def chunk(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return image[rows[:, None] % image.shape[0], columns % image.shape[1]]

    places = da.arange(side, chunks=2048)
    return da.blockwise(chunk, "yx", places, "y", places, "x", align_arrays=False, meta=image[:0, :0])


def memory(side: int) -> tuple[str, ...]:
    """Motorcycle, repeated over a square, from Zarr to Zarr."""
    left, right, truth = stereo_motorcycle()
    with tempfile.TemporaryDirectory() as folder:
        if shutil.disk_usage(folder).free < 8 * side**2:
            raise SystemExit(f"This needs {8 * side**2 / 1e9:.1f} GB free in {folder}")
        for name, image in ("left", left), ("right", right):
            repeated(image[..., 1], side).to_zarr(f"{folder}/{name}")
        # With no memory limit, workers neither spill to disk nor pause.
        options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": None}
        with (
            LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
            Client(cluster) as client,
        ):
            start = time.perf_counter()
            result = lf.dask.match_stereo(
                da.from_zarr(f"{folder}/left"), da.from_zarr(f"{folder}/right"), (0, 69)
            )
            result.disparity.to_zarr(f"{folder}/disparity")
            seconds, peak = time.perf_counter() - start, max(client.run(peak_bytes).values())
        errors = abs(da.from_zarr(f"{folder}/disparity") - repeated(truth, side))
        bad = ((errors > 2) & da.isfinite(errors)).sum() / da.isfinite(errors).sum()
        return f"{side**2 / 1e6:.0f}", f"{seconds:.1f}", f"{peak / 1e9:.2f}", f"{bad.compute():.1%}"


def worst_agreement(data: Path | None) -> None:
    """the share of pixels that get the whole image's result, on the worst scene of each job"""
    worst = {}
    for job, agrees in agreement(data):
        worst[job] = min(worst.get(job, 1), agrees.mean())
    print_table(list(worst), [[f"{share:.2%}" for share in worst.values()]])


def large_pair(_: Path | None) -> None:
    """stereo from Zarr to Zarr, on two worker processes"""
    print_table(("Megapixels", "Seconds", "A worker's peak GB", "Off by over 2"), [memory(20_000)])


TABLES = {"chunks": worst_agreement, "chunks-large": large_pair}
