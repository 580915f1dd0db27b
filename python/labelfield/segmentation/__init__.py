"""Segmentation by colour and texture, and the stages that it is made of."""

from ._blocks import block_heterogeneity, block_pairs, block_prototypes, blocks, homogeneous_blocks
from ._merging import Linkage, merge
from ._paper import Paper
from ._result import SegmentResult
from ._seeds import local_distances, posterior_speeds, reliable_seeds
from ._segment import segment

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
]
