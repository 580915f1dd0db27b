"""Models on graphs, against enumeration and against the same models as grids."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse, spatial

import labelfield as lf

FORMS = {
    "potts": (lf.Potts(0.6), lambda jump: 0.6 * (jump > 0)),
    "binary": (lf.Binary(0.6, 1), lambda jump: 0.6 * (jump > 1)),
    "linear": (lf.Linear(0.3, cap=1), lambda jump: np.minimum(0.3 * jump, 1)),
    "quadratic": (lf.Quadratic(0.2), lambda jump: 0.2 * jump**2),
}
KINDS = [*FORMS, "table", "one way", "tables"]


class Case:
    """A random model with repeated edges and perhaps lone nodes, and its costs spelt out."""

    def __init__(self, rng, kind, nodes, edges, count, tree=False):
        self.unary, first = rng.random((nodes, count)), rng.integers(0, nodes, edges)
        self.edges = np.c_[first, (first + rng.integers(1, nodes, edges)) % nodes]
        if tree:
            self.edges = rng.permutation(nodes)[np.c_[1:nodes, rng.integers(0, np.arange(1, nodes))]]
        if kind == "one way":
            self.edges.sort(axis=1)
        weights = rng.random(len(self.edges))
        if kind in FORMS:
            pairwise, table = FORMS[kind][0], FORMS[kind][1](abs(np.subtract.outer(*[range(count)] * 2)))
        else:
            shape = (len(weights), count, count) if kind == "tables" else (count, count)
            pairwise = table = rng.random(shape) - np.eye(count) * (count == 2)
        self.tables = weights[:, None, None] * table
        self.model = lf.GraphModel(self.unary, self.edges, pairwise, weights)

    def energies(self, labels):
        pairs = self.tables[np.arange(len(self.edges)), *np.moveaxis(labels[..., self.edges], -1, 0)]
        return self.unary[np.arange(len(self.unary)), labels].sum(-1) + pairs.sum(-1)

    def labellings(self):
        return np.array(list(itertools.product(range(self.unary.shape[1]), repeat=len(self.unary))))


def as_graph(model, rng):
    """With its nodes shuffled. Returns each pixel's node too."""
    nodes = rng.permutation(np.prod(model.shape)).reshape(model.shape)
    sides = [(np.delete(nodes, -1, axis), np.delete(nodes, 0, axis)) for axis in range(nodes.ndim)]
    edges = np.concatenate([np.c_[first.ravel(), second.ravel()] for first, second in sides])
    unary = model.unary.reshape(nodes.size, -1)[np.argsort(nodes.ravel())]
    return lf.GraphModel(
        unary, edges, model.pairwise, np.concatenate([w.ravel() for w in model.weights])
    ), nodes


def grid(rng, shape, count, pairwise):
    weights = [rng.integers(1, 9, np.subtract(shape, axis)) for axis in np.eye(len(shape), dtype=int)]
    return lf.Model(rng.integers(0, 20, (*shape, count)), pairwise, weights)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [2, 4])
def test_solvers_against_enumeration(rng, kind, count):
    found = 0
    for _ in range(15):
        case = Case(rng, kind, 10 if count == 2 else 6, 12, count)
        best = case.energies(case.labellings()).min()
        for method in "auto", "trws", "cut", "icm", "anneal":
            solution = lf.minimize(case.model, method=method)
            assert solution.energy == pytest.approx(case.energies(solution.labels))
            assert solution.energy == case.model.energy(solution.labels)
            assert solution.bound is None or solution.bound <= best + 1e-9
            if count == 2 and method in ("auto", "cut"):
                assert (solution.energy, solution.reason) == (pytest.approx(best), "optimal")
            found += method == "auto" and solution.energy < best + 0.01
    assert found >= 13


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [3, 8, 19, 32])
def test_trws_solves_a_tree_and_icm_ends_in_a_local_minimum(rng, kind, count):
    case = Case(rng, kind, 30, 29, count, tree=True)
    solution = lf.minimize(case.model, method=lf.solvers.TRWS(tolerance=1e-5), iterations=300)
    assert solution.bound == pytest.approx(solution.energy, rel=1e-3)
    solution = lf.minimize(case.model, method="icm")
    changed = np.where(np.eye(30, dtype=bool), np.arange(count)[:, None, None], solution.labels)
    assert case.energies(changed).min() > solution.energy - 1e-5


@pytest.mark.parametrize("kind", KINDS)
def test_marginals_and_samples_against_enumeration(rng, kind):
    case = Case(rng, kind, 5, 7, 3)
    labellings = case.labellings()
    odds = np.exp(-case.energies(labellings) / 0.7)
    expected = np.tensordot(odds / odds.sum(), np.eye(3)[labellings], 1)
    assert abs(lf.marginals(case.model, 4000, 0.7).probabilities - expected).max() < 0.03
    edges = case.edges + 5 * np.arange(2000)[:, None, None]
    copies = lf.GraphModel(
        np.tile(case.unary, (2000, 1)), edges.reshape(-1, 2), np.tile(case.tables, (2000, 1, 1))
    )
    assert (
        abs(np.eye(3)[lf.sample(copies, 30, 0.7).labels.reshape(-1, 5)].mean(axis=0) - expected).max() < 0.05
    )


@pytest.mark.parametrize("shape", [(90, 110), (12, 30, 31)])
@pytest.mark.parametrize(
    ("count", "pairwise"),
    [(2, lf.Potts(2)), (2, [[0, 5], [1, 0]]), (7, lf.Potts(1)), (12, lf.Linear(0.5, cap=2))],
)
def test_a_shuffled_grid_is_solved_as_the_grid_is(rng, shape, count, pairwise):
    model = grid(rng, shape, count, pairwise)
    graph, nodes = as_graph(model, rng)
    expected, found = lf.minimize(model), lf.minimize(graph)
    assert model.energy(found.labels[nodes]) == found.energy
    assert found.bound <= expected.energy
    assert found.energy <= 1.005 * expected.energy
    if count == 2:
        np.testing.assert_array_equal(found.labels[nodes], expected.labels)


@pytest.mark.parametrize("shape", [(150, 170), (20, 30, 50)])
@pytest.mark.parametrize("faint", [0, 1])
def test_cuts_with_seeds_alone_reach_the_maximum_flow(rng, shape, faint):
    weights = [rng.integers(1, 9000, np.subtract(shape, axis)) for axis in np.eye(len(shape), dtype=int)]
    unary = faint * np.eye(2, dtype=int)[rng.integers(0, 2, shape)]
    unary[..., 0, 0] = unary[..., -1, 1] = 10**6
    model = lf.Model(unary, lf.Potts(1), weights)
    graph, _ = as_graph(model, rng)
    nodes, size = np.arange(len(graph.unary)), len(graph.unary)
    tails = np.r_[graph.edges.ravel(), np.full(size, size), nodes]
    heads = np.r_[graph.edges[:, ::-1].ravel(), nodes, np.full(size, size + 1)]
    capacities = np.r_[graph.weights.repeat(2), graph.unary.T.ravel()].astype(np.int32)
    network = sparse.csr_matrix((capacities, (tails, heads)), (size + 2, size + 2))
    flow = sparse.csgraph.maximum_flow(network, size, size + 1).flow_value
    assert lf.minimize(model).energy == lf.minimize(graph).energy == flow


def test_a_directed_cut_with_hard_arcs_finds_the_closure():
    # Taking a node needs the next one taken too.
    profit, needs = np.array([5, -2, -1, 4, -9.5]), [[0, 1], [1, 2], [3, 4]]
    model = lf.GraphModel(np.c_[profit, 0 * profit], needs, [[[0, 0], [1e30, 0]]] * 3)
    assert lf.minimize(model).labels.tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("count", [2, 3])
def test_a_hub_with_very_many_edges(rng, count):
    unary = rng.integers(0, 9, (100_000, count))
    model = lf.GraphModel(unary, np.c_[1:100_000, np.zeros(99_999)], lf.Potts(3))
    best = min(
        unary[0, hub] + (unary[1:] + 3 * (np.arange(count) != hub)).min(1).sum() for hub in range(count)
    )
    assert lf.minimize(model).energy == pytest.approx(best, rel=2e-3 * (count > 2))


@pytest.mark.parametrize("method", ["auto", "trws", "cut", "icm", "anneal"])
def test_threads_change_nothing(rng, method):
    faces = spatial.Delaunay(rng.random((9000, 2))).simplices
    model = lf.GraphModel(rng.random((9000, 5)), faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), lf.Potts(0.06))
    before, results = lf.get_num_threads(), []
    for threads in 1, 3:
        lf.set_num_threads(threads)
        results.append(lf.minimize(model, method=method, iterations=12))
    lf.set_num_threads(before)
    np.testing.assert_array_equal(*(result.labels for result in results))
    assert results[0].bound == results[1].bound


def test_callbacks_limits_and_init_use_the_caller_s_order(rng):
    case, steps = Case(rng, "linear", 200, 500, 5), []
    solution = lf.minimize(
        case.model, method="trws", callback=lambda step: steps.append(step) or len(steps) == 2
    )
    assert (solution.reason, len(solution.history)) == ("callback", 2)
    assert steps[0].energy == pytest.approx(case.energies(steps[0].labels))
    best = lf.minimize(case.model)
    assert lf.minimize(case.model, method="anneal", iterations=2, init=best.labels).energy <= best.energy
    np.testing.assert_array_equal(lf.sample(case.model, 0, init=best.labels).labels, best.labels)
    assert lf.minimize(case.model, method="icm", target_energy=1e9).reason == "target_energy"


@pytest.mark.parametrize("method", ["auto", "trws", "cut", "icm", "anneal"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_lone_nodes_take_their_cheapest_allowed_labels(rng, method, count):
    unary = rng.random((9, count))
    unary[::2, : count - 1] = np.inf
    assert (lf.minimize(lf.GraphModel(unary, [], lf.Potts(1)), method=method).labels == unary.argmin(1)).all()


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_matrix])
def test_a_matrix_holds_each_edge_once_or_twice(form):
    upper, unary = np.array([[0, 2, 0], [0, 0, 3], [0, 0, 0]]), np.zeros((3, 2))
    for matrix in upper, upper.T, upper + upper.T:
        assert lf.GraphModel(unary, form(matrix), lf.Potts(1)).energy([0, 1, 0]) == 5
    assert lf.GraphModel(unary, form(upper + 2 * upper.T), [[0, 1], [0, 0]]).energy([0, 1, 0]) == 2 + 6


def test_a_model_pickles_and_its_results_draw_nothing(rng):
    model = pickle.loads(pickle.dumps(Case(rng, "tables", 9, 20, 3).model))
    assert repr(model) == "GraphModel(nodes=9, edges=20, labels=3, pairwise=table)"
    assert lf.minimize(model)._repr_png_() is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 1], [1, 3]]}, r"\(1, 3\) at edge 1"),
        ({"edges": [[-1, 1], [1, 2]]}, r"\(-1, 1\) at edge 0"),
        ({"edges": [[0, 1], [2, 2]]}, r"\(2, 2\) at edge 1"),
        ({"edges": [[0, 1], [np.nan, 2]]}, "at edge 1"),
        ({"edges": [[0, 1, 2]]}, "edges has shape"),
        ({"edges": sparse.eye(3)}, r"at \(0, 0\)"),
        ({"edges": sparse.eye(4, k=1)}, "edges has shape"),
        ({"weights": [1, np.nan]}, "NaN at edge 1"),
        ({"weights": [-1, 1]}, "-1 at edge 0"),
        ({"weights": [1]}, "weights has shape"),
        ({"pairwise": [np.eye(2), [[0, np.inf], [0, 0]]]}, "inf at edge 1"),
        ({"pairwise": np.ones((3, 2, 2))}, "pairwise has shape"),
        ({"unary": [[0, 0], [0, 0], [0, np.nan]]}, "NaN at node 2, label 1"),
        ({"unary": [[0, 0], [np.inf] * 2, [0, 0]]}, "every label at node 1"),
        ({"unary": np.ones((0, 2))}, "empty"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        lf.GraphModel(
            **{"unary": np.ones((3, 2)), "edges": [[0, 1], [1, 2]], "pairwise": lf.Potts(1)} | change
        )


def test_what_a_graph_cannot_do_is_named():
    model = lf.GraphModel(np.ones((3, 2)), [[0, 1], [1, 2]], [1 - np.eye(2), np.eye(2)])
    for method, message in (
        ("bp", "needs a grid"),
        ("multiscale", "needs a grid"),
        ("cut", "node 1 and node 2"),
    ):
        with pytest.raises(ValueError, match=message):
            lf.minimize(model, method=method)
    with pytest.raises(ValueError, match="has 2 at node 1"):
        model.energy([0, 2, 0])
    assert lf.minimize(model).energy == 3


@pytest.mark.parametrize("shape", [(9, 14), (4, 5, 6), (1, 1)])
def test_region_graph_counts_the_pairs_across_each_border(rng, shape):
    labels, expected = rng.integers(0, 6, shape), np.zeros((6, 6), int)
    for axis in range(labels.ndim):
        np.add.at(expected, (np.delete(labels, 0, axis), np.delete(labels, -1, axis)), 1)
    expected = np.triu(expected + expected.T, 1)[1:, 1:]
    edges, lengths = lf.region_graph(labels)
    np.testing.assert_array_equal(edges, np.argwhere(expected))
    np.testing.assert_array_equal(lengths, expected[expected > 0])


@pytest.mark.parametrize("hard", [1e6, 1e9, 1e14])
@pytest.mark.parametrize("form", ["weight", "table", "graph"])
def test_one_unavoidable_cost_does_not_end_the_work_elsewhere(rng, form, hard):
    unary = np.dstack([rng.random((50, 70, 5)), np.full((50, 70), np.inf)])
    unary[0, :2] = np.where(np.eye(6)[[5, 1]], 0, np.inf)

    def rest(cost):
        weights, table = [np.full((49, 70), 0.25), np.full((50, 69), 0.25)], 1 - np.eye(6)
        if form == "table":
            table[5, 1] = 4 * cost
        else:
            weights[1][0, 0] = cost
        model = lf.Model(unary, table, weights)
        return lf.minimize(as_graph(model, rng)[0] if form == "graph" else model).energy - cost

    assert rest(hard) < 1.003 * rest(0)
