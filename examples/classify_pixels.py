"""Learn coins from a few strokes on the top row, and find them in the whole picture.

python examples/classify_pixels.py [PICTURE]
"""

import sys

import numpy as np
from skimage.data import coins

import labelfield as lf

image = coins()
strokes = np.zeros((160, image.shape[1]), int)
strokes[[12, 88], :] = strokes[:, 70] = 1
strokes[52, 28:60] = strokes[50, 138:172] = strokes[125, 190:220] = strokes[125, 322:350] = 2

result = lf.PixelClassifier().fit(image[:160], strokes).predict(image)

print(f"{(result.labels == 2).mean():.0%} is coin")
picture = lf.plot.segment_colours(result.labels, image)
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "classify_pixels.png", picture)
