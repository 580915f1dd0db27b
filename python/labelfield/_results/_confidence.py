"""Results that have a confidence."""

import numpy as np

from ._pickling import Stored


class Confident(Stored):
    """A dataclass whose `confidence` is 1 where it is `valid`, if it was made or pickled without one."""

    def __post_init__(self) -> None:
        if vars(self).get("confidence") is None:
            vars(self)["confidence"] = np.array(vars(self)["valid"], np.float32)

    def __setstate__(self, state: object) -> None:
        super().__setstate__(state)
        self.__post_init__()
