"""What moves in front of a still camera: between three frames, or against a learnt background."""

from ._detect import detect_motion
from ._foreground import ForegroundDetector
from ._paper import changes, model
from ._result import MotionResult

__all__ = ["ForegroundDetector", "MotionResult", "changes", "detect_motion", "model"]
