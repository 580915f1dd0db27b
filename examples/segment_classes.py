"""
A number of classes
===================

Find a given number of classes: the stained tissue, and the rest.
"""

import sys

import matplotlib.pyplot as plt
from skimage.data import immunohistochemistry

import labelfield as lf

image = immunohistochemistry()
labels = lf.segment(image, classes=2).labels

# Classes count from the darkest.
print(f"{(labels == 1).mean():.0%} is stained")
figure, (given, found) = plt.subplots(1, 2, figsize=(8, 4.3), layout="constrained")
given.imshow(image)
given.set_title("Tissue")
given.set_axis_off()
lf.plot.segments(labels, image, ax=found).set_title("Two classes")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_classes.png")
