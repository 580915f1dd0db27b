"""
Textures from examples
======================

Find textures in an image, given an example of each.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import brick, grass, gravel

import labelfield as lf

textures = [brick(), grass(), gravel()]
y, x = np.mgrid[:320, :512]
truth = np.where(np.hypot(y - 160, x - 256) < 100, 3, 1 + (x + y > 420))
image = np.choose(truth - 1, [texture[:320] for texture in textures])

labels = lf.segment(image, examples=[texture[320:] for texture in textures]).labels

print(f"{np.mean(labels == truth):.1%} of the pixels are right")
figure, (given, found) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
given.imshow(image, cmap="gray")
given.set_title("Three textures")
given.set_axis_off()
lf.plot.segments(labels, image, ax=found).set_title("Their classes")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_examples.png")
