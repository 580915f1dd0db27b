"""Learn coins from a few strokes on the left column, and find them in the whole picture.

python examples/classify_pixels.py [PICTURE]
"""

import sys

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
picture = lf.plot.segment_colours(result.labels, image)
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "classify_pixels.png", picture)
