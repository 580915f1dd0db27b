"""
Pixel classifier
================

Learn coins from a few strokes on the left column, and find them in the whole picture.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coins

import labelfield as lf

image = coins()
left = image[:, :130]
strokes = np.zeros(left.shape, int)
strokes[:, [8, 77]] = 1
strokes[[52, 125, 197], 28:60] = strokes[260, 24:66] = 2

result = lf.PixelClassifier().fit(left, strokes).predict(image)

print(f"{(result.labels == 2).mean():.0%} is coin")
figure, (given, found) = plt.subplots(1, 2, figsize=(7.5, 4.7), width_ratios=(130, 384), layout="constrained")
lf.plot.mask(strokes, left, ax=given).set_title("Strokes")
lf.plot.result(result, image, ax=found).set_title("Every pixel's class")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "classify_pixels.png")
