"""What the objects that users hold have in common."""

from ._confidence import Confident
from ._coordinates import Located, located, located_like
from ._drawing import Drawable
from ._pickling import Stored

__all__ = ["Confident", "Drawable", "Located", "Stored", "located", "located_like"]
