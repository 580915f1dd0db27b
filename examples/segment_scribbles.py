"""
Scribbles
=========

Cut a photograph apart along a few strokes.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coffee

import labelfield as lf

image = coffee()
scribbles = np.zeros(image.shape[:2], int)
scribbles[100:300, 20:24] = scribbles[20:380, 560:564] = scribbles[20:24, 20:120] = 1  # the table
scribbles[200:300, 120:124] = scribbles[340:344, 200:300] = scribbles[130:200, 440:444] = 2  # the saucer
scribbles[40:44, 250:330] = scribbles[40:170, 290:294] = 3  # the inside of the cup
labels = lf.segment(image, scribbles=scribbles).labels

print(f"The saucer covers {(labels == 2).mean():.0%}")
figure, (given, found) = plt.subplots(1, 2, figsize=(10, 3.7), layout="constrained")
given.imshow(np.where(scribbles[..., None], lf.plot.segment_colours(scribbles), image))
given.set_title("Strokes of three classes")
given.set_axis_off()
lf.plot.segments(labels, image, ax=found).set_title("Their regions")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segment_scribbles.png")
