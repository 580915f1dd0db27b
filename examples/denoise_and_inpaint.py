"""Remove noise and scratches from a photograph, with a label for each of 64 grey levels.

    python examples/denoise_and_inpaint.py [PICTURE]

A pixel costs its squared difference from what was seen, or nothing where that is unknown.
"""

import sys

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
lf.io.write_image(
    sys.argv[1] if len(sys.argv) > 1 else "restored.png", np.hstack([seen, restored]).astype(np.uint8)
)
