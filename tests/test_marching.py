import heapq
import itertools

import numpy as np
import pytest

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


@pytest.mark.parametrize(("shape", "spacing"), [((81, 61), (1, 1.5)), ((31, 41, 21), (1, 0.8, 1.5))])
def test_second_order_is_closer_to_the_distance(shape, spacing):
    offsets = np.meshgrid(
        *((np.arange(n) - n // 2) * h for n, h in zip(shape, spacing, strict=True)), indexing="ij"
    )
    distance = np.linalg.norm(offsets, axis=0)
    first, second = (
        np.abs(2 * lf.fast_marching(distance == 0, 2, spacing=spacing, order=order).time - distance).mean()
        for order in (1, 2)
    )
    assert second < 0.5 * first
    assert second < 0.5


def test_linear_speed_has_its_closed_form():
    y, x = np.indices((129, 129))
    speed, squared = 0.5 + y / 128, (y - 64) ** 2 + (x - 64) ** 2
    exact = 128 * np.arccosh(1 + squared / (2 * speed * 128**2))
    assert np.abs(lf.fast_marching(squared == 0, speed).time - exact).max() < 0.5


@pytest.mark.parametrize("order", [1, 2])
def test_a_wide_seed_sends_an_exact_plane_wave(order):
    seeds = np.zeros((70, 40), bool)
    seeds[:, :3] = True
    time = lf.fast_marching(seeds, 4, spacing=(1, 2), order=order).time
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
    labels = lf.fast_marching(seeds).labels
    assert (np.take_along_axis(distances, labels[..., None] - 1, -1)[..., 0] - distances.min(-1)).max() < 1


def test_a_fast_label_cannot_cross_a_slow_one():
    result = lf.fast_marching([[1, 0, 2, 0, 0, 0]], [[[100, 1]] * 6])
    assert result.labels.tolist() == [[1, 1, 2, 2, 2, 2]]


def test_ties_go_to_the_lower_label():
    assert lf.fast_marching([[7, 0, 3, 0, 2**31 - 1]]).labels.tolist() == [[7, 3, 3, 3, 2**31 - 1]]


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
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lf.fast_marching(**{"seeds": [[2, 0]], **arguments})
