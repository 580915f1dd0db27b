"""Models and belief propagation, through the Python interface."""

import itertools
import pickle

import numpy as np
import pytest
import reference

import labelfield as lf

TABLE = np.array([[0, 7, 2, 9], [1, 3, 8, 0], [6, 2, 1, 4], [9, -2, 5, 0]])
FORMS = [
    lf.Potts(5),
    lf.Binary(6, 1),
    lf.Linear(3),
    lf.Linear(3, cap=5),
    lf.Quadratic(2),
    lf.Quadratic(1, cap=6),
    TABLE,
]


def random_costs(rng, height, width):
    weights = rng.integers(0, 3, (height - 1, width)), rng.integers(0, 3, (height, width - 1))
    return rng.integers(0, 20, (height, width, 4)), weights


@pytest.mark.parametrize("pairwise", FORMS, ids=str)
def test_grids_equal_the_naive_solver(rng, pairwise):
    unary, weights = random_costs(rng, 19, 23)
    solution = lf.minimize(lf.Model(unary, pairwise, weights), method="bp", iterations=3)
    np.testing.assert_array_equal(solution.labels, reference.propagate(unary, pairwise, 3, weights=weights))
    assert (
        solution.energy == solution.history[-1] == reference.energy(unary, pairwise, solution.labels, weights)
    )
    assert (solution.labels.dtype, solution.bound, solution.reason) == (np.int32, None, "iterations")


@pytest.mark.parametrize("pairwise", FORMS, ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1)])
def test_a_line_is_exact(rng, pairwise, shape):
    unary, weights = random_costs(rng, *shape)
    model = lf.Model(unary, pairwise, weights)
    labellings = (np.reshape(labels, shape) for labels in itertools.product(range(4), repeat=max(shape)))
    lowest = min(reference.energy(unary, pairwise, labels, weights) for labels in labellings)
    assert lf.minimize(model, method="bp").energy == lowest


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (2.0**32, 0), (1e-200, 0), (1e200, 0), (1, 2**40)])
def test_scale_and_offset_do_not_matter(rng, scale, offset):
    unary = rng.random((20, 20, 5))
    plain = lf.Model(unary, lf.Linear(0.2, cap=0.5))
    labels = lf.minimize(lf.Model(scale * unary + offset, lf.Linear(0.2 * scale, cap=0.5 * scale))).labels
    assert plain.energy(labels) == pytest.approx(lf.minimize(plain).energy, rel=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, ">i4", np.int64, np.float16, np.float32, np.float64])
def test_any_dtype_and_layout(rng, dtype):
    unary, _ = random_costs(rng, 9, 8)
    stored = np.asfortranarray(unary.astype(dtype))
    np.testing.assert_array_equal(
        *(lf.minimize(lf.Model(costs, lf.Potts(4))).labels for costs in (unary, stored))
    )


def test_energy_is_exact_beyond_float32():
    assert lf.Model(np.full((3, 3, 1), 2**24 + 1, np.int32), lf.Potts(1)).energy(np.zeros((3, 3))) == 9 * (
        2**24 + 1
    )


def test_infinity_forbids_and_masks_remove(rng):
    unary, mask = rng.random((12, 12, 3)), np.ones((12, 12), bool)
    unary[..., 0] = np.inf
    mask[:, 5] = False
    unary[~mask] = np.nan
    solution = lf.minimize(lf.Model(unary, lf.Potts(0.3), mask=mask), method="bp")
    np.testing.assert_array_equal(solution.valid, mask)
    assert set(solution.labels[mask]) == {1, 2}
    halves = [
        lf.minimize(lf.Model(part, lf.Potts(0.3)), method="bp") for part in (unary[:, :5], unary[:, 6:])
    ]
    assert solution.energy == pytest.approx(halves[0].energy + halves[1].energy)
    assert (
        lf.Model(np.ma.masked_where(np.isnan(unary), unary), lf.Potts(0.3)).energy(solution.labels)
        == solution.energy
    )


def test_without_smoothness_each_pixel_takes_its_cheapest(rng):
    unary = 1e-60 * rng.random((6, 7, 4096))
    np.testing.assert_array_equal(lf.minimize(lf.Model(unary, lf.Potts(0))).labels, unary.argmin(2))


def test_stopping(rng):
    model = lf.Model(rng.random((30, 30, 6)), lf.Potts(0.3))
    history = lf.minimize(model, method="bp").history
    assert len(history) == 10
    reached = lf.minimize(model, method="bp", target_energy=history[1])
    assert (reached.reason, reached.history) == ("target_energy", history[:2])
    auto = lf.minimize(model)
    assert auto.bound <= auto.energy == min(auto.history) < min(history)


def test_a_callback_sees_each_step_and_can_stop_or_raise(rng):
    model, steps = lf.Model(rng.random((9, 9, 3)), lf.Potts(0.3)), []
    solution = lf.minimize(
        model, method="bp", callback=lambda step: steps.append(step) or step.iteration == 2
    )
    assert solution.reason == "callback"
    assert (
        [model.energy(step.labels) for step in steps]
        == [step.energy for step in steps]
        == list(solution.history)
    )
    with pytest.raises(ZeroDivisionError):
        lf.minimize(model, callback=lambda step: 1 / 0)


def test_models_and_solutions_are_brief_and_picklable():
    model = pickle.loads(pickle.dumps(lf.Model(np.ones((2, 3, 4)), lf.Potts(1))))
    assert repr(model) == "Model(shape=(2, 3), labels=4, pairwise=Potts(cost=1))"
    solution = pickle.loads(pickle.dumps(lf.minimize(model, method="bp", iterations=1)))
    assert repr(solution) == "Solution(shape=(2, 3), energy=6, iterations=1, reason='iterations')"


def spoilt(index, value):
    unary = np.zeros((3, 4, 2))
    unary[index] = value
    return unary


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"unary": spoilt((1, 2, 1), np.nan)}, ValueError, r"unary is NaN at pixel \[1, 2\], label 1"),
        ({"unary": spoilt((1, 2, 0), -np.inf)}, ValueError, r"unary is -inf at pixel \[1, 2\], label 0"),
        ({"unary": spoilt((2, 3), np.inf)}, ValueError, r"forbids every label at pixel \[2, 3\]"),
        ({"unary": np.zeros((3, 4))}, ValueError, r"unary has shape \(3, 4\)"),
        ({"unary": np.zeros((3, 4, 0))}, ValueError, "unary is empty"),
        ({"unary": np.zeros((1, 1, 40000))}, ValueError, "the limit is 32767"),
        ({"pairwise": 3}, TypeError, "pairwise is 3; expected Potts"),
        ({"pairwise": np.zeros((3, 3))}, ValueError, r"pairwise has shape \[3, 3\]; expected \[2, 2\]"),
        ({"pairwise": [[0, np.nan], [1, 0]]}, ValueError, r"pairwise is NaN at \(0, 1\)"),
        ({"weights": np.ones((3, 4))}, TypeError, "weights is a ndarray; expected a tuple"),
        (
            {"weights": (np.ones((3, 3)), np.ones((2, 4)))},
            ValueError,
            r"weights has shape \[3, 3\]; expected \[2, 4\]",
        ),
        (
            {"weights": (np.ones((2, 4)), -np.ones((3, 3)))},
            ValueError,
            r"weights array 1 has -1 at \[0, 0\]",
        ),
        ({"connectivity": 4}, ValueError, "connectivity is 4"),
    ],
)
def test_bad_models_are_named(options, error, message):
    with pytest.raises(error, match=message):
        lf.Model(**{"unary": np.zeros((3, 4, 2)), "pairwise": lf.Potts(1)} | options)


@pytest.mark.parametrize("label", [-1, 2, 0.5, 2**32, np.nan])
def test_energy_refuses_what_is_not_a_label(label):
    with pytest.raises(ValueError, match="labels has"):
        lf.Model(np.zeros((2, 2, 2)), np.eye(2)).energy([[0, label], [0, 0]])


@pytest.mark.parametrize(
    "make", [lambda: lf.Potts(-1), lambda: lf.Linear(1, cap=np.nan), lambda: lf.Quadratic(np.inf)]
)
def test_bad_forms_are_refused(make):
    with pytest.raises(ValueError, match="expected a finite number, 0 or more"):
        make()
