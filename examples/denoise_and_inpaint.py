"""
Denoising and inpainting
========================

Remove noise and scratches from a photograph, with a label for each of 64 grey levels. A pixel costs its
squared difference from what was seen, or nothing where that is unknown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import camera

import labelfield as lf

clean = camera()[60:316, 130:386]
y, x = np.indices(clean.shape)
known = (y % 50 != 20) & ((x + y // 2) % 70 > 2)
seen = np.clip(clean + np.random.default_rng(0).normal(0, 20, clean.shape), 0, 255) * known

greys = np.linspace(0, 255, 64)
model = lf.Model(known[..., None] * (seen[..., None] - greys) ** 2, lf.Linear(80, cap=2000))
solution = lf.minimize(model)
restored = greys[solution.labels]

print(solution)
print(f"The mean error fell from {np.abs(seen - clean).mean():.1f} to {np.abs(restored - clean).mean():.1f}")
figure, axes = plt.subplots(1, 2, figsize=(8, 4.3), layout="constrained")
for ax, (title, image) in zip(axes, {"As seen": seen, "The labels found": restored}.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "denoise_and_inpaint.png")
