"""The tables of peers.py for graphs, and for cuts with seeds alone. Our times include building the model."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import in_fresh_process, print_table, timed
from scipy import spatial
from skimage import data as photographs

import labelfield as lf

# Unary costs, edges, and the weights of a Potts model.
Graph = tuple[np.ndarray, np.ndarray, np.ndarray]


def shapes() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The nodes' colours and the edges, from Motorcycle. Points come in no useful order."""
    image, _, disparity = photographs.stereo_motorcycle()
    regions, rng = lf.superpixels(image, 8000).labels, np.random.default_rng(0)
    sums = [np.bincount(regions.ravel(), plane.ravel())[1:] for plane in np.moveaxis(image, 2, 0)]
    yield "Superpixels", np.transpose(sums / np.bincount(regions.ravel())[1:]), lf.region_graph(regions)[0]

    pixels = rng.permutation(np.argwhere(np.isfinite(disparity)))[:100_000]
    colours, places = image[*pixels.T].astype(float), pixels + rng.random(pixels.shape)
    points = np.column_stack([places, 3 * disparity[*pixels.T]])
    nearest = spatial.KDTree(points).query(points, 7)[1]
    yield "Point cloud", colours, np.column_stack([nearest[:, 0].repeat(6), nearest[:, 1:].ravel()])
    yield "Mesh", colours, spatial.Delaunay(places).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def potts(colours: np.ndarray, pairs: np.ndarray, count: int) -> Graph:
    """Noisy distances to a few colours, under contrast-sensitive weights."""
    edges = np.unique(np.sort(pairs), axis=0).astype(np.int32)
    palette = [part.mean(axis=0) for part in np.array_split(colours[colours.sum(axis=1).argsort()], count)]
    noisy = colours + np.random.default_rng(0).normal(0, 20, colours.shape)
    steps = np.square(np.diff(colours[edges], axis=1)).sum(axis=(1, 2))
    weights = 3 + (120 if count == 2 else 20) * np.exp(-steps / (2 * steps.mean()))
    return np.linalg.norm(noisy[:, None] - palette, axis=2).astype(np.int32), edges, weights.astype(np.int32)


def gco(unary: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from bkgco import GCO

    with GCO(*unary.shape) as graph:
        graph.set_data_cost(unary)
        graph.set_smooth_cost(1 - np.eye(unary.shape[1], dtype=np.int32))
        graph.set_neighbors(edges, weights)
        graph.expansion(-1)
        return graph.get_labeling()


def pymaxflow(unary: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    import maxflow

    graph = maxflow.Graph[int](len(unary), len(edges))
    nodes = graph.add_nodes(len(unary))
    graph.add_edges(*edges.T, weights, weights)
    graph.add_grid_tedges(nodes, unary[:, 1], unary[:, 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def graphs(_: Path | None) -> None:
    """the default call on graphs, against gco, or PyMaxflow for two labels"""

    def row(name: str, graph: Graph, peer: Callable[..., np.ndarray]) -> list[str]:
        model = partial(lf.GraphModel, *graph[:2], lf.Potts(1), graph[2])
        (theirs, their_time), (ours, our_time) = (
            timed(partial(peer, *graph)),
            timed(lambda: lf.minimize(model())),
        )
        sizes = (f"{size:,}" for size in (len(graph[0]), len(graph[1]), graph[0].shape[1]))
        times = (f"{figure:.1f}" for figure in (their_time, our_time, their_time / our_time))
        return [name, *sizes, f"{ours.energy / model().energy(theirs):.4f}", *times]

    peers = {2: pymaxflow, 12: gco}
    rows = (row(name, potts(*shape, count), peers[count]) for name, *shape in shapes() for count in peers)
    print_table(
        ("Graph", "Nodes", "Edges", "Labels", "Our energy over theirs", "Their ms", "Our ms", "Speed-up"),
        rows,
    )


def pseudoflow(seeds: np.ndarray, weights: list[np.ndarray]) -> int:
    import thinhpf

    nodes = 2 + np.arange(seeds.size, dtype=np.uint32).reshape(seeds.shape)
    graph = thinhpf.hpf(seeds.size + 2, 7 * seeds.size, capacity_type="int32")
    graph.add_node(seeds.size + 2)
    graph.set_source(0)
    graph.set_sink(1)
    for axis, capacities in enumerate(weights):
        ends = np.delete(nodes, -1, axis).ravel(), np.delete(nodes, 0, axis).ravel()
        for way in ends, ends[::-1]:
            graph.add_edges(*way, capacities.ravel())
    sources, sinks = nodes[seeds == 1], nodes[seeds == 2]
    for tails, heads in (0 * sources, sources), (sinks, 0 * sinks + 1):
        graph.add_edges(tails, heads, np.full(len(tails), 10_000, np.int32))
    graph.mincut()
    return graph.compute_maxflow()


def seeds_alone(_: Path | None) -> None:
    """cuts between the first and last columns, with contrast weights alone, against pseudoflow"""

    def row(name: str, image: np.ndarray) -> list[str]:
        seeds = np.zeros(image.shape, int)
        seeds[..., 0], seeds[..., -1] = 1, 2
        steps = (np.diff(image.astype(float), axis=axis) for axis in range(image.ndim))
        weights = [(1 + 100 * np.exp(-(step**2) / 1800)).astype(np.int32) for step in steps]
        unary = 10_000 * np.stack([seeds == 2, seeds == 1], axis=-1).astype(np.int32)
        flow, their_time = timed(partial(pseudoflow, seeds, weights))
        ours, our_time = timed(lambda: lf.minimize(lf.Model(unary, lf.Potts(1), weights)))
        assert ours.energy == flow
        size = "×".join(map(str, image.shape))
        return [name, size, f"{their_time:.0f}", f"{our_time:.0f}", f"{their_time / our_time:.1f}"]

    images = {name: getattr(photographs, name)() for name in ("camera", "gravel")}
    images["gravel, drifting"] = np.stack([images["gravel"][z : z + 128, z : z + 128] for z in range(30)])
    print_table(
        ("Image", "Size", "Pseudoflow ms", "Our ms", "Speed-up"), (row(*image) for image in images.items())
    )


def memory(_: Path | None) -> None:
    """a shuffled mesh, in a process of its own whose peak includes the inputs (Linux)"""
    setup = """
rng, side = np.random.default_rng(0), 2237
nodes = rng.permutation(side * side).astype(np.int32).reshape(side, side)
others = nodes[1:, :-1], nodes[:-1, 1:], nodes[1:, 1:]
edges = np.concatenate([np.c_[nodes[:-1, :-1].ravel(), other.ravel()] for other in others])
unary = rng.random((nodes.size, 8), np.float32)
unary[nodes, np.add.outer(np.arange(side) // 90, np.arange(side) // 70) % 8] -= 0.4
"""
    milliseconds, peak, _ = in_fresh_process(
        setup, "lf.minimize(lf.GraphModel(unary, edges, lf.Potts(0.15)))"
    )
    row = "5,004,169", "14,999,088", "8", f"{milliseconds / 1e3:.1f}", f"{peak / 1e9:.2f}"
    print_table(("Nodes", "Edges", "Labels", "Seconds", "Peak GB"), [row])


TABLES = {"graphs": graphs, "seeds": seeds_alone}
if sys.platform == "linux":
    TABLES["graph-memory"] = memory
