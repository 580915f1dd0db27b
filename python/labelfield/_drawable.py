"""How results draw themselves in a notebook."""

from importlib.util import find_spec
from io import BytesIO


class Drawable:
    """A result that `labelfield.plot.result` draws: one that it names, or any with `labels` and `valid`."""

    def _repr_png_(self) -> bytes | None:
        if find_spec("matplotlib") is None:
            return None
        from matplotlib.figure import Figure

        from . import plot

        # Not through pyplot, which would keep the figure and show it a second time.
        figure, picture = Figure(layout="constrained"), BytesIO()
        plot.result(self, ax=figure.add_subplot()).set_title(repr(self), fontsize="small")
        figure.savefig(picture, format="png", bbox_inches="tight")
        return picture.getvalue()
