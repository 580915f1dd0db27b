"""
Stereo
======

Match scikit-image's Motorcycle pair, and score the result against its truth. With disparity d, ``left[y, x]``
matches ``right[y, x - d]``.
"""

import sys
import time

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import stereo_motorcycle

import labelfield as lf

left, right, truth = stereo_motorcycle()

seconds = []
for _ in range(5):
    start = time.perf_counter()
    result = lf.match_stereo(left, right, disparity_range=(0, 69))
    seconds.append(time.perf_counter() - start)

error = np.abs(result.disparity - truth)[np.isfinite(truth)]
print(result)
print(f"{1e3 * min(seconds):.1f} ms on {lf.get_num_threads()} threads with {lf.simd_level()}", end=" ")
print(f"({1e3 * seconds[0]:.0f} ms for the first call)")
print(f"{np.mean(error > 2):.1%} of pixels are off by more than 2; median error {np.median(error):.2f}")

distance = lf.stereo.depth(result, focal_length=994.978, baseline=0.193001, offset=31.086)
print("The scene is {:.1f} to {:.1f} m away".format(*np.nanpercentile(distance, [1, 99])))

figure, (given, found, sure) = plt.subplots(1, 3, figsize=(12, 2.7), layout="constrained")
given.imshow(left)
given.set_title("The left view")
given.set_axis_off()
lf.plot.disparity(result.disparity, ax=found).set_title("Disparity")
lf.plot.confidence(result.confidence, ax=sure).set_title("Confidence")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "stereo.png")
