"""What models on grids and on graphs have in common."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks

COST_TYPES = np.float32, np.int32, np.float64


class Energy:
    unary: Any

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a labelling."""
        return tuple(self.unary.shape[:-1])

    @property
    def label_count(self) -> int:
        """How many labels there are."""
        return int(self.unary.shape[-1])

    def energy(self, labels: ArrayLike) -> float:
        """The energy of a labelling.

        Parameters
        ----------
        labels
            Whole numbers from 0 to L - 1, in the model's `shape`.

        Returns
        -------
        float
            The sum of the costs as given, in ``float64``.
        """
        return _core.energy(self, check_labels("labels", labels, self))


def check_model(model: object) -> None:
    if not isinstance(model, Energy):
        raise TypeError(f"model is a {type(model).__name__}; expected a labelfield.Model or GraphModel")


def check_labels(name: str, labels: ArrayLike, model: Energy) -> NDArray[np.int32]:
    given = _checks.real_array(name, labels)
    if given.shape != model.shape:
        raise ValueError(f"{name} has shape {given.shape}; expected {model.shape}")
    with np.errstate(invalid="ignore"):
        whole = given.astype(np.int32, order="C")
    if (changed := _checks.both(whole != given, getattr(model, "mask", None))) is not None and changed.any():
        raise ValueError(f"{name} has {given[changed][0]}; expected whole numbers below {model.label_count}")
    return whole
