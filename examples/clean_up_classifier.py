"""
Refining a speckled classification
==================================

Clean up a classifier that sees one pixel of a noisy scan at a time.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax
from skimage.data import shepp_logan_phantom

import labelfield as lf

greys, noise = np.array([0, 0.2, 0.3, 1]), 0.05
truth = abs(shepp_logan_phantom()[..., None] - greys).argmin(axis=2)
image = greys[truth] + np.random.default_rng(0).normal(0, noise, truth.shape)
probabilities = softmax(-(((image[..., None] - greys) / noise) ** 2) / 2, axis=2)

found = {"Each pixel alone": probabilities.argmax(axis=2), "Refined": lf.refine(probabilities, image).labels}

figure, (given, *axes) = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
given.imshow(image, cmap="gray", vmin=-0.1, vmax=0.6)
given.set_title("A noisy scan")
given.set_axis_off()
for ax, (title, labels) in zip(axes, found.items(), strict=True):
    lf.plot.segments(labels, ax=ax).set_title(f"{title}: {np.mean(labels != truth):.1%} wrong")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "clean_up_classifier.png")
