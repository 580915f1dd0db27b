"""Find a given number of classes: the stained tissue, and the rest.

python examples/segment_classes.py [PICTURE]
"""

import sys

from skimage.data import immunohistochemistry

import labelfield as lf

image = immunohistochemistry()
labels = lf.segment(image, classes=2).labels

# Classes count from the darkest.
print(f"{(labels == 1).mean():.0%} is stained")
picture = lf.plot.segment_colours(labels, image)
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "segment_classes.png", picture)
