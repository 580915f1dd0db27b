"""
Fast marching
=============

Measure distances inside a shape, follow the shortest routes back, and divide the shape among several points.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import horse

import labelfield as lf

inside = ~horse()
nose, *ends = points = [(78, 378), (300, 275), (300, 62), (225, 32)]
from_nose = lf.fast_marching(points=[nose], mask=inside)
nearest = lf.fast_marching(points=points, mask=inside)

figure, (times, found) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
times.imshow(np.where(inside, from_nose.time, np.nan))
for end in ends:
    times.plot(*from_nose.path(end).T[::-1], "r")
times.set_title("Distances from the nose, and shortest routes")
times.set_axis_off()
lf.plot.result(nearest, ax=found).set_title("The nearest point, through the shape")
found.plot(*np.transpose(points)[::-1], "wo")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fast_marching.png")
