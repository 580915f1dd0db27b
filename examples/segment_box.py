"""
A cut-out from a box
====================

Draw a box round an object, and get its outline.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import astronaut

import labelfield as lf

image = astronaut()[:340]
figure, (given, found) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
inside = np.zeros(image.shape[:2], bool)
for top, left, bottom, right in (10, 135, 260, 310), (5, 345, 300, 480):
    inside |= lf.segment(image, box=(top, left, bottom, right)).labels == 1
    given.add_patch(plt.Rectangle((left, top), right - left, bottom - top, fill=False, color="red", lw=2))

given.imshow(image)
found.imshow(np.where(inside[..., None], image, np.uint8([170, 210, 255])))
for ax, title in (given, "Two boxes"), (found, "Their objects"):
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_box.png")
