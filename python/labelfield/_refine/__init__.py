"""Cleaning up a classifier's output."""

from ._jobs import RefineResult, refine, refine_labels

__all__ = ["RefineResult", "refine", "refine_labels"]
