"""Divide a photograph into regions, with nothing to go by.

python examples/segment_photograph.py [PICTURE]
"""

import sys

from skimage.data import coffee

import labelfield as lf

image = coffee()
labels = lf.segment(image).labels

print(f"{labels.max()} classes")
picture = lf.plot.segment_colours(labels, image)
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "segment_photograph.png", picture)
