"""Reproduce the papers' tables.

python benches/papers.py
"""

from functools import partial

from harness import print_table, timed
from skimage.data import stereo_motorcycle

import labelfield as lf

# Dvornikov and Goshin's milliseconds and energies: plain, then with a pyramid.
PUBLISHED_STEREO = {
    5: (29_888, 432_170, 9_583, 423_853),
    10: (55_573, 424_086, 17_903, 395_708),
    15: (71_399, 419_337, 26_008, 389_556),
}


def stereo() -> None:
    """Plain belief propagation against a two-level pyramid, both scored on the full-resolution model."""
    left, right, _ = stereo_motorcycle()
    model = lf.stereo.model(left, right, (0, 69))

    def measure(levels: int, iterations: int) -> tuple[float, float, float]:
        method = lf.stereo.Paper(levels=levels, iterations=iterations)
        times = []
        for threads in (1, 2):
            lf.set_num_threads(threads)
            result, milliseconds = timed(
                partial(lf.match_stereo, left, right, (0, 69), method=method), runs=3
            )
            times.append(milliseconds)
        return times[0], times[1], model.energy(result.disparity)

    def row(iterations: int) -> tuple[str, ...]:
        plain, pyramid = measure(1, iterations), measure(2, iterations)
        plain_time, plain_energy, pyramid_time, pyramid_energy = PUBLISHED_STEREO[iterations]
        return (
            str(iterations),
            *(f"{figure:,.0f}" for figure in plain + pyramid),
            f"{plain[0] / pyramid[0]:.1f} ({plain_time / pyramid_time:.1f})",
            f"{pyramid[2] / plain[2]:.3f} ({pyramid_energy / plain_energy:.3f})",
        )

    print("## Dvornikov and Goshin, on Motorcycle\n")
    columns = ("ms, 1 thread", "ms, 2 threads", "energy")
    header = [f"{method}: {column}" for method in ("Plain", "Pyramid") for column in columns]
    print_table(
        ("Iterations", *header, "Speed-up (paper)", "Energy ratio (paper)"), map(row, PUBLISHED_STEREO)
    )


if __name__ == "__main__":
    stereo()
