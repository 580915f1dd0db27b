"""
A cut-out from a box
====================

Draw a box round an object, and get its outline. The face is as grey as the background, so it needs a
stroke too.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import camera

import labelfield as lf

image = camera()
top, left, bottom, right = box = 55, 0, 512, 420
scribbles = np.zeros(image.shape, int)
scribbles[125:190, 226:231] = 1
inside = lf.segment(image, box=box, scribbles=scribbles).labels == 1

print(f"The object fills {inside[top:bottom, left:right].mean():.0%} of the box")
figure, (given, found) = plt.subplots(1, 2, figsize=(8, 4.3), layout="constrained")
lf.plot.mask(scribbles, image, ax=given)
given.add_patch(plt.Rectangle((left, top), right - left, bottom - top, fill=False, color="red", lw=2))
found.imshow(np.where(inside, image, np.nan), cmap="gray", vmin=0, vmax=255)
for ax, title in (given, "A box and a stroke"), (found, "Its object"):
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_box.png")
