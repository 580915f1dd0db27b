"""What the objects that users hold have in common."""

from ._drawing import Drawable
from ._pickling import Stored

__all__ = ["Drawable", "Stored"]
