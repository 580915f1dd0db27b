"""Clean up a classifier that sees one pixel at a time.

python examples/clean_up_classifier.py [PICTURE]
"""

import sys

import numpy as np
from skimage.data import coffee

import labelfield as lf

image = coffee()
# A stand-in for a real classifier: how near each pixel is to one of four colours.
colours = np.array([[30, 8, 4], [150, 40, 15], [195, 115, 60], [235, 205, 175]], np.uint8)
odds = np.exp(-np.linalg.norm(image[:, :, None].astype(float) - colours, axis=3) / 40)
probabilities = odds / odds.sum(axis=2, keepdims=True)

before, after = probabilities.argmax(axis=2), lf.refine(probabilities, image).labels

print(f"{np.mean(before != after):.0%} of the pixels changed class")
lf.io.write_image(
    sys.argv[1] if len(sys.argv) > 1 else "refined.png", np.hstack([image, colours[before], colours[after]])
)
