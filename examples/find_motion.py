"""
Motion masks
============

Find a disc that crosses a still scene, from three frames and against a learnt background.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coffee, rocket

import labelfield as lf

scene, skin, random = rocket()[:400, :600], coffee(), np.random.default_rng(0)
y, x = np.mgrid[:400, :600]


def film(time: int) -> np.ndarray:
    inside = np.hypot(y - 200, x - 90 * time % 600) < 40
    return np.where(inside[..., None], skin, scene) + random.normal(0, 3, scene.shape)


frames = [film(time) for time in range(32)]
detector = lf.ForegroundDetector()
for frame in frames[:-1]:
    foreground = detector.update(frame)
moving = lf.detect_motion(*frames[-3:])

print(f"{foreground}: {foreground.objects}\n{moving}")
figure, (given, *found) = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
given.imshow(frames[-2].clip(0, 255).astype(np.uint8))
given.set_title("A frame")
given.set_axis_off()
lf.plot.result(foreground, ax=found[0]).set_title("Against the learnt background")
lf.plot.result(moving, ax=found[1]).set_title("From three frames")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "find_motion.png")
