import heapq
import itertools

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, graph, morphology

import labelfield as lf


def naive_marching(seeds, speed, spacing):
    """First order, on one heap of (time, label, pixel), with the upwind sum solved by bisection."""
    labels, time = seeds.copy(), np.where(seeds > 0, 0.0, np.inf)

    def neighbours(pixel):
        for axis, step in itertools.product(range(seeds.ndim), (-1, 1)):
            if 0 <= pixel[axis] + step < seeds.shape[axis]:
                yield axis, (*pixel[:axis], pixel[axis] + step, *pixel[axis + 1 :])

    def bid_around(pixel):
        label = labels[pixel]
        for _, free in neighbours(pixel):
            if labels[free] or not speed[free][label - 1]:
                continue
            starts, slowness = np.full(seeds.ndim, np.inf), 1 / speed[free][label - 1]
            for axis, other in neighbours(free):
                if labels[other] == label:
                    starts[axis] = min(starts[axis], time[other])
            low, high = starts.min(), (starts + spacing * slowness).min()
            for _ in range(45):
                middle = (low + high) / 2
                is_late = np.linalg.norm(np.maximum(middle - starts, 0) / spacing) > slowness
                low, high = (low, middle) if is_late else (middle, high)
            heapq.heappush(heap, (high, label, free))

    heap = []
    for seed in np.argwhere(seeds):
        bid_around(tuple(seed))
    while heap:
        arrival, label, pixel = heapq.heappop(heap)
        if not labels[pixel]:
            labels[pixel], time[pixel] = label, arrival
            bid_around(pixel)
    return labels, time


def scatter(rng, shape, count):
    seeds = np.zeros(shape, np.int32)
    seeds.flat[rng.choice(seeds.size, count, replace=False)] = np.arange(1, count + 1)
    return seeds


def has_earlier_neighbour(result):
    """Whether each pixel touches one of its own label that was reached before it."""
    labels, time = np.pad(result.labels, 1), np.pad(result.time, 1)
    found = np.zeros(labels.shape, bool)
    for axis, step in itertools.product(range(labels.ndim), (-1, 1)):
        found |= (np.roll(labels, step, axis) == labels) & (np.roll(time, step, axis) < time)
    return found[(slice(1, -1),) * labels.ndim]


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (13, 17), (5, 6, 7), (1, 8, 5), (6, 1, 7), (5, 4, 1)])
def test_first_order_is_the_naive_heap(rng, shape):
    seeds, spacing = scatter(rng, shape, 3), rng.uniform(0.5, 2, len(shape))
    speed = rng.uniform(0.05, 1, (*shape, 3)) * (rng.random((*shape, 3)) > 0.15)
    result = lf.fast_marching(seeds, speed, spacing=spacing, order=1)
    labels, time = naive_marching(seeds, speed, spacing)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.time, time, rtol=1e-9)


def squared_distances(shape, points, spacing=1.0):
    """From each pixel to each point, on a last axis."""
    return np.square((np.moveaxis(np.indices(shape), 0, -1)[..., None, :] - points) * spacing).sum(axis=-1)


def sloped(shape, points, spacing):
    """A speed that grows along the first axis, and the closed form of the time from each point."""
    slope = 0.5 / shape[0]
    speed, at_points = 0.5 + slope * np.indices(shape)[0], 0.5 + slope * points[:, 0]
    gradient, squares = slope / spacing[0], squared_distances(shape, points, spacing)
    return speed, np.arccosh(1 + gradient**2 * squares / (2 * speed[..., None] * at_points)) / gradient


def all_but_a_corner(shape):
    """A mask that is in no ray's way, but rules out the exact transform."""
    mask = np.ones(shape, bool)
    mask.flat[0] = False
    return mask


GRIDS = [((81, 61), (1, 1)), ((70, 90), (1, 1.5)), ((31, 41, 21), (1, 0.8, 1.5))]


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("fraction", [0, 0.25, 0.5])
def test_marching_from_a_point_at_one_speed_is_exact(shape, spacing, fraction):
    points, mask = np.array([shape]) // 3 + fraction, all_but_a_corner(shape)
    distance = np.sqrt(squared_distances(shape, points, spacing))[..., 0]
    sources = {"points": points} if fraction else {"seeds": distance == 0}
    time = lf.fast_marching(speed=2, spacing=spacing, mask=mask, **sources).time
    np.testing.assert_allclose(2 * time[mask], distance[mask], atol=1e-9)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("kind", ["labels", "one label", "points"])
def test_linear_speed_has_its_closed_form(rng, shape, spacing, count, kind):
    points = rng.uniform(0.1, 0.6, (count, len(shape))) * shape
    points = points if kind == "points" else 2 * (points // 2)
    (speed, exact), seeds = sloped(shape, points, spacing), np.zeros(shape, int)
    seeds[tuple(points.astype(int).T)] = range(1, count + 1) if kind == "labels" else 1
    sources = {"points": points} if kind == "points" else {"seeds": seeds}
    first, second = (
        lf.fast_marching(speed=speed, spacing=spacing, order=order, **sources) for order in (1, 2)
    )
    # Rays would leave the grid on its fastest side.
    inside = np.s_[: shape[0] * 4 // 5]
    errors = [np.abs(result.time - exact.min(axis=-1))[inside] for result in (first, second)]
    assert errors[1].mean() < 0.005
    assert errors[1].max() < (0.03 if count == 1 else 0.3)
    assert 50 * errors[1].mean() < errors[0].mean() < 2.5
    assert kind == "one label" or (second.labels == exact.argmin(axis=-1) + 1).mean() > 0.995


def test_a_front_goes_round_a_wall_and_not_through():
    speed, (y, x) = np.ones((100, 100)), np.indices((100, 100))
    speed[:60, 50] = 0
    time = lf.fast_marching(points=[(20, 30)], speed=speed).time
    behind = np.hypot(40, 20) + np.hypot(y - 60, x - 50)
    # The wall's end is a second source, which is not factored. scikit-fmm is 1.53 off.
    assert np.abs(time - behind)[:60, 51:].max() < 1.4


def test_a_slow_start_is_not_paid_for_again():
    speed = np.ones((41, 41))
    speed[19:22, 19:22] = 1e-6
    time = lf.fast_marching(points=[(20, 20)], speed=speed).time
    np.testing.assert_allclose(np.diff(time[20, 22:]), 1, atol=1e-6)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 40), (40, 1), (37, 150), (1, 9, 12), (9, 1, 12), (7, 12, 1), (11, 13, 19)]
)
@pytest.mark.parametrize("share", [0, 0.02, 0.3, 0.9])
@pytest.mark.parametrize("steps", [(1, 1, 1), (3, 1, 2), (0.7, 1.9, 0.31)])
def test_one_speed_gives_exact_distances_and_the_lowest_nearest_label(rng, shape, share, steps):
    seeds, spacing = rng.integers(1, 9, shape) * (rng.random(shape) < share), steps[: len(shape)]
    seeds.flat[rng.integers(seeds.size)] = 2**31 - 1
    squares = squared_distances(shape, np.argwhere(seeds), spacing)
    result = lf.fast_marching(seeds, np.full(shape, 4), spacing=spacing, mask=np.ones(shape, bool))
    np.testing.assert_allclose(4 * result.time, np.sqrt(squares.min(axis=-1)), rtol=1e-14)
    is_nearest = squares <= squares.min(axis=-1, keepdims=True) * (1 + 1e-14)
    assert (is_nearest & (seeds[seeds > 0] == result.labels[..., None])).any(axis=-1).all()
    if steps[1] == 1:
        np.testing.assert_array_equal(
            result.labels, np.where(is_nearest, seeds[seeds > 0], 2**31).min(axis=-1)
        )


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (130, 150), (1, 9, 12), (30, 25, 28)])
@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize("max_time", [None, 3])
def test_points_at_one_speed_give_exact_distances_and_labels(rng, shape, count, max_time):
    points = (4 * rng.random((count, len(shape))) * shape).round() / 4 - 0.5
    spacing = (2, 1, 3)[: len(shape)]
    squares = squared_distances(shape, points, spacing)
    result = lf.fast_marching(points=points, speed=2, shape=shape, spacing=spacing, max_time=max_time)
    time = np.sqrt(squares.min(axis=-1)) / 2
    is_reached = time <= (max_time or np.inf)
    np.testing.assert_array_equal(result.time, np.where(is_reached, time, np.inf))
    np.testing.assert_array_equal(result.labels, (squares.argmin(axis=-1) + 1) * is_reached)


@pytest.mark.parametrize("order", [1, 2])
def test_points_on_pixels_are_seeds(rng, order):
    seeds, speed = scatter(rng, (30, 40), 5), rng.uniform(0.2, 1, (30, 40, 5))
    points = [np.argwhere(seeds == label)[0] for label in range(1, 6)]
    found, wanted = (
        lf.fast_marching(points=points, speed=speed, order=order),
        lf.fast_marching(seeds, speed, order=order),
    )
    np.testing.assert_array_equal(found.labels, wanted.labels)
    np.testing.assert_array_equal(found.time, wanted.time)


def test_a_diagonal_wall_holds_unless_corners_connect():
    mask = ~np.eye(9, dtype=bool)
    assert (lf.fast_marching(points=[(3.4, 3.6)], mask=mask).valid == np.triu(mask)).all()
    assert (lf.fast_marching(points=[(3.4, 3.6)], mask=mask, connectivity=2).valid == mask).all()


@pytest.mark.parametrize("order", [1, 2])
def test_marching_follows_a_skeleton(order):
    skeleton = morphology.skeletonize(~data.horse())
    start = np.argwhere(skeleton)[0]
    result = lf.fast_marching(points=[start], mask=skeleton, connectivity=2, order=order)
    along = graph.MCP_Geometric(np.where(skeleton, 1, np.inf)).find_costs([start])[0]
    np.testing.assert_allclose(result.time, along, rtol=0.01, atol=0.1)
    route = result.path(np.argwhere(skeleton)[along[skeleton].argmax()])
    assert skeleton[tuple(route.round().astype(int).T)].all()
    assert length(route) == pytest.approx(along[skeleton].max(), rel=0.03)


@pytest.mark.parametrize(("connectivity", "reached"), [(1, 1), (2, 3), (3, 5)])
def test_connectivity_counts_the_axes_of_a_step(connectivity, reached):
    chain, mask = np.array([(0, 0, 0), (0, 1, 1), (1, 2, 1), (2, 3, 2), (3, 2, 3)]), np.zeros((4, 4, 4), bool)
    mask[tuple(chain.T)] = True
    result = lf.fast_marching(points=chain[:1], mask=mask, connectivity=connectivity, spacing=(1, 2, 3))
    times = np.cumsum([0, *np.linalg.norm(np.diff(chain, axis=0) * (1, 2, 3), axis=1)])
    np.testing.assert_allclose(result.time[mask], np.where(np.arange(5) < reached, times, np.inf))


@pytest.mark.parametrize("shape", [(640, 520), (160, 46, 45)])
@pytest.mark.parametrize("kind", ["smooth", "ties", "wild", "labels", "points", "corners"])
@pytest.mark.parametrize("order", [1, 2])
def test_threads_give_the_same_bits(rng, shape, kind, order):
    seeds, speed = scatter(rng, shape, 40) % 5, 1 + np.indices(shape)[-1] / 50
    seeds[20:70, 10:14] = 2
    options = {
        "smooth": {},
        "ties": {"speed": 1, "mask": all_but_a_corner(shape)},
        "wild": {"speed": 10 ** rng.uniform(-6, 0, shape)},
        "labels": {"speed": rng.integers(0, 9, (*shape, 4)), "max_time": 12},
        "points": {"seeds": None, "points": rng.random((300, len(shape))) * shape - 0.5},
        "corners": {"mask": rng.random(shape) < 0.7, "connectivity": len(shape)},
    }[kind]
    results = []
    for threads in 1, 2, 5:
        lf.set_num_threads(threads)
        results.append(lf.fast_marching(**{"seeds": seeds, "speed": speed, "order": order} | options))
        np.testing.assert_array_equal(results[-1].time, results[0].time)
        np.testing.assert_array_equal(results[-1].labels, results[0].labels)


def length(route):
    return np.linalg.norm(np.diff(route, axis=0), axis=1).sum()


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
@pytest.mark.parametrize("fraction", [0, 0.3, 0.5])
def test_a_path_at_one_speed_is_straight(rng, shape, spacing, fraction):
    start = np.array(shape) // 3 + fraction
    result = lf.fast_marching(points=[start], shape=shape, spacing=spacing)
    for end in rng.random((20, len(shape))) * shape - 0.5:
        route, way = result.path(end), (end - start) / np.linalg.norm(end - start)
        np.testing.assert_array_equal(route[[0, -1]], [start, end])
        assert np.linalg.norm(route - start - np.outer((route - start) @ way, way), axis=1).max() < 0.7
        assert length(route) < np.linalg.norm(end - start) + 0.5


def test_a_path_in_a_linear_speed_is_an_arc():
    # Its centre lies where the speed would be 0.
    route = lf.fast_marching(points=[(10, 10)], speed=20.0 + np.indices((80, 121))[0]).path((10, 110))
    assert np.abs(np.hypot(*(route - (-20, 60)).T) - np.hypot(30, 50)).max() < 0.3


@pytest.mark.parametrize("shape", [(40, 50), (12, 13, 14)])
@pytest.mark.parametrize("kind", ["exact", "maze", "wild", "corners"])
def test_every_path_leads_home_through_its_own_label(rng, shape, kind):
    seeds = scatter(rng, shape, 60)
    speed = {"exact": 1, "wild": 10 ** rng.uniform(-9, 0, shape)}.get(kind, rng.random(shape) < 0.65)
    result = lf.fast_marching(seeds, speed, connectivity=1 + (kind == "corners"))
    for end in np.argwhere(result.valid):
        route = result.path(end)
        pixels = tuple(route.round().astype(int).T)
        assert seeds[pixels][0] == result.labels[tuple(end)]
        assert (result.labels[pixels] == seeds[pixels][0]).all()
        assert (np.diff(result.time[pixels]) >= 0).all()
        assert kind == "exact" or np.abs(np.diff(route, axis=0)).max(initial=0) <= 1.5


def test_a_path_keeps_to_the_middle_of_a_tube():
    y, x = np.indices((70, 130))
    tube = np.abs(np.hypot(y - 5, x - 65) - 50) < 8
    route = lf.fast_marching(points=[(5, 15)], speed=ndimage.distance_transform_edt(tube) ** 4).path((5, 115))
    assert np.abs(np.hypot(*(route - (5, 65)).T) - 50).max() < 1


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((0, 3), "no front reached"),
        ((0, 9), "inside the shape"),
        ((np.nan, 0), "inside"),
        ((1,), "2 indices"),
    ],
)
def test_a_path_needs_a_point_that_was_reached(point, message):
    with pytest.raises(ValueError, match=message):
        lf.fast_marching([[1, 0, 0, 0]], max_time=2).path(point)


@pytest.mark.parametrize("order", [1, 2])
def test_a_wide_seed_sends_an_exact_plane_wave(order):
    seeds = np.zeros((70, 40), bool)
    seeds[:, :3] = True
    time = lf.fast_marching(seeds, 4, spacing=(1, 2), order=order, mask=all_but_a_corner(seeds.shape)).time
    time[0, 0] = 0
    np.testing.assert_allclose(time, np.tile(np.maximum(np.arange(40) - 2, 0) / 2, (70, 1)))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("decades", [6, 200])
@pytest.mark.parametrize("shape", [(150, 200), (20, 30, 25)])
def test_wild_speeds_give_finite_causal_times(rng, order, decades, shape):
    seeds = scatter(rng, shape, 20)
    result = lf.fast_marching(seeds, 10 ** rng.uniform(-decades, 0, shape), order=order)
    assert np.isfinite(result.time).all()
    np.testing.assert_array_equal(has_earlier_neighbour(result), seeds == 0)


def test_many_labels_share_the_grid_like_voronoi_cells(rng):
    seeds = scatter(rng, (120, 130), 300)
    places = np.array([np.argwhere(seeds == label)[0] for label in range(1, 301)])
    distances = np.linalg.norm(np.moveaxis(np.indices(seeds.shape), 0, -1)[:, :, None] - places, axis=-1)
    labels = lf.fast_marching(seeds, 1 + 1e-9 * rng.random(seeds.shape)).labels
    assert (np.take_along_axis(distances, labels[..., None] - 1, -1)[..., 0] - distances.min(-1)).max() < 0.5


def test_a_fast_label_cannot_cross_a_slow_one():
    result = lf.fast_marching([[1, 0, 2, 0, 0, 0]], [[[100, 1]] * 6])
    assert result.labels.tolist() == [[1, 1, 2, 2, 2, 2]]


def test_ties_go_to_the_lower_label():
    for options in {}, {"order": 1}, {"mask": [[True] * 5 + [False]]}:
        labels = lf.fast_marching([[7, 0, 3, 0, 2**31 - 1, 0]], **options).labels
        assert labels[0, :5].tolist() == [7, 3, 3, 3, 2**31 - 1]


def test_walls_and_masks_leave_an_island():
    seeds, wall = np.array([[1, 0, 0, 0]]), np.array([[False, False, True, False]])
    for result in (
        lf.fast_marching(seeds, ~wall),
        lf.fast_marching(seeds, np.where(wall, np.nan, 1), mask=~wall),
        lf.fast_marching(seeds, np.ma.array(np.ones((1, 4)), mask=wall)),
        lf.fast_marching(np.ma.array(seeds, mask=wall)),
    ):
        assert result.time.tolist() == [[0, 1, np.inf, np.inf]]
        assert result.labels.tolist() == [[1, 1, 0, 0]]
        assert result.valid.tolist() == [[True, True, False, False]]


def test_a_time_limit_only_cuts_the_result_short(rng):
    seeds, speed = scatter(rng, (50, 60), 4), rng.uniform(0.2, 1, (50, 60))
    whole, short = lf.fast_marching(seeds, speed), lf.fast_marching(seeds, speed, max_time=9)
    np.testing.assert_array_equal(short.time, np.where(whole.time <= 9, whole.time, np.inf))
    np.testing.assert_array_equal(short.labels, np.where(whole.time <= 9, whole.labels, 0))


def test_dtypes_and_layouts_agree(rng):
    seeds, speed = scatter(rng, (20, 30), 4), rng.integers(1, 9, (20, 30))
    result = lf.fast_marching(np.asfortranarray(seeds, ">f8"), speed[::-1].astype(np.uint8)[::-1])
    np.testing.assert_array_equal(result.time, lf.fast_marching(seeds, speed.astype(float)).time)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": [[0, 0]]}, "no seed"),
        ({"seeds": [[1, -1]]}, "seeds has -1"),
        ({"seeds": [[1, 2**31]]}, "seeds has 2147483648"),
        ({"seeds": [[1, 0.5]]}, "seeds has 0.5"),
        ({"seeds": [1, 0]}, "seeds has shape"),
        ({"speed": -1}, "speed is -1"),
        ({"speed": [[1, np.nan]]}, r"speed is NaN at \[0, 1\]"),
        ({"speed": [[1, np.inf]]}, "speed is inf"),
        ({"speed": [1, 1]}, "speed has shape"),
        ({"speed": np.ones((1, 2, 1))}, "1 labels, but a seed is 2"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"order": 3}, "order"),
        ({"max_time": -1}, "max_time"),
        ({"mask": [[False, True]]}, "no seed"),
        ({"connectivity": 3}, "connectivity is 3"),
        ({"seeds": None, "points": (0, 1), "shape": (1, 2)}, r"points has shape \(2,\)"),
        ({"seeds": None, "points": [(0, 1.6)], "shape": (1, 2)}, "inside the shape"),
        ({"seeds": None, "points": [(0, np.nan)], "shape": (1, 2)}, "points has"),
        ({"seeds": None, "points": [(0, 0, 0)], "speed": [[1, 1]]}, "points has 3 indices"),
        ({"seeds": None, "points": [(0, 0.3)], "speed": [[0, 1]]}, "all lie in walls"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lf.fast_marching(**{"seeds": [[2, 0]], **arguments})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either seeds or points"),
        ({"seeds": [[1]], "points": [(0, 0)]}, "either seeds or points"),
        ({"seeds": [[1]], "shape": (1, 1)}, "shape goes with points"),
        ({"points": [(0, 0)]}, "points need a grid"),
    ],
)
def test_sources_are_seeds_or_points_on_a_grid(arguments, message):
    with pytest.raises(TypeError, match=message):
        lf.fast_marching(**arguments)
