"""Several passes over an array that does not fit in memory."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import DataNode, Task, TaskRef, convert_legacy_graph
from dask.base import clone_key
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph


def read_again(array: da.Array, after: Delayed | None) -> da.Array:
    """`array`, computed afresh once `after` is there. Otherwise Dask would hold all of it until then.

    `dask.graph_manipulation.bind` is meant for this, but loses the dependencies of a sliced array.
    """
    if after is None:
        return array
    graph = convert_legacy_graph(dict(array.dask))
    # What is in memory anyway is shared.
    keys = {key: clone_key(key, after.key) for key, node in graph.items() if not isinstance(node, DataNode)}
    tasks = {}
    for key, new in keys.items():
        node = graph[key].substitute(keys, key=new)
        is_source = keys.keys().isdisjoint(graph[key].dependencies)
        tasks[new] = Task(new, _first, node, TaskRef(after.key)) if is_source else node
    name = clone_key(array.name, after.key)
    for place in np.ndindex(array.numblocks):
        if (new := (name, *place)) not in tasks:
            tasks[new] = Task(new, _first, TaskRef((array.name, *place)), TaskRef(after.key))
    layers = HighLevelGraph.from_collections(name, tasks, dependencies=[array, after])  # type: ignore[list-item]
    return da.Array(layers, name, array.chunks, meta=array)


def _first(value: Any, _: object) -> Any:
    return value
