"""Every method and kind of model, through the Python interface. The Rust tests have the property tests."""

import itertools
import pickle

import numpy as np
import pytest

import labelfield as lf

METHODS = ["auto", "bp", "trws", "icm", "multiscale", "anneal", "cut"]


def random_model(rng, shape, count, connectivity, pairwise=None, **options):
    offsets = lf.Model(np.zeros((*shape, 1)), lf.Potts(0), connectivity=connectivity).offsets
    weights = [rng.integers(0, 3, np.subtract(shape, np.abs(offset))) for offset in offsets]
    return lf.Model(
        rng.integers(0, 20, (*shape, count)), pairwise or lf.Potts(3), weights, connectivity, **options
    )


def test_offsets_are_the_axes_and_then_the_diagonals():
    assert lf.Model(np.zeros((2, 2, 1)), lf.Potts(1), connectivity=2).offsets == (
        (1, 0),
        (0, 1),
        (1, 1),
        (1, -1),
    )
    volumes = [lf.Model(np.zeros((2, 2, 2, 1)), lf.Potts(1), connectivity=c).offsets for c in (1, 2, 3)]
    assert volumes[0] == ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    assert [len(set(offsets)) for offsets in volumes] == [3, 9, 13]


def test_an_edge_lies_at_the_corner_of_its_box_and_a_tables_row_is_its_first_pixel():
    weights = np.zeros((1, 3)), np.zeros((2, 2)), np.zeros((1, 2)), np.array([[0, 1]])
    model = lf.Model(np.zeros((2, 3, 3)), np.arange(9).reshape(3, 3), weights, connectivity=2)
    assert model.energy([[0, 0, 1], [0, 2, 0]]) == 1 * 3 + 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "connectivity"), [((30, 40), 1), ((30, 40), 2), ((6, 9, 11), 1), ((6, 9, 11), 3)]
)
def test_every_method_takes_every_grid(rng, method, shape, connectivity):
    model = random_model(
        rng, shape, 4, connectivity, lf.Potts(3 / connectivity), mask=rng.random(shape) < 0.9
    )
    solution = lf.minimize(model, method=method)
    np.testing.assert_array_equal(solution.valid, model.mask)
    assert solution.energy == model.energy(solution.labels) < model.energy(model.unary.argmin(-1))
    assert lf.minimize(model, method="trws").bound <= solution.energy


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-6, 2.0**32])
def test_the_scale_of_the_costs_does_not_matter(rng, method, scale):
    unary = rng.random((40, 40, 5))
    unary[..., 0] = np.inf
    energies = [
        lf.minimize(lf.Model(s * unary, lf.Quadratic(0.1 * s, cap=0.3 * s)), method=method).energy / s
        for s in (1, scale)
    ]
    assert energies[1] == pytest.approx(energies[0], rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 4096])
def test_one_label_and_thousands(rng, method, count):
    truth = np.full((3, 4), count // 2)
    model = lf.Model(100 * np.abs(truth[..., None] - np.arange(count)), lf.Linear(1, cap=5))
    np.testing.assert_array_equal(lf.minimize(model, method=method).labels, truth)


@pytest.mark.parametrize("method", METHODS)
def test_a_wholly_masked_model(method):
    solution = lf.minimize(
        lf.Model(np.ones((4, 5, 3)), lf.Potts(1), mask=np.zeros((4, 5), bool)), method=method
    )
    assert (solution.energy, solution.valid.any()) == (0, False)


def test_the_default_is_exact_for_two_labels_and_copes_where_no_cut_does(rng):
    labellings = [np.reshape(labels, (3, 3)) for labels in itertools.product((0, 1), repeat=9)]
    unary = rng.integers(0, 9, (3, 3, 2)) + 2**40
    for table, reason in ([[1, 6], [4, 0]], "optimal"), ([[3, 0], [0, 3]], "gap"):
        model = lf.Model(unary, table)
        solution = lf.minimize(model)
        assert (solution.energy, solution.reason) == (min(map(model.energy, labellings)), reason)
    with pytest.raises(ValueError, match="no cut can minimise"):
        lf.minimize(model, method="cut")


def test_the_default_comes_close_to_its_bound_on_a_photograph(motorcycle):
    left, right = (image[::4, ::4] for image in motorcycle[:2])
    model = lf.stereo.model(left, right, (0, 17), block=1, pairwise=lf.Linear(8, cap=16))
    solution = lf.minimize(model)
    assert solution.bound <= solution.energy < 1.005 * solution.bound
    assert solution.energy < 1.001 * lf.minimize(model, method="cut").energy
    assert len(solution.bound_history) == len(solution.history)


def test_multiscale_beats_icm_on_noise_in_fewer_equivalent_sweeps(rng):
    noisy = np.tri(128) + rng.normal(0, 1.5, (128, 128))
    model = lf.Model((noisy[..., None] - [0, 1]) ** 2, lf.Potts(2), connectivity=2)
    plain, multiscale = (lf.minimize(model, method=method) for method in ("icm", "multiscale"))
    assert multiscale.energy < plain.energy
    assert multiscale.equivalent_sweeps < plain.equivalent_sweeps == len(plain.history)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_clique_counts_of_the_paper(level):
    n = 2**level
    coarse = lf.Model(np.zeros((3 * n, 3 * n, 1)), [[1]], connectivity=2).coarsen(level)
    assert set(coarse.unary.flat) == {2 * (n - 1) * (2 * n - 1)}
    assert [set(weights.flat) for weights in coarse.weights] == [{3 * n - 2}, {3 * n - 2}, {1}, {1}]


def test_a_coarse_model_is_a_model(rng):
    model = random_model(
        rng, (5, 7, 9), 3, 2, mask=rng.random((5, 7, 9)) < 0.5, vectors=[[0, 0], [1, 2], [0, 0]]
    )
    solution = lf.minimize(model.coarsen(1))
    repeated = solution.labels.repeat(2, 0).repeat(2, 1).repeat(2, 2)[:5, :7, :9]
    assert model.energy(repeated) == solution.energy


def test_levels_that_do_not_exist_are_refused_or_skipped():
    unary = np.zeros((8, 8, 2))
    unary[0, 0, 0] = unary[0, 3, 1] = np.inf
    model = lf.Model(unary, lf.Potts(1))
    with pytest.raises(ValueError, match=r"block \[0, 0\] allow no label"):
        model.coarsen(2)
    assert np.isfinite(lf.minimize(model, method="multiscale").energy)
    with pytest.raises(ValueError, match="asymmetric table"):
        lf.Model(unary, [[0, 1], [2, 0]], connectivity=2).coarsen(1)


@pytest.mark.parametrize("method", METHODS)
def test_vector_labels_equal_their_table(rng, method):
    vectors = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    table = 2 * ((vectors[:, None] - vectors) ** 2).sum(2)
    unary = rng.integers(0, 30, (12, 14, 9))
    models = lf.Model(unary, lf.Quadratic(2), vectors=vectors), lf.Model(unary, table)
    np.testing.assert_array_equal(*(lf.minimize(model, method=method).labels for model in models))


@pytest.mark.parametrize("method", METHODS)
def test_costs_on_demand_equal_stored_ones(rng, method):
    unary = rng.random((4, 20, 30, 3))
    models = (
        lf.Model(costs, lf.Potts(0.2))
        for costs in (unary, lf.OnDemand(lambda z, y, x: unary[z, y, x], unary.shape))
    )
    np.testing.assert_array_equal(
        *(lf.minimize(model, method=method, iterations=5).labels for model in models)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda y, x: {}["key"], KeyError, "key"),
        (lambda y, x: y, ValueError, "function returned shape"),
        (lambda y, x: np.full((len(y), 3), np.nan), ValueError, "unary is NaN at pixel"),
    ],
)
def test_faults_of_costs_on_demand_come_through(method, function, error, message):
    with pytest.raises(error, match=message):
        lf.minimize(lf.Model(lf.OnDemand(function, (200, 200, 3)), lf.Potts(1)), method=method)


def test_options_objects(rng):
    model = random_model(rng, (30, 30), 5, 1)

    def run(method, **options):
        return lf.minimize(model, method=method, **options)

    assert run(lf.solvers.Multiscale(levels=1)).history == run("icm").history
    assert len(run(lf.solvers.ICM(changes=900)).history) == 1
    assert run(lf.solvers.TRWS(tolerance=0.5)).reason == "gap"
    assert 10 <= len(run(lf.solvers.Anneal(temperature=300, cooling=0.5)).history) < 25
    assert run("anneal", seed=1).history == run("anneal", seed=1).history != run("anneal", seed=2).history
    with pytest.raises(ValueError, match="method is 'gco'; expected one of 'auto', 'bp'"):
        run("gco")
    with pytest.raises(ValueError, match="cooling is 1; expected"):
        run(lf.solvers.Anneal(cooling=1))
    with pytest.raises(ValueError, match=r"init has 9 at \[0, 0\]"):
        run("icm", init=np.full((30, 30), 9))


@pytest.mark.parametrize("method", METHODS)
def test_first_labels_may_be_forbidden_ones(rng, method):
    unary = rng.random((9, 9, 3))
    unary[..., 0] = np.inf
    assert (
        lf.minimize(lf.Model(unary, lf.Potts(0.3)), method=method, init=np.zeros((9, 9), int)).labels.min()
        > 0
    )


def test_marginals_match_enumeration(rng):
    model = lf.Model(rng.random((2, 3, 2)), [[0, 0.7], [0.2, 0.1]], connectivity=2)
    labellings = np.reshape(list(itertools.product((0, 1), repeat=6)), (-1, 2, 3))
    odds = np.exp([-model.energy(labels) / 0.8 for labels in labellings])
    found = lf.marginals(model, sweeps=20_000, temperature=0.8).probabilities
    np.testing.assert_allclose(found[..., 1], np.average(labellings, 0, odds), atol=0.01)
    np.testing.assert_allclose(found.sum(2), 1, atol=1e-5)


def test_samples_depend_on_the_seed_alone(rng, capsys):
    model = random_model(rng, (150, 250), 3, 1, mask=rng.random((150, 250)) < 0.9)
    draws = []
    for threads, seed in (1, 5), (3, 5), (3, 6):
        lf.set_num_threads(threads)
        draws.append(
            pickle.loads(pickle.dumps(lf.sample(model, sweeps=3, temperature=4, seed=seed, progress=True)))
        )
    np.testing.assert_array_equal(draws[0].labels, draws[1].labels)
    assert (draws[1].labels != draws[2].labels).mean() > 0.1
    np.testing.assert_array_equal(draws[0].valid, model.mask)
    np.testing.assert_array_equal(lf.marginals(model, sweeps=2).valid, model.mask)
    np.testing.assert_array_equal(lf.sample(model, sweeps=0, init=draws[0].labels).labels, draws[0].labels)
    assert "3/3" in capsys.readouterr().err
    with pytest.raises(ValueError, match="temperature is 0"):
        lf.sample(model, temperature=0)


def test_contrast_weights_fit_the_model_and_ignore_the_scale(rng):
    volume = rng.integers(0, 256, (5, 6, 7))
    weights = lf.contrast_weights(volume, 3, channels="none", spacing=(4, 2, 2))
    model = lf.Model(np.zeros((5, 6, 7, 2)), lf.Potts(1), weights, connectivity=3)
    for other, weight in zip(
        lf.contrast_weights(volume[..., None] / 255, 3, spacing=(2, 1, 1)), weights, strict=True
    ):
        np.testing.assert_array_equal(other, weight)
    flat = lf.contrast_weights(np.ones((5, 6, 7)), 3, channels="none", spacing=(4, 2, 2))
    for weight, offset in zip(flat, model.offsets, strict=True):
        np.testing.assert_allclose(weight, 1 / np.linalg.norm(np.multiply(offset, (2, 1, 1))), rtol=1e-6)
    with pytest.raises(ValueError, match='channels="none"'):
        lf.contrast_weights(volume)


@pytest.mark.parametrize("method", ["icm", "multiscale", "anneal", "cut"])
def test_rounded_ties_do_not_keep_a_solver_going(method):
    for seed in range(4):
        seen = np.random.default_rng(seed).normal(32, 12, (64, 64, 1)).astype(np.float32)
        solution = lf.minimize(lf.Model(abs(seen - np.arange(64)), lf.Linear(0.3)), method=method)
        assert solution.reason == "converged"
        assert len(solution.history) < (270 if method == "anneal" else 60)


def test_hard_constraints_leave_the_other_costs_their_meaning(rng):
    unary = rng.random((2, 2, 3))
    a, b = np.indices((3, 3))
    models = (lf.Model(unary, np.where(abs(a - b) > 1, hard, 0.3 * (a != b))) for hard in (1e3, 1e300))
    np.testing.assert_allclose(*(lf.marginals(model).probabilities for model in models), atol=1e-4)
    weights = [np.where(rng.random(shape) < 0.1, 1e9, 0.2) for shape in ((63, 64), (64, 63))]
    for method in "auto", "trws":
        solution = lf.minimize(lf.Model(rng.random((64, 64, 4)), lf.Potts(1), weights), method=method)
        assert solution.energy < 1.01 * solution.bound


def test_negligible_edges_leave_the_marginals_alone():
    found = lf.marginals(lf.Model([[[0, np.log(3)]] * 2], lf.Potts(1e-50))).probabilities
    np.testing.assert_allclose(found[..., 0], 0.75, atol=1e-4)


def test_a_small_spot_on_a_quiet_background_has_edges(rng):
    image = rng.normal(0, 0.001, (300, 300))
    image[10:20, 10:20] += 1
    assert lf.contrast_weights(image)[1][10:20, [9, 19]].mean() < 0.02
