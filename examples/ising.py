"""
The Ising model
===============

Simulate the Ising magnet on either side of its critical temperature, 2.269. With spins of ±1 the energy is
-Σ s·t over neighbours: up to a constant, 2 for each pair that differs.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import labelfield as lf

magnet = lf.Model(np.zeros((256, 256, 2)), lf.Potts(2))
figure, axes = plt.subplots(1, 4, figsize=(10, 2.8), layout="constrained")
for ax, temperature in zip(axes, (1.8, 2.2, 2.4, 3.0), strict=True):
    up = lf.sample(magnet, sweeps=2000, temperature=temperature, init=np.ones(magnet.shape)).labels
    onsager = max(1 - np.sinh(2 / temperature) ** -4, 0) ** (1 / 8)
    print(
        f"T = {temperature}: magnetisation {2 * up[32:-32, 32:-32].mean() - 1:5.2f}, in theory {onsager:.2f}"
    )
    lf.plot.mask(up, ax=ax).set_title(f"T = {temperature}")

figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "ising.png")
