"""Segmentation by colour and texture, and the stages that it is made of."""

from ._merging import Linkage, merge
from ._result import SegmentResult
from ._seeds import posterior_speeds, reliable_seeds
from ._segment import segment
from ._superpixels import superpixels
from .paper._blocks import block_heterogeneity, block_pairs, block_prototypes, blocks, homogeneous_blocks
from .paper._method import Paper
from .paper._windows import local_distances

__all__ = [
    "Linkage",
    "Paper",
    "SegmentResult",
    "block_heterogeneity",
    "block_pairs",
    "block_prototypes",
    "blocks",
    "homogeneous_blocks",
    "local_distances",
    "merge",
    "posterior_speeds",
    "reliable_seeds",
    "segment",
    "superpixels",
]
