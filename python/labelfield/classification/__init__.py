"""Learning classes from strokes, and finding them in other images."""

from ._classifier import ClassifyResult, PixelClassifier

__all__ = ["ClassifyResult", "PixelClassifier"]
