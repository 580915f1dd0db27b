"""
Optical flow
============

Find the flow between two real photographs, and undo it. With flow (u, v), ``first[y, x]`` matches
``second[y + v, x + u]``.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import stereo_motorcycle

import labelfield as lf

first, second, disparity = stereo_motorcycle()
result = lf.optical_flow(first, second, quality="accurate")
u, v = result.flow.transpose(2, 0, 1)

print(f"{result}, median error {np.median(np.hypot(u + disparity, v)[np.isfinite(disparity)]):.2f} pixels")
figure, (before, found, after) = plt.subplots(1, 3, figsize=(12, 2.9), layout="constrained")
before.imshow(first // 2 + second // 2)
before.set_title("Both frames, overlaid")
lf.plot.result(result, ax=found).set_title("Flow")
after.imshow(first // 2 + lf.warp(second, result.flow) // 2)
after.set_title("With the second warped back")
for ax in before, after:
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "optical_flow.png")
