"""Find a disc that crosses a still scene, from three frames and against a learnt background.

python examples/find_motion.py [PICTURE]
"""

import sys

import numpy as np
from skimage.data import coffee, rocket

import labelfield as lf

scene, skin, random = coffee(), rocket()[:400, :600], np.random.default_rng(0)
y, x = np.mgrid[:400, :600]


def film(time: int) -> np.ndarray:
    inside = np.hypot(y - 200, x - 90 * time % 600) < 40
    return np.where(inside[..., None], skin, scene) + random.normal(0, 3, scene.shape)


frames = [film(time) for time in range(32)]
detector = lf.ForegroundDetector()
for frame in frames[:-1]:
    foreground = detector.update(frame)
moving = lf.detect_motion(*frames[-3:])

print(f"{foreground}\n{moving}")
panels = [
    [frames[-2], detector.background],
    [frames[-2] * found.mask[..., None] for found in (foreground, moving)],
]
sheet = np.vstack([np.hstack(row) for row in panels]).clip(0, 255).astype(np.uint8)
lf.io.write_image(sys.argv[1] if len(sys.argv) > 1 else "motion.png", sheet)
