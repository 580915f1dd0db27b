"""What moves in front of a still camera: between three frames, or against a learnt background."""

from ._detect import detect_motion
from ._foreground import ForegroundDetector
from ._paper import changes, model
from ._result import MotionResult, MovingObject

__all__ = ["ForegroundDetector", "MotionResult", "MovingObject", "changes", "detect_motion", "model"]
