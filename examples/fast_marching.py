"""
Fast marching
=============

Grow coins and their background from a few seeds, each fast where it belongs.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.data import coins

import labelfield as lf

image = coins()
seeds = np.zeros(image.shape, int)
seeds[::76, ::8] = 1
seeds[[55, 52, 50, 52, 52, 44], [45, 100, 155, 215, 276, 335]] = range(2, 8)
is_bright = gaussian_filter(image / 255, 1) > gaussian_filter(image / 255, 40, mode="nearest") + 0.05
speeds = np.dstack([~is_bright] + [is_bright] * 6) + 0.001
result = lf.fast_marching(seeds, speeds)

print(f"The last pixel is reached at time {result.time.max():.0f}")
figure, (times, found) = plt.subplots(1, 2, figsize=(10, 4.3), layout="constrained")
times.imshow(np.log1p(result.time), cmap="magma")
times.plot(*np.nonzero(seeds)[::-1], "c.", markersize=4)
times.set_title("The seeds, and the logarithm of the time")
times.set_axis_off()
lf.plot.result(result, image, ax=found).set_title("Who came first")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fast_marching.png")
