"""How results draw themselves in a notebook."""

from collections.abc import Callable
from typing import ClassVar


class Drawable:
    """A result that `labelfield.plot.result` draws: one that it names, or any with `labels` and `valid`."""

    # The package sets this, since `labelfield.plot` depends on the results and not they on it.
    _to_png: ClassVar[Callable[["Drawable"], bytes | None]]

    def _repr_png_(self) -> bytes | None:
        return self._to_png()
