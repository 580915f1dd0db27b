"""Cut a photograph apart along a few strokes.

python examples/segment_scribbles.py [PICTURE]
"""

import sys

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
picture = lf.plot.segment_colours(labels, image)
picture[scribbles > 0] = 255
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "segment_scribbles.png", picture)
