"""
Solvers compared
================

Minimise one energy by four methods. ICM stops at the first local minimum, and ``auto`` also proves a bound.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import labelfield as lf

y, x = np.mgrid[:160, :160]
truth = np.where(np.hypot(y - 80, x - 80) < 40, 4, 2 * (y + x / 4 > 100) + (x - y / 4 > 60))
costs = (truth[..., None] != np.arange(5)) + np.random.default_rng(0).normal(0, 1.5, (160, 160, 5))
model = lf.Model(costs, lf.Potts(2))

figure, axes = plt.subplots(1, 4, figsize=(10, 2.8), layout="constrained")
for ax, method in zip(axes, ("icm", "multiscale", "bp", "auto"), strict=True):
    solution = lf.minimize(model, method=method)
    print(f"{method}: {solution}")
    lf.plot.result(solution, ax=ax).set_title(f"{method}: energy {solution.energy:,.0f}")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "compare_solvers.png")
