"""Draw the pictures that the pages open with, by running the demo, the examples and the walk-throughs.

Given some pictures' names, it draws only those.
"""

import contextlib
import re
import runpy
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image

from labelfield.cli import main

DOCS = Path(__file__).resolve().parents[1]
EXAMPLE_OF_PAGE = {
    "classifier": "classify_pixels",
    "flow": "optical_flow",
    "graphs": "superpixels",
    "marching": "fast_marching",
    "models": "denoise_and_inpaint",
    "motion": "find_motion",
    "refine": "clean_up_classifier",
    "segmentation": "segment_scribbles",
    "solvers": "compare_solvers",
    "stereo": "stereo",
}
DRAWN = "drawn.png"


def run_example(name: str) -> None:
    sys.argv = [name, DRAWN]
    runpy.run_path(str(DOCS.parent / "examples" / f"{name}.py"))


def run_page(page: Path) -> None:
    exec("".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
    plt.savefig(DRAWN)


if __name__ == "__main__":
    drawers = {"demo": partial(main, ["demo", "-o", DRAWN])}
    drawers |= {page: partial(run_example, name) for page, name in EXAMPLE_OF_PAGE.items()}
    drawers |= {page.stem: partial(run_page, page) for page in DOCS.glob("walkthroughs/*.md")}
    plt.switch_backend("agg")
    for name in sys.argv[1:] or drawers:
        with TemporaryDirectory() as folder, contextlib.chdir(folder):
            drawers[name]()
            with Image.open(DRAWN) as picture:
                picture.convert("RGB").save(DOCS / "images" / f"{name}.jpg", quality=80, optimize=True)
        plt.close("all")
