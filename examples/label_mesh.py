"""Label the faces of a noisy mesh by the way they face: flat ground, and slopes to four sides.

python examples/label_mesh.py [PICTURE]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import Delaunay

import labelfield as lf

rng = np.random.default_rng(0)
places = np.mgrid[-1:1:70j, -1:1:70j].reshape(2, -1).T + rng.normal(0, 0.004, (4900, 2))
heights = np.clip(0.8 - abs(places).max(axis=1), 0, 0.55) + rng.normal(0, 0.012, 4900)
mesh = Delaunay(places)

a, b, c = np.column_stack([places, heights])[mesh.simplices.T]
normals = np.cross(b - a, c - a)
normals /= np.linalg.norm(normals, axis=1, keepdims=True)
sides = np.array([[0, 0, 2**0.5], [1, 0, 1], [0, 1, 1], [-1, 0, 1], [0, -1, 1]]) / 2**0.5
unary = 1 - normals @ sides.T

# The faces are the nodes, and those that share a side are neighbours.
faces, side = np.nonzero(mesh.neighbors >= 0)
edges = np.column_stack([faces, mesh.neighbors[faces, side]])
solution = lf.minimize(lf.GraphModel(unary, edges, lf.Potts(0.15)))

print(solution)
figure = Figure((9, 4.7), layout="constrained")
found = {"Each face alone": unary.argmin(axis=1), "With its neighbours": solution.labels}
for ax, (title, labels) in zip(figure.subplots(1, 2), found.items(), strict=True):
    ax.tripcolor(*places.T, mesh.simplices, facecolors=labels, cmap="tab10", vmin=0, vmax=10)
    ax.set(title=title, aspect=1, xticks=[], yticks=[])
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "label_mesh.png")
