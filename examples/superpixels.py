"""
Superpixels and their graph
===========================

Divide a photograph into small regions, and find which of them touch.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage.data import coffee
from skimage.segmentation import mark_boundaries

import labelfield as lf

image = coffee()
regions = lf.superpixels(image, 300).labels
edges, lengths = lf.region_graph(regions)

print(f"{regions.max()} regions share {len(edges)} borders, {lengths.mean():.0f} pixels long on average")
y, x = np.transpose(ndimage.center_of_mass(regions > 0, regions, range(1, regions.max() + 1)))
figure, (pieces, graph) = plt.subplots(1, 2, figsize=(10, 3.7), layout="constrained")
pieces.imshow(mark_boundaries(image, regions, color=(1, 1, 1), mode="inner"))
graph.imshow(image)
graph.plot(x[edges.T], y[edges.T], "w.-", linewidth=0.6, markersize=3)
for ax, title in (pieces, "Superpixels"), (graph, "The region adjacency graph"):
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "superpixels.png")
