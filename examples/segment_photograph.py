"""
Regions of a photograph
=======================

Divide a photograph into regions, with nothing to go by.
"""

import sys

import matplotlib.pyplot as plt
from skimage.data import coffee

import labelfield as lf

image = coffee()
labels = lf.segment(image).labels

print(f"{labels.max()} classes")
figure, (given, found) = plt.subplots(1, 2, figsize=(10, 3.7), layout="constrained")
given.imshow(image)
given.set_title("A photograph")
given.set_axis_off()
lf.plot.segments(labels, image, ax=found).set_title("Its regions")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_photograph.png")
