"""Time and score labelfield beside the tools that people use today.

    python benches/peers.py [TABLE ...] [--data FOLDER] [--threads N] [--write]

Without --data it runs on scikit-image's photographs. docs/performance.md describes the folder.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import chunks
import cv2
import papers
import peers_flow
import peers_graphs
import peers_marching
import peers_motion
import peers_pixels
import peers_segmentation
import peers_solvers
import peers_stereo
import scaling
from harness import publish

import labelfield as lf

TABLES = peers_stereo.TABLES | peers_solvers.TABLES | peers_motion.TABLES | peers_segmentation.TABLES
TABLES |= peers_pixels.TABLES | peers_graphs.TABLES | scaling.TABLES | peers_marching.TABLES
TABLES |= peers_flow.TABLES | papers.TABLES | chunks.TABLES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; by default all"
    )
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="a folder of scenes with ground truth")
    parser.add_argument("--threads", type=int, default=2, metavar="N", help="for both sides; by default 2")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(sorted(unknown))}")

    os.environ.setdefault("LABELFIELD_SIMD", "avx2")
    cv2.setNumThreads(arguments.threads)
    print(f"{lf.simd_level()}, OpenCV {cv2.__version__}, {arguments.threads} threads\n")
    for name in arguments.tables or TABLES:
        print(f"## {name}: {TABLES[name].__doc__}\n")
        lf.set_num_threads(arguments.threads)
        table = partial(TABLES[name], arguments.data)
        publish(name, table) if arguments.write else table()


if __name__ == "__main__":
    main()
