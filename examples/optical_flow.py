"""Find the flow between two real photographs, and undo it.

python examples/optical_flow.py [PICTURE]
"""

import sys

import imageio.v3 as iio
import numpy as np
from skimage.color import hsv2rgb
from skimage.data import stereo_motorcycle

import labelfield as lf

first, second, disparity = stereo_motorcycle()
result = lf.optical_flow(first, second, quality="accurate")
u, v = result.flow.transpose(2, 0, 1)

print(f"{result}, median error {np.median(np.hypot(u + disparity, v)[np.isfinite(disparity)]):.2f} pixels")
# Hue shows the direction, saturation the speed, and shade what was filled in.
speed = np.hypot(u, v)
colours = hsv2rgb(
    np.dstack([np.arctan2(v, u) / (2 * np.pi) % 1, speed / speed.max(), 0.7 + 0.3 * result.valid])
)
panels = [first, (255 * colours).astype(np.uint8), lf.warp(second, result.flow)]
iio.imwrite(sys.argv[1] if len(sys.argv) > 1 else "flow.png", np.hstack(panels))
