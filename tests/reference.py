"""Slow, plain versions of what the library computes."""

import numpy as np

import labelfield as lf


def pair_cost(pairwise, a, b):
    jump = np.abs(np.subtract(a, b))
    match pairwise:
        case lf.Potts(cost):
            return cost * (jump > 0)
        case lf.Binary(cost, threshold):
            return cost * (jump > threshold)
        case lf.Linear(slope, cap):
            return np.minimum(slope * jump, np.inf if cap is None else cap)
        case lf.Quadratic(scale, cap):
            return np.minimum(scale * jump**2, np.inf if cap is None else cap)
    return pairwise[a, b]


def energy(unary, pairwise, labels, weights=(1, 1)):
    down, right = (
        pair_cost(pairwise, labels[:-1], labels[1:]),
        pair_cost(pairwise, labels[:, :-1], labels[:, 1:]),
    )
    return (
        np.take_along_axis(unary, labels[..., None], 2).sum()
        + (weights[0] * down).sum()
        + (weights[1] * right).sum()
    )


def propagate(unary, pairwise, iterations, labels=None, weights=None):
    """Belief propagation by rows, then columns. `labels` are what the unary costs are for."""
    labels = np.broadcast_to(np.arange(unary.shape[2]), unary.shape) if labels is None else labels
    weights = weights or [np.ones(np.diff(unary[..., 0], axis=axis).shape) for axis in (0, 1)]
    messages = np.zeros((2, 2, *unary.shape))
    for axis in [1, 0] * iterations:
        arrays = (unary + messages[1 - axis].sum(0), labels, weights[axis], *messages[axis])
        costs, values, weight, forwards, backwards = (array.swapaxes(0, axis) for array in arrays)
        tables = weight[..., None, None] * pair_cost(pairwise, values[:-1, :, :, None], values[1:, :, None])
        for i, table in enumerate(tables):
            message = ((costs[i] + forwards[i])[:, :, None] + table).min(1)
            forwards[i + 1] = message - message.min(1, keepdims=True)
        for i, table in reversed(list(enumerate(tables))):
            message = ((costs[i + 1] + backwards[i + 1])[:, None] + table).min(2)
            backwards[i] = message - message.min(1, keepdims=True)
    return np.take_along_axis(labels, (unary + messages.sum((0, 1))).argmin(2)[..., None], 2)[..., 0]
