"""How well lf.dask agrees with the whole image, and what a large pair costs a worker.

    python benches/chunks.py agreement [--data FOLDER]
    python benches/chunks.py memory [--side PIXELS]

Without --data it runs on scikit-image's photographs. docs/performance.md describes the folder.
"""

import argparse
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


def row(
    job: str, name: str, lazy: lf.dask.LazyResult, agrees: np.ndarray, valid: np.ndarray
) -> tuple[str, ...]:
    return job, name, str(lazy.valid.npartitions), f"{agrees.mean():.2%}", f"{agrees[valid].mean():.2%}"


def agreement(data: Path | None) -> Iterator[tuple[str, ...]]:
    for scene in peers_stereo.scenes(data):
        whole, lazy = (
            scene.match(),
            lf.dask.match_stereo(*chunked(scene.left, scene.right), (0, scene.largest)),
        )
        yield row(
            "Stereo", scene.name, lazy, abs(lazy.disparity.compute() - whole.disparity) <= 1, whole.valid
        )
    for name, first, second, truth in peers_motion.flow_scenes(data) if data else scenes.flow_pairs():
        reach = max(64, int(np.nanmax(abs(truth))))
        whole, lazy = (
            lf.optical_flow(first, second),
            lf.dask.optical_flow(*chunked(first, second), max_displacement=reach),
        )
        yield row(
            "Flow", name, lazy, np.linalg.norm(lazy.flow.compute() - whole.flow, axis=2) <= 1, whole.valid
        )
    random = np.random.default_rng(0)
    for index, (image, truth) in enumerate(peers_solvers.cut_outs(data)):
        # A simulated classifier, which splits the background by brightness, and errs in blobs.
        classes = np.where(truth == 255, 0, 1 + (image.mean(axis=2) > image.mean()))
        noise = ndimage.gaussian_filter(random.standard_normal((*truth.shape, 3)), (3, 3, 0))
        odds = np.exp(2 * np.eye(3)[classes] + noise / noise.std())
        probabilities = odds / odds.sum(axis=2, keepdims=True)
        whole, lazy = lf.refine(probabilities, image), lf.dask.refine(*chunked(probabilities, image))
        yield row("Refine", f"cut-out {index + 1}", lazy, lazy.labels.compute() == whole.labels, whole.valid)
    for index, (image, _, examples) in enumerate(peers_segmentation.mosaics(data)):
        if examples:
            whole, lazy = (
                lf.segment(image, examples=examples),
                lf.dask.segment(*chunked(image), examples=examples),
            )
            yield row(
                "Segment", f"mosaic {index + 1}", lazy, lazy.labels.compute() == whole.labels, whole.valid
            )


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=("agreement", "memory"))
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="a folder of scenes with ground truth")
    parser.add_argument("--side", type=int, default=20_000, metavar="PIXELS", help="by default 20000")
    arguments = parser.parse_args()
    if arguments.table == "agreement":
        print_table(("Job", "Scene", "Chunks", "Agree", "Of the valid pixels"), agreement(arguments.data))
    else:
        print_table(
            ("Megapixels", "Seconds", "A worker's peak GB", "Off by over 2"), [memory(arguments.side)]
        )


if __name__ == "__main__":
    main()
