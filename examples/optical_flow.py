"""Find the flow between two real photographs, and undo it.

python examples/optical_flow.py [PICTURE]
"""

import sys

import numpy as np
from skimage.data import stereo_motorcycle

import labelfield as lf

first, second, disparity = stereo_motorcycle()
result = lf.optical_flow(first, second, quality="accurate")
u, v = result.flow.transpose(2, 0, 1)

print(f"{result}, median error {np.median(np.hypot(u + disparity, v)[np.isfinite(disparity)]):.2f} pixels")
panels = [first, lf.plot.flow_colours(result.flow), lf.warp(second, result.flow)]
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "flow.png", np.hstack(panels))
